//! There is one algorithm, the planner. It takes every product that we can do, and has no options.

use cuda_abi::cublas::{
    cublasLtEpilogue_t as Epilogue, cublasLtMatmulAlgoCapAttributes_t as Capability, *,
};
use zluda_common::border::Out;

use super::attributes::{self, Attributes, kind};
use super::handle;
use super::matmul::{Matmul, types};
use crate::error::{Error, Result, require};

type Algorithm = cublasLtMatmulAlgo_t;
type Layout = cublasLtMatrixLayout_t;
type Found = cublasLtMatmulHeuristicResult_t;

kind!(
    Algorithm = 0xa5,
    cublasLtMatmulAlgoConfigAttributes_t::CUBLASLT_ALGO_CONFIG_ {
        ID: i32,
        TILE_ID: u32,
        SPLITK_NUM: i32 = 1,
        REDUCTION_SCHEME: u32,
        CTA_SWIZZLING: u32,
        CUSTOM_OPTION: u32,
        STAGES_ID: u32,
        INNER_SHAPE_ID: u16,
        CLUSTER_SHAPE_ID: u16,
    }
);

fn algorithm() -> Algorithm {
    let mut made = Algorithm::default();
    // SAFETY: it is made for this size.
    unsafe { Attributes::new::<Algorithm>(size_of::<Algorithm>(), &[]).write(&mut made) };
    made
}

fn found(algo: Algorithm) -> Found {
    Found {
        algo,
        workspaceSize: 0,
        state: cublasStatus_t::CUBLAS_STATUS_SUCCESS,
        wavesCount: 1.0,
        reserved: [0; 4],
    }
}

#[rustfmt::skip]
pub unsafe fn cublasLtMatmulAlgoGetHeuristic(
    lt: cublasLtHandle_t, descriptor: cublasLtMatmulDesc_t, a: Layout, b: Layout, c: Layout, d: Layout,
    preference: cublasLtMatmulPreference_t, room: c_int, results: Out<Found>, count: Out<c_int>,
) -> Result {
    handle::check(lt)?;
    count.set(0)?;
    require(room > 0, "requestedAlgoCount")?;
    // SAFETY: the descriptors are cuBLASLt's.
    unsafe { Attributes::read(preference, "preference").and(Matmul::read(descriptor, [a, b, c, d])) }?;
    results.set(found(algorithm()))?;
    Ok(count.set(1)?)
}

#[rustfmt::skip]
pub unsafe fn cublasLtMatmulAlgoCheck(
    lt: cublasLtHandle_t, descriptor: cublasLtMatmulDesc_t, a: Layout, b: Layout, c: Layout, d: Layout,
    algorithm: Option<&Algorithm>, result: Out<Found>,
) -> Result {
    handle::check(lt)?;
    let algorithm = *algorithm.ok_or(Error::Invalid("algo"))?;
    // SAFETY: the descriptors are cuBLASLt's.
    unsafe { Matmul::read(descriptor, [a, b, c, d]) }?;
    Ok(result.set(found(algorithm))?)
}

#[rustfmt::skip]
pub fn cublasLtMatmulAlgoGetIds(
    lt: cublasLtHandle_t, compute: cublasComputeType_t, scale: cudaDataType, a: cudaDataType, b: cudaDataType, c: cudaDataType, d: cudaDataType,
    room: c_int, ids: Out<c_int>, count: Out<c_int>,
) -> Result {
    handle::check(lt)?;
    require(room > 0, "requestedAlgoCount")?;
    types([a, b, c, d], compute, scale)?;
    ids.set(0)?;
    Ok(count.set(1)?)
}

/// A program may ask for one of NVIDIA's by its number, and gets ours.
#[rustfmt::skip]
pub fn cublasLtMatmulAlgoInit(
    lt: cublasLtHandle_t, compute: cublasComputeType_t, scale: cudaDataType, a: cudaDataType, b: cudaDataType, c: cudaDataType, d: cudaDataType,
    _id: c_int, made: Out<Algorithm>,
) -> Result {
    handle::check(lt)?;
    types([a, b, c, d], compute, scale)?;
    Ok(made.set(algorithm())?)
}

pub unsafe fn cublasLtMatmulAlgoCapGetAttribute(
    algorithm: *const Algorithm,
    capability: Capability,
    value: *mut c_void,
    size: usize,
    written: Out<usize>,
) -> Result {
    // SAFETY: it is an algorithm.
    unsafe { Attributes::read(algorithm, "algo") }?;
    require(capability.name().is_some(), "attr")?;
    let (answer, bytes): (u32, usize) = match capability {
        Capability::CUBLASLT_ALGO_CAP_TILE_IDS | Capability::CUBLASLT_ALGO_CAP_STAGES_IDS => (0, 0),
        Capability::CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS => (0, 8),
        Capability::CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT
        | Capability::CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT
        | Capability::CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT
        | Capability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES
        | Capability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES
        | Capability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES
        | Capability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES => (1, 4),
        Capability::CUBLASLT_ALGO_CAP_POINTER_MODE_MASK => (
            cublasLtPointerModeMask_t::CUBLASLT_POINTER_MODE_MASK_HOST.0
                | cublasLtPointerModeMask_t::CUBLASLT_POINTER_MODE_MASK_DEVICE.0,
            4,
        ),
        Capability::CUBLASLT_ALGO_CAP_EPILOGUE_MASK => (
            Epilogue::CUBLASLT_EPILOGUE_DEFAULT.0
                | Epilogue::CUBLASLT_EPILOGUE_RELU_BIAS.0
                | Epilogue::CUBLASLT_EPILOGUE_GELU.0,
            4,
        ),
        _ => (0, 4),
    };
    // SAFETY: the caller states the size.
    unsafe { attributes::give(&u64::from(answer).to_le_bytes()[..bytes], value, size, written) }
}

pub unsafe fn cublasLtMatmulAlgoConfigSetAttribute(
    algorithm: *mut Algorithm,
    attribute: cublasLtMatmulAlgoConfigAttributes_t,
    value: *const c_void,
    size: usize,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { attributes::set(algorithm, attribute.0, value, size) }
}

pub unsafe fn cublasLtMatmulAlgoConfigGetAttribute(
    algorithm: *const Algorithm,
    attribute: cublasLtMatmulAlgoConfigAttributes_t,
    value: *mut c_void,
    size: usize,
    written: Out<usize>,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { attributes::get(algorithm, attribute.0, value, size, written) }
}
