//! cuBLAS's GEMMs. The whole family orders its arguments alike, and a name says which it has.

use anyhow::{Context, Result, bail, ensure};
use cuda_abi::cublas::{cublasComputeType_t as Compute, cudaDataType_t as Data, *};

use crate::api::{Library, host_array, input};
use crate::element::{Element, aligned_words};
use crate::format::{Bytes, Gemm, Matrices};
use crate::replay::Device;
use crate::sums::{self, Sums, TF32_NARROWING, View};

const ON_DEVICE: u32 = cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE.0;

#[derive(Clone, Copy, PartialEq)]
enum Batch {
    Single,
    Strided,
    Pointers,
}

/// The signature of one function of the family.
#[derive(Clone, Copy)]
pub struct Form {
    /// The types that its name implies. With none, it takes a compute type and an algorithm.
    implied: Option<(Data, Compute)>,
    /// Whether a type follows each matrix.
    typed: bool,
    batch: Batch,
    /// Whether sizes have 64 bits.
    wide: bool,
}

impl Form {
    pub fn of(function: &str) -> Option<Self> {
        let name = function.strip_prefix("cublas")?;
        let (name, wide) = name.strip_suffix("_64").map_or((name, false), |name| (name, true));
        let (prefix, rest) = name.strip_prefix("Gemm").map_or_else(
            || name.split_once("gemm"),
            |rest| rest.ends_with("Ex").then_some(("", rest)),
        )?;
        let implied = match prefix {
            "" if name.starts_with("Gemm") => None,
            "H" => Some((Data::CUDA_R_16F, Compute::CUBLAS_COMPUTE_16F)),
            "S" => Some((Data::CUDA_R_32F, Compute::CUBLAS_COMPUTE_32F)),
            "D" => Some((Data::CUDA_R_64F, Compute::CUBLAS_COMPUTE_64F)),
            "C" => Some((Data::CUDA_C_32F, Compute::CUBLAS_COMPUTE_32F)),
            "Z" => Some((Data::CUDA_C_64F, Compute::CUBLAS_COMPUTE_64F)),
            _ => return None,
        };
        let (shape, typed) = rest.strip_suffix("Ex").map_or((rest, false), |rest| (rest, true));
        let batch = match shape.trim_start_matches("3m") {
            // These are the first API, which has no handle.
            "" if rest.is_empty() && prefix != "H" => return None,
            "" | "_v2" => Batch::Single,
            "StridedBatched" => Batch::Strided,
            "Batched" => Batch::Pointers,
            _ => return None,
        };
        Some(Self { implied, typed, batch, wide })
    }

    /// Reads a call's arguments. The GPU must be idle.
    ///
    /// # Safety
    /// `words` must be the program's arguments to a function of this form in `cublas`.
    pub unsafe fn read(self, cublas: Library, words: &[u64]) -> Result<Gemm> {
        let mut words = words.iter().copied();
        let mut next = || words.next().unwrap_or_default();
        let size = |word: u64| if self.wide { word.cast_signed() } else { i64::from(word as i32) };
        let (data, compute) = self.implied.unwrap_or_default();
        let matrices = |next: &mut dyn FnMut() -> u64| Matrices {
            addresses: vec![next()],
            data_type: if self.typed { next() as u32 } else { data.0 },
            leading: size(next()),
            stride: if self.batch == Batch::Strided { next().cast_signed() } else { 0 },
        };
        let (handle, transa, transb) = (next(), next() as u32, next() as u32);
        let (m, n, k, alpha) = (size(next()), size(next()), size(next()), next());
        let (a, b, beta, c) =
            (matrices(&mut next), matrices(&mut next), next(), matrices(&mut next));
        ensure!(handle != 0, "its handle is null");
        let mut gemm = Gemm {
            transa,
            transb,
            m,
            n,
            k,
            batch: if self.batch == Batch::Single { 1 } else { size(next()) },
            alpha: Bytes(Vec::new()),
            beta: Bytes(Vec::new()),
            matrices: [a, b, c],
            compute_type: if self.implied.is_none() { next() as u32 } else { compute.0 },
            algorithm: if self.implied.is_none() { next() as i32 } else { -1 },
            // SAFETY: the handle is the program's, and both modes are enums.
            pointer_mode: unsafe { cublas.get("cublasGetPointerMode_v2", &[handle]) }?,
            // SAFETY: as above.
            math_mode: unsafe { cublas.get("cublasGetMathMode", &[handle]) }?,
        };

        let download = |address, size| {
            let mut bytes = vec![0; size];
            Library::driver(cublas.resolve).download(address, &mut bytes).map(|()| bytes)
        };
        let size = gemm.scalar_size()?;
        for (scalar, address) in [(&mut gemm.alpha, alpha), (&mut gemm.beta, beta)] {
            scalar.0 = match gemm.pointer_mode {
                ON_DEVICE => download(address, size),
                // SAFETY: in this mode the program passes a scalar of that size.
                _ => unsafe { host_array(address, size) },
            }?;
        }
        if self.batch == Batch::Pointers {
            ensure!((0..1 << 24).contains(&gemm.batch), "its batch count is {}", gemm.batch);
            for it in &mut gemm.matrices {
                let list = download(it.addresses[0], 8 * gemm.batch as usize)?;
                it.addresses = aligned_words(0, &list).map(|(_, address)| address).collect();
            }
        }
        Ok(gemm)
    }

    /// Checks that a call is sound, and gives its arithmetic.
    pub fn sums(self, gemm: &Gemm) -> Result<Sums> {
        let &Gemm { m, n, k, batch, .. } = gemm;
        let largest = if self.wide { i64::MAX } else { i32::MAX.into() };
        let sizes = [m, n, k, batch].into_iter().chain(gemm.matrices.iter().map(|it| it.leading));
        let (lists, each) = if self.batch == Batch::Pointers { (batch, 1) } else { (1, batch) };
        let as_named = |(data, compute): (Data, Compute)| {
            gemm.compute_type == compute.0
                && (self.typed || gemm.matrices.iter().all(|it| it.data_type == data.0))
        };
        ensure!(
            sizes.into_iter().all(|size| (0..=largest).contains(&size))
                && gemm.transa.max(gemm.transb) <= cublasOperation_t::CUBLAS_OP_C.0
                && (batch == 1 || self.batch != Batch::Single)
                && gemm.matrices.iter().all(|it| it.addresses.len() as i64 == lists)
                && self.implied.is_none_or(as_named)
                && [&gemm.alpha, &gemm.beta].map(|it| it.0.len()) == [gemm.scalar_size()?; 2],
            "its arguments are not valid"
        );

        let shapes = [("A", m, k, gemm.transa), ("B", k, n, gemm.transb), ("C", m, n, 0)];
        let view = |operand: usize, list: usize| -> Result<View> {
            let (it, (name, rows, columns, transposed)) =
                (&gemm.matrices[operand], shapes[operand]);
            let (element, parts) = element(it.data_type)?;
            let [row, column] = if transposed == 0 { [1, it.leading] } else { [it.leading, 1] };
            Ok(View {
                name: if lists > 1 { format!("{name}[{list}]") } else { name.into() },
                address: it.addresses[list],
                element,
                parts,
                dimensions: vec![each, columns, rows],
                strides: vec![it.stride, column, row],
            })
        };
        let operands = (0..lists as usize).map(|it| Ok([view(0, it)?, view(1, it)?, view(2, it)?]));
        let (accumulator, (factor, parts)) = (gemm.accumulator()?, gemm.factor()?);
        Ok(Sums {
            operands: operands.collect::<Result<_>>()?,
            terms: Box::new(move |at, visit| {
                (0..k).try_for_each(|step| visit(&[at[0], step, at[2]], &[at[0], at[1], step]))
            }),
            length: k as f64 * parts as f64,
            alpha: sums::absolute(accumulator, &gemm.alpha.0),
            beta: sums::absolute(accumulator, &gemm.beta.0),
            accumulator,
            narrowing: if factor == Element::F32 { gemm.narrowing() } else { 0.0 },
            spread: 0.0,
        })
    }

    /// Makes the call again. `function` must be of this form, and [`sums`](Self::sums) have passed.
    pub fn run(self, function: &str, gemm: &Gemm, device: &mut Device<'_>) -> Result<()> {
        let (cublas, handle) = device.handle(["cublasCreate_v2", "cublasDestroy_v2"])?;
        let mut words = vec![handle, gemm.transa.into(), gemm.transb.into()];
        words.extend([gemm.m, gemm.n, gemm.k].map(i64::cast_unsigned));
        let on_device = gemm.pointer_mode == ON_DEVICE;
        let scalars = [&gemm.alpha, &gemm.beta].map(Bytes::aligned);
        for (it, scalar) in gemm.matrices.iter().zip([Some(&scalars[0]), None, Some(&scalars[1])]) {
            match scalar {
                Some(scalar) if on_device => words.push(device.upload(&scalar.to_le_bytes())?),
                Some(scalar) => words.push(input(scalar)),
                None => {}
            }
            let moved: Vec<_> = it.addresses.iter().map(|&address| device.moved(address)).collect();
            words.push(match self.batch {
                Batch::Pointers => device
                    .upload(&moved.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())?,
                _ => moved[0],
            });
            words.extend(self.typed.then_some(u64::from(it.data_type)));
            words.push(it.leading.cast_unsigned());
            words.extend((self.batch == Batch::Strided).then_some(it.stride.cast_unsigned()));
        }
        words.extend((self.batch != Batch::Single).then_some(gemm.batch.cast_unsigned()));
        if self.implied.is_none() {
            words.extend([gemm.compute_type, gemm.algorithm.cast_unsigned()].map(u64::from));
        }
        // SAFETY: the words are in this form's order. The host pointers are to our own scalars,
        // which have room for any type, and the rest are in device memory of our own.
        unsafe {
            cublas.call("cublasSetPointerMode_v2", &[handle, on_device.into()])?;
            cublas.call("cublasSetMathMode", &[handle, gemm.math_mode.into()])?;
            cublas.call(function, &words)
        }
    }
}

impl Bytes {
    /// A scalar of any type, with room and alignment for the largest.
    pub fn aligned(&self) -> u128 {
        self.0.iter().take(16).rfold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }
}

fn element(data_type: u32) -> Result<(Element, usize)> {
    Ok(match Data(data_type) {
        Data::CUDA_R_16F => (Element::F16, 1),
        Data::CUDA_R_16BF => (Element::Bf16, 1),
        Data::CUDA_R_32F => (Element::F32, 1),
        Data::CUDA_R_64F => (Element::F64, 1),
        Data::CUDA_C_32F => (Element::F32, 2),
        Data::CUDA_C_64F => (Element::F64, 2),
        Data::CUDA_R_8I => (Element::Integer(1), 1),
        Data::CUDA_C_8I => (Element::Integer(1), 2),
        Data::CUDA_R_32I => (Element::Integer(4), 1),
        other => bail!("matrices of {other:?} are not captured"),
    })
}

impl Gemm {
    fn factor(&self) -> Result<(Element, usize)> {
        element(self.matrices[0].data_type)
    }

    /// The type of the sums, which is that of alpha and beta too.
    fn accumulator(&self) -> Result<Element> {
        // Programs from before cuBLAS 11 give a data type.
        let name = Compute(self.compute_type).name().or(Data(self.compute_type).name());
        let name = name.map(|it| it.to_string_lossy()).unwrap_or_default();
        let types = [
            ("32F", Element::F32),
            ("64F", Element::F64),
            ("32I", Element::Integer(4)),
            ("16F", Element::F16),
        ];
        let found = types.into_iter().find(|(part, _)| name.contains(part));
        Ok(found.with_context(|| format!("its compute type, {}, is unknown", self.compute_type))?.1)
    }

    fn scalar_size(&self) -> Result<usize> {
        Ok(self.accumulator()?.size() * element(self.matrices[2].data_type)?.1)
    }

    /// How far the call lets the library narrow factors of f32.
    fn narrowing(&self) -> f64 {
        let flag = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        let narrowing_modes =
            [cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH, cublasMath_t::CUBLAS_TENSOR_OP_MATH];
        match Compute(self.compute_type) {
            Compute::CUBLAS_COMPUTE_32F_PEDANTIC => 0.0,
            Compute::CUBLAS_COMPUTE_32F_FAST_16BF => 2.0 * Element::Bf16.roundoff(),
            Compute::CUBLAS_COMPUTE_32F_FAST_16F | Compute::CUBLAS_COMPUTE_32F_FAST_TF32 => {
                TF32_NARROWING
            }
            _ if narrowing_modes.contains(&cublasMath_t(self.math_mode & !flag.0))
                || self.algorithm >= cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT_TENSOR_OP.0 =>
            {
                TF32_NARROWING
            }
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every GEMM in NVIDIA's header has the parameters that its form expects, or has no form.
    #[test]
    fn forms_agree_with_the_header() {
        macro_rules! rows {
            ($(fn $name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {
                [$((stringify!($name), stringify!($($argument)*))),*]
            };
        }
        let mut formless = Vec::new();
        for (name, parameters) in cuda_abi::cublas13_functions!(rows) {
            let Some(form) = Form::of(name) else {
                formless.extend(name.to_lowercase().contains("gemm").then_some(name));
                continue;
            };
            let mut expected = "handle transa transb m n k".to_owned();
            for (scalar, matrix) in [(" alpha", "A"), ("", "B"), (" beta", "C")] {
                expected += &format!("{scalar} {matrix}");
                expected += if form.batch == Batch::Pointers { "array" } else { "" };
                expected += &if form.typed { format!(" {matrix}type") } else { String::new() };
                expected += &format!(" ld{}", matrix.to_lowercase());
                if form.batch == Batch::Strided {
                    expected += &format!(" stride{matrix}");
                }
            }
            expected += if form.batch == Batch::Single { "" } else { " batchCount" };
            expected += if form.implied.is_none() { " computeType algo" } else { "" };
            assert_eq!(parameters.split_whitespace().collect::<Vec<_>>().join(" "), expected);
        }
        formless.retain(|name| !name.contains("Grouped") && !name.contains("Xt"));
        formless.sort_unstable();
        assert_eq!(
            formless,
            ["cublasCgemm", "cublasDgemm", "cublasSgemm", "cublasUint8gemmBias", "cublasZgemm"]
        );
    }
}
