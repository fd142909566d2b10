//! The descriptors of layouts, products, transforms and preferences.

use std::collections::BTreeMap;

use cuda_abi::cublas::*;
use parking_lot::Mutex;
use zluda_common::border::Out;

use super::attributes::{self, Attributes, Kind, LARGEST, kind};
use crate::error::{Result, require};

const UNSET: u32 = u32::MAX;

kind!(
    cublasLtMatrixLayoutOpaque_t = 0xa1,
    cublasLtMatrixLayoutAttribute_t::CUBLASLT_MATRIX_LAYOUT_ {
        TYPE: u32,
        ROWS: u64,
        COLS: u64,
        LD: i64,
        ORDER: u32,
        BATCH_COUNT: i32 = 1,
        STRIDED_BATCH_OFFSET: i64,
        PLANE_OFFSET: i64,
        BATCH_MODE: u32,
    }
);

kind!(
    cublasLtMatmulDescOpaque_t = 0xa2,
    cublasLtMatmulDescAttributes_t::CUBLASLT_MATMUL_DESC_ {
        COMPUTE_TYPE: u32,
        SCALE_TYPE: u32,
        POINTER_MODE: u32,
        TRANSA: u32,
        TRANSB: u32,
        TRANSC: u32,
        FILL_MODE: u32 = cublasFillMode_t::CUBLAS_FILL_MODE_FULL.0,
        EPILOGUE: u32 = cublasLtEpilogue_t::CUBLASLT_EPILOGUE_DEFAULT.0,
        BIAS_POINTER: usize,
        BIAS_BATCH_STRIDE: i64,
        BIAS_DATA_TYPE: u32 = UNSET,
        ALPHA_VECTOR_BATCH_STRIDE: i64,
        SM_COUNT_TARGET: i32,
        FAST_ACCUM: u8,
        EPILOGUE_AUX_POINTER: usize,
        EPILOGUE_AUX_LD: i64,
        EPILOGUE_AUX_BATCH_STRIDE: i64,
        EPILOGUE_AUX_DATA_TYPE: u32 = UNSET,
        EPILOGUE_AUX_SCALE_POINTER: usize,
        EPILOGUE_AUX_AMAX_POINTER: usize,
        EPILOGUE_AUX_SCALE_MODE: u32,
        A_SCALE_POINTER: usize,
        B_SCALE_POINTER: usize,
        C_SCALE_POINTER: usize,
        D_SCALE_POINTER: usize,
        AMAX_D_POINTER: usize,
        D_OUT_SCALE_POINTER: usize,
        A_SCALE_MODE: u32,
        B_SCALE_MODE: u32,
        C_SCALE_MODE: u32,
        D_SCALE_MODE: u32,
        D_OUT_SCALE_MODE: u32,
    }
);

kind!(
    cublasLtMatrixTransformDescOpaque_t = 0xa3,
    cublasLtMatrixTransformDescAttributes_t::CUBLASLT_MATRIX_TRANSFORM_DESC_ {
        SCALE_TYPE: u32,
        POINTER_MODE: u32,
        TRANSA: u32,
        TRANSB: u32,
    }
);

// The last line is of version 11 alone, whose struct is larger.
kind!(
    cublasLtMatmulPreferenceOpaque_t = 0xa4,
    cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_ {
        SEARCH_MODE: u32,
        MAX_WORKSPACE_BYTES: u64,
        REDUCTION_SCHEME_MASK: u32 = 7,
        MAX_WAVES_COUNT: f32,
        IMPL_MASK: u64 = u64::MAX,
        MIN_ALIGNMENT_A_BYTES: u32 = 256,
        MIN_ALIGNMENT_B_BYTES: u32 = 256,
        MIN_ALIGNMENT_C_BYTES: u32 = 256,
        MIN_ALIGNMENT_D_BYTES: u32 = 256,
        MATH_MODE_MASK: u32 = 1,
        GAUSSIAN_MODE_MASK: u32 = 1,
        POINTER_MODE_MASK: u32 = 3,
        EPILOGUE_MASK: u32 = 1,
        SM_COUNT_TARGET: i32,
    }
);

/// The memory of the descriptors that we have allocated, by address.
static OWNED: Mutex<BTreeMap<usize, Vec<u64>>> = Mutex::new(BTreeMap::new());

/// # Safety
/// `descriptor` must be null or have `size` bytes.
unsafe fn initialise<K: Kind>(descriptor: *mut K, size: usize, given: &[u64]) -> Result {
    require(!descriptor.is_null(), "the descriptor")?;
    require(size >= size_of::<K>(), "size")?;
    // SAFETY: by this function's contract.
    unsafe { Attributes::new::<K>(size, given).write(descriptor) };
    Ok(())
}

fn create<K: Kind>(descriptor: Out<*mut K>, given: &[u64]) -> Result {
    descriptor.require()?;
    let mut memory = vec![0u64; LARGEST / 8];
    let address = memory.as_mut_ptr().cast::<K>();
    // SAFETY: the memory has that size.
    unsafe { initialise(address, LARGEST, given) }?;
    OWNED.lock().insert(address.addr(), memory);
    Ok(descriptor.set(address)?)
}

/// Defines the five functions of a kind. The arguments that make one are its first attributes.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty => $value:expr),*), $attribute:ty;)*) => { pastey::paste! {$(
        pub unsafe fn [<cublasLt $name Init_internal>](descriptor: [<cublasLt $name _t>], size: usize $(, $argument: $type)*) -> Result {
            // SAFETY: the caller states the size.
            unsafe { initialise(descriptor, size, &[$($value),*]) }
        }

        pub fn [<cublasLt $name Create>](descriptor: Out<[<cublasLt $name _t>]> $(, $argument: $type)*) -> Result {
            create(descriptor, &[$($value),*])
        }

        pub fn [<cublasLt $name Destroy>](descriptor: [<cublasLt $name _t>]) -> Result {
            require(descriptor.is_null() || OWNED.lock().remove(&descriptor.addr()).is_some(), "the descriptor")
        }

        pub unsafe fn [<cublasLt $name SetAttribute>](descriptor: [<cublasLt $name _t>], attribute: $attribute, value: *const c_void, size: usize) -> Result {
            // SAFETY: the contract is the same.
            unsafe { attributes::set(descriptor, attribute.0, value, size) }
        }

        pub unsafe fn [<cublasLt $name GetAttribute>](descriptor: [<cublasLt $name _t>], attribute: $attribute, value: *mut c_void, size: usize, written: Out<usize>) -> Result {
            // SAFETY: the contract is the same.
            unsafe { attributes::get(descriptor, attribute.0, value, size, written) }
        }
    )*}};
}

functions! {
    MatrixLayout(data: cudaDataType => data.0.into(), rows: u64 => rows, columns: u64 => columns, leading: i64 => leading as u64), cublasLtMatrixLayoutAttribute_t;
    MatmulDesc(compute: cublasComputeType_t => compute.0.into(), scale: cudaDataType => scale.0.into()), cublasLtMatmulDescAttributes_t;
    MatrixTransformDesc(scale: cudaDataType => scale.0.into()), cublasLtMatrixTransformDescAttributes_t;
    MatmulPreference(), cublasLtMatmulPreferenceAttributes_t;
}
