//! The releases that we stand in for, which differ only in the version that they report.

use cuda_abi::cublas::*;
use zluda_common::border::Out;

use crate::error::{Error, Result};

struct Release {
    major: c_int,
    minor: c_int,
    patch: c_int,
    /// The version of the CUDA runtime that it came with.
    runtime: usize,
}

impl Release {
    fn number(&self) -> c_int {
        self.major * 10000 + self.minor * 100 + self.patch
    }

    fn property(&self, property: libraryPropertyType) -> Result<c_int> {
        match property {
            libraryPropertyType::MAJOR_VERSION => Ok(self.major),
            libraryPropertyType::MINOR_VERSION => Ok(self.minor),
            libraryPropertyType::PATCH_LEVEL => Ok(self.patch),
            _ => Err(Error::Invalid("type")),
        }
    }
}

macro_rules! release {
    ($module:ident = $release:expr) => {
        /// The functions of one major version.
        pub mod $module {
            use super::*;
            pub use crate::api::{
                copies::*, factorise::*, gemm::*, grouped::*, level1::*, level1_by_type::*,
                level2::*, level3::*, lt::*, settings::*, status::*,
            };

            pub(super) fn release() -> Release {
                $release
            }

            pub fn cublasGetVersion_v2(_: cublasHandle_t, version: Out<c_int>) -> Result {
                Ok(version.set(release().number())?)
            }

            pub fn cublasLtGetVersion() -> usize {
                release().number() as usize
            }

            pub fn cublasGetProperty(property: libraryPropertyType, value: Out<c_int>) -> Result {
                Ok(value.set(release().property(property)?)?)
            }

            pub fn cublasGetCudartVersion() -> usize {
                release().runtime
            }

            pub use {
                cublasGetCudartVersion as cublasLtGetCudartVersion,
                cublasGetProperty as cublasLtGetProperty,
            };
        }
    };
}

release!(v11 = Release { major: 11, minor: 11, patch: 3, runtime: 11080 });
release!(v12 = Release { major: 12, minor: 9, patch: 1, runtime: 12090 });
release!(v13 = Release { major: 13, minor: 1, patch: 0, runtime: 13000 });
// Users rename DLLs, so there the file's name says which version to be.
#[cfg(windows)]
release!(
    by_name = match zluda_common::loader::version_in_own_name() {
        Some(11) => v11::release(),
        Some(13) => v13::release(),
        _ => v12::release(),
    }
);
