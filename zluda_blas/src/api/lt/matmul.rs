//! The product, and the checks of its descriptors against one another.

use cuda_abi::cublas::{
    cublasLtEpilogue_t as Epilogue, cublasLtMatmulDescAttributes_t as Setting,
    cublasLtMatrixLayoutAttribute_t as Property, *,
};
use zluda_gemm::{Layout, Shape};
use zluda_kernels::product::{Activation, Operands, Scalar};
use zluda_kernels::{Array, Element};

use super::attributes::Attributes;
use super::handle;
use crate::arguments::{Argument, Op, Size};
use crate::error::{Error, Result, require, support};
use crate::types::{Types, element, on_device, scalar, scalar_type};

/// A batch of matrices, as an operation sees it.
pub(super) struct Matrix {
    pub data: cudaDataType,
    /// The batch's, the rows and the columns.
    pub sizes: [u32; 3],
    pub layout: Layout,
    pub is_listed: bool,
}

impl Matrix {
    /// # Safety
    /// As for [`Attributes::read`].
    pub unsafe fn read(
        descriptor: cublasLtMatrixLayout_t,
        operation: u64,
        name: &'static str,
    ) -> Result<Matrix> {
        // SAFETY: the contract is the same.
        let held = unsafe { Attributes::read(descriptor, name) }?;
        let get = |property: Property| held.get(property.0);
        let operation = Op(cublasOperation_t(operation as u32));
        operation.check("an operation")?;
        let order = cublasLtOrder_t(get(Property::CUBLASLT_MATRIX_LAYOUT_ORDER) as u32);
        require(order.name().is_some(), name)?;
        let is_by_rows = order == cublasLtOrder_t::CUBLASLT_ORDER_ROW;
        support(is_by_rows || order == cublasLtOrder_t::CUBLASLT_ORDER_COL, "an order in tiles")?;
        let size = |value: i64| Size(value).narrow(name);
        let batch = size((get(Property::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) as i32).into())?;
        let rows = size(get(Property::CUBLASLT_MATRIX_LAYOUT_ROWS) as i64)?;
        let columns = size(get(Property::CUBLASLT_MATRIX_LAYOUT_COLS) as i64)?;
        let leading = get(Property::CUBLASLT_MATRIX_LAYOUT_LD) as i64;
        require(leading >= if is_by_rows { columns } else { rows }.into(), name)?;
        let (member, transposes) = (
            get(Property::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) as i64,
            operation != Op::NONE,
        );
        Ok(Matrix {
            data: cudaDataType(get(Property::CUBLASLT_MATRIX_LAYOUT_TYPE) as u32),
            sizes: if transposes { [batch, columns, rows] } else { [batch, rows, columns] },
            layout: Layout::by_columns(leading, member).transposed_if(is_by_rows != transposes),
            is_listed: get(Property::CUBLASLT_MATRIX_LAYOUT_BATCH_MODE) != 0,
        })
    }
}

/// The types of a product, which here include bytes for a result, and the type of alpha and beta.
pub(super) fn types(
    data @ [a, b, c, d]: [cudaDataType; 4],
    compute: cublasComputeType_t,
    scale: cudaDataType,
) -> Result<Types> {
    support(c == d, "a result of another type than C")?;
    support(data.iter().all(|it| it.name().is_some()), "an unknown type")?;
    let of_bytes =
        data == [cudaDataType::CUDA_R_8I; 4] && scalar_type(compute) == Some(Element::I32);
    let types = match of_bytes {
        true => Types { input: Element::I8, output: Element::I8, scalars: Element::F32 },
        false => Types::named([a, b, c], compute)?,
    };
    require(element(scale) == Some(types.scalars), "the scale type")?;
    Ok(types)
}

/// A product whose descriptors agree.
pub(super) struct Matmul {
    shape: Shape,
    scalars: Element,
    has_scalars_on_device: bool,
    activation: Activation,
    bias: usize,
}

impl Matmul {
    /// # Safety
    /// As for [`Attributes::read`].
    pub unsafe fn read(
        descriptor: cublasLtMatmulDesc_t,
        [a, b, c, d]: [cublasLtMatrixLayout_t; 4],
    ) -> Result<Matmul> {
        // SAFETY: the contract is the same.
        let held = unsafe { Attributes::read(descriptor, "computeDesc") }?;
        let get = |setting: Setting| held.get(setting.0);
        // SAFETY: the contract is the same.
        let (a, b, c, d) = unsafe {
            (
                Matrix::read(a, get(Setting::CUBLASLT_MATMUL_DESC_TRANSA), "Adesc")?,
                Matrix::read(b, get(Setting::CUBLASLT_MATMUL_DESC_TRANSB), "Bdesc")?,
                Matrix::read(c, get(Setting::CUBLASLT_MATMUL_DESC_TRANSC), "Cdesc")?,
                Matrix::read(d, 0, "Ddesc")?,
            )
        };
        let ([batch, m, n], k) = (d.sizes, a.sizes[2]);
        require(a.sizes == [batch, m, k], "the size of A")?;
        require(b.sizes == [batch, k, n], "the size of B")?;
        require(c.sizes == d.sizes, "the size of C")?;
        require(a.data == b.data || element(a.data).is_none(), "the type of B")?;
        let compute = cublasComputeType_t(get(Setting::CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) as u32);
        let scale = cudaDataType(get(Setting::CUBLASLT_MATMUL_DESC_SCALE_TYPE) as u32);
        let Types { input, output, scalars } =
            types([a.data, b.data, c.data, d.data], compute, scale)?;

        let is_listed = d.is_listed;
        support([&a, &b, &c].iter().all(|it| it.is_listed == is_listed), "a mix of batch modes")?;
        let mode = get(Setting::CUBLASLT_MATMUL_DESC_POINTER_MODE);
        support(
            mode <= cublasLtPointerMode_t::CUBLASLT_POINTER_MODE_DEVICE.0.into(),
            "a vector for alpha",
        )?;
        support(
            get(Setting::CUBLASLT_MATMUL_DESC_FILL_MODE)
                == cublasFillMode_t::CUBLAS_FILL_MODE_FULL.0.into(),
            "a triangular result",
        )?;
        let scales = [
            Setting::CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
            Setting::CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
            Setting::CUBLASLT_MATMUL_DESC_C_SCALE_POINTER,
            Setting::CUBLASLT_MATMUL_DESC_D_SCALE_POINTER,
            Setting::CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER,
            Setting::CUBLASLT_MATMUL_DESC_AMAX_D_POINTER,
        ];
        support(scales.map(get) == [0; 6], "a matrix's own scale")?;

        let epilogue = Epilogue(get(Setting::CUBLASLT_MATMUL_DESC_EPILOGUE) as u32);
        require(epilogue.name().is_some(), "the epilogue")?;
        let activation = match epilogue {
            Epilogue::CUBLASLT_EPILOGUE_DEFAULT | Epilogue::CUBLASLT_EPILOGUE_BIAS => {
                Activation::None
            }
            Epilogue::CUBLASLT_EPILOGUE_RELU | Epilogue::CUBLASLT_EPILOGUE_RELU_BIAS => {
                Activation::Relu
            }
            Epilogue::CUBLASLT_EPILOGUE_GELU | Epilogue::CUBLASLT_EPILOGUE_GELU_BIAS
                if output.real() == Element::F32 && output != Element::I32 =>
            {
                Activation::Gelu
            }
            _ => return Err(Error::Unsupported(format!("{epilogue:?} into {output:?}"))),
        };
        let bias_type = match cudaDataType(get(Setting::CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE) as u32)
        {
            cudaDataType(u32::MAX) => {
                if input.is_integer() {
                    scalars
                } else {
                    output
                }
            }
            data => element(data).ok_or(Error::Invalid("the bias's type"))?,
        };
        let has_bias = epilogue.0 & Epilogue::CUBLASLT_EPILOGUE_BIAS.0 != 0;
        let bias = has_bias
            .then_some((bias_type, get(Setting::CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE) as i64));
        let [a, b, c, d] = [a, b, c, d].map(|it| it.layout);
        Ok(Matmul {
            shape: Shape { input, output, m, n, k, batch, a, b, c, d, bias, is_listed },
            scalars,
            has_scalars_on_device: mode != 0,
            activation,
            bias: get(Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER) as usize,
        })
    }
}

/// The algorithm and the workspace are for NVIDIA's kernels. Ours need neither.
#[rustfmt::skip]
pub unsafe fn cublasLtMatmul(
    lt: cublasLtHandle_t, descriptor: cublasLtMatmulDesc_t,
    alpha: *const c_void, a: *const c_void, of_a: cublasLtMatrixLayout_t, b: *const c_void, of_b: cublasLtMatrixLayout_t,
    beta: *const c_void, c: *const c_void, of_c: cublasLtMatrixLayout_t, d: *mut c_void, of_d: cublasLtMatrixLayout_t,
    _: *const cublasLtMatmulAlgo_t, workspace: *mut c_void, workspace_size: usize, stream: cudaStream_t,
) -> Result {
    handle::check(lt)?;
    // SAFETY: the descriptors are cuBLASLt's, and the scalars of the scale type.
    let (Matmul { mut shape, activation, bias, .. }, alpha, beta) = unsafe {
        let matmul = Matmul::read(descriptor, [of_a, of_b, of_c, of_d])?;
        let read = |name, it| scalar(name, it, matmul.scalars, matmul.has_scalars_on_device);
        let (alpha, beta) = (read("alpha", alpha)?, read("beta", beta)?);
        (matmul, alpha, beta)
    };
    require(!workspace.is_null() || workspace_size == 0, "workspace")?;
    require(shape.bias.is_some() == (bias != 0), "the bias's pointer")?;
    if shape.m == 0 || shape.n == 0 || shape.batch == 0 {
        return Ok(());
    }
    if matches!(alpha, Scalar::Host(0.0)) {
        shape.k = 0;
    }
    let factor = |name, pointer: *const c_void| if shape.k == 0 { Ok(pointer.addr()) } else { on_device(name, pointer) };
    let mut operands = Operands { activation, ..Operands::new([factor("A", a)?, factor("B", b)?, on_device("D", d)?], alpha, beta) };
    match beta {
        Scalar::Host(0.0) => shape.c = shape.d,
        _ => operands.source = on_device("C", c)?,
    }
    if let Some((element, _)) = shape.bias {
        operands.bias = Array { address: on_device("the bias", std::ptr::without_provenance(bias))?, element };
    }
    handle::on_stream(stream, |multiplier, work| multiplier.multiply(work, &shape, &operands))
}
