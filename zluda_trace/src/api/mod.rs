//! What the arguments of each traced function are, and where a caller puts them.
//!
//! The tracer and the writer each derive a [`Signature`] from the same row of an API table, so a
//! record of a call holds raw bytes alone.

mod convention;
mod pointee;
pub mod private;
mod types;

use std::ops::Range;

use convention::{Convention, Layout};
pub use convention::{Place, Returned};
use cuda_abi::Shape;
pub use pointee::{Count, Pointee};
pub use types::Type;

/// A library that has a stand-in.
pub struct Library {
    /// The name that programs ask for on Linux. Traces use it on every system.
    pub soname: &'static str,
    /// Its name on Windows.
    pub dll: &'static str,
    /// Each function, as `name|result|parameter:type|…`.
    rows: &'static [&'static str],
    shapes: &'static [(&'static str, Shape)],
    /// The value of its status for a function that is not there.
    pub not_supported: u64,
}

macro_rules! rows {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty $(= $more:tt)?;)*) => {
        &[$(concat!(
            stringify!($name), "|", stringify!($result)
            $(, "|", stringify!($parameter), ":", stringify!($type))*
        )),*]
    };
}

macro_rules! libraries {
    ($($soname:literal, $dll:literal = $api:ident, $table:ident, $status:ident::$not_supported:ident;)*) => {
        [$(Library {
            soname: $soname,
            dll: $dll,
            rows: cuda_abi::$table!(rows),
            shapes: cuda_abi::$api::SHAPES,
            not_supported: cuda_abi::$api::$status::$not_supported.0 as u64,
        }),*]
    };
}

/// Every library that has a stand-in. The driver is first.
pub static LIBRARIES: [Library; 9] = libraries! {
    "libcuda.so.1", "nvcuda.dll" = driver, driver_functions, CUresult::CUDA_ERROR_NOT_SUPPORTED;
    "libcublas.so.11", "cublas64_11.dll" = cublas, cublas11_functions, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    "libcublas.so.12", "cublas64_12.dll" = cublas, cublas12_functions, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    "libcublas.so.13", "cublas64_13.dll" = cublas, cublas13_functions, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    "libcublasLt.so.11", "cublasLt64_11.dll" = cublas, cublaslt11_functions, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    "libcublasLt.so.12", "cublasLt64_12.dll" = cublas, cublaslt12_functions, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    "libcublasLt.so.13", "cublasLt64_13.dll" = cublas, cublaslt13_functions, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    "libcudnn.so.8", "cudnn64_8.dll" = cudnn8, cudnn8_functions, cudnnStatus_t::CUDNN_STATUS_NOT_SUPPORTED;
    "libcudnn.so.9", "cudnn64_9.dll" = cudnn9, cudnn9_functions, cudnnStatus_t::CUDNN_STATUS_NOT_SUPPORTED;
};

/// The driver.
pub static DRIVER: &Library = &LIBRARIES[0];

/// What is shown of a function that no table describes: its first argument registers.
const UNKNOWN: &str = "c_uint|a1:*mut c_void|a2:*mut c_void|a3:*mut c_void|a4:*mut c_void";
/// How many words of the stack such a function gets; more than any that is known takes.
const UNKNOWN_STACK_WORDS: usize = 32;

/// One parameter of a function.
pub struct Parameter {
    /// Its name in the header.
    pub name: &'static str,
    /// Its type.
    pub ty: Type,
    /// Which of the signature's `words` hold it.
    pub words: Range<usize>,
    /// What is recorded of the memory that it points to.
    pub pointee: Option<Pointee>,
}

/// What a function takes and gives.
pub struct Signature {
    /// Its parameters.
    pub parameters: Vec<Parameter>,
    /// Where each word of the arguments is.
    pub words: Vec<Place>,
    /// How many words of the caller's stack the function may read.
    pub stack_words: usize,
    /// The type of its result.
    pub result: Type,
    /// Where that is.
    pub returned: Returned,
    /// The parameter that is a kernel's handle, or else a module's.
    pub code: Option<usize>,
}

impl Library {
    /// The library of that name.
    pub fn named(soname: &str) -> Option<&'static Self> {
        LIBRARIES.iter().find(|it| it.soname == soname)
    }

    /// The signature of an export or of a slot in a private table, known to us or not.
    pub fn signature(&self, function: &str) -> Signature {
        self.signature_in(Convention::NATIVE, function)
    }

    fn signature_in(&self, convention: Convention, function: &str) -> Signature {
        let row = (self.rows.iter().chain(private::ROWS))
            .find_map(|row| row.strip_prefix(function)?.strip_prefix('|'));
        let mut cells = row.unwrap_or(UNKNOWN).split('|');
        // `stringify!` puts a space after each star.
        let tidy = |text: &str| text.replace('\n', " ").replace("* ", "*");
        let result = Type::parse(&tidy(cells.next().unwrap_or_default()), self.shapes);
        let cells: Vec<_> = cells.filter_map(|cell| cell.split_once(':')).collect();
        let types: Vec<_> = cells.iter().map(|(_, text)| tidy(text)).collect();
        let declared: Vec<_> = cells.iter().zip(&types).map(|(cell, ty)| (cell.0, &**ty)).collect();

        let mut layout = Layout::new(convention, &result);
        let parameters = declared.iter().enumerate().map(|(index, &(name, text))| {
            let ty = Type::parse(text, self.shapes);
            let pointee = Pointee::of(function, &declared, index, self.shapes);
            Parameter { name: name.trim_end_matches('_'), words: layout.add(&ty), ty, pointee }
        });
        let parameters = parameters.collect();
        let position = |types: [_; 2]| declared.iter().position(|(_, ty)| types.contains(ty));
        Signature {
            parameters,
            stack_words: if row.is_some() { layout.stack_words } else { UNKNOWN_STACK_WORDS },
            words: layout.words,
            result,
            returned: layout.returned,
            code: position(["CUfunction", "CUkernel"]).or(position(["CUmodule", "CUlibrary"])),
        }
    }
}

impl Signature {
    /// Whether a function that left `result` in its first result register failed. Every enum that
    /// a function returns is a status, and zero is success.
    #[inline]
    pub fn failed(&self, result: u64) -> bool {
        matches!(self.result, Type::Enum(..)) && result as u32 != 0
    }
}

#[cfg(test)]
mod tests {
    use super::Place::*;
    use super::*;

    fn signature(soname: &str, function: &str) -> Signature {
        Library::named(soname).unwrap().signature_in(Convention::SystemV, function)
    }

    #[test]
    fn every_parameter_of_every_function_has_a_size() {
        for library in &LIBRARIES {
            for row in library.rows {
                let name = row.split('|').next().unwrap();
                let signature = library.signature(name);
                assert!(signature.stack_words < UNKNOWN_STACK_WORDS, "{name}");
                for parameter in signature.parameters {
                    assert!(parameter.ty.size() > 0, "{name}: {}", parameter.name);
                }
            }
        }
    }

    /// The places are those of the System V ABI for x86-64, section 3.2.3.
    #[test]
    fn arguments_are_found_where_the_abi_puts_them() {
        let launch = signature("libcuda.so.1", "cuLaunchKernel");
        assert_eq!(
            launch.words[5..],
            [Integer(5), Stack(0), Stack(1), Stack(2), Stack(3), Stack(4)]
        );
        // A 64-byte struct goes on the stack, and the next argument in the next register.
        let open = signature("libcuda.so.1", "cuIpcOpenMemHandle_v2");
        assert_eq!((open.words[1], open.words[9], open.stack_words), (Stack(0), Integer(1), 8));
        // Two floats share a vector register; two doubles take one each.
        assert_eq!(
            signature("libcublas.so.12", "cublasCscal").words[..3],
            [Integer(0), Vector(0), Integer(1)]
        );
        assert_eq!(
            signature("libcublas.so.12", "cublasZscal").words[1..4],
            [Vector(0), Vector(1), Integer(1)]
        );
    }

    /// The places are those of Microsoft's page "x64 calling convention".
    #[test]
    fn on_windows_they_go_by_position() {
        let signature = |function| LIBRARIES[2].signature_in(Convention::Windows, function);
        assert_eq!(
            signature("cublasSaxpy").words[..5],
            [Integer(0), Vector(1), Integer(2), Integer(3), Stack(4)]
        );
        assert_eq!(signature("cublasCscal").words[1], Integer(1));
        assert_eq!(
            signature("cublasZscal").words[2..4],
            [Copied { position: 1, word: 1 }, Integer(2)]
        );
        // The caller passes the place for a large result first.
        let dot = signature("cublasZdotu");
        assert_eq!(
            (dot.returned, dot.words[0], dot.stack_words),
            (Returned::Memory, Integer(1), 6)
        );
    }
}
