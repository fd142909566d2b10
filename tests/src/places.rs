//! Where the sources, the product and the installed tools are.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The root of the sources.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package lies in the workspace")
}

/// A file under `tests/programs`. An absolute path stays as it is.
pub fn program_source(name: impl AsRef<Path>) -> PathBuf {
    workspace().join("tests/programs").join(name)
}

/// The folder under test: `$ZLUDA_TEST_DIST`, else the one that `cargo xtask dist` makes.
pub fn dist() -> PathBuf {
    let folder = env::var_os("ZLUDA_TEST_DIST")
        .map_or_else(|| workspace().join("target/zluda"), PathBuf::from);
    assert!(folder.is_dir(), "{} is missing; run `cargo xtask test`", folder.display());
    folder
}

/// A folder under `target` that lasts from run to run.
pub fn scratch(name: &str) -> PathBuf {
    let folder = workspace().join("target/test-scratch").join(name);
    fs::create_dir_all(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    folder
}

/// An installed component, such as `rocm-7`.
pub fn tool(name: &str) -> PathBuf {
    let folder = zluda_build::tools::root().expect("set HOME or ZLUDA_TOOLS_DIR").join(name);
    assert!(folder.is_dir(), "{} is missing; run `cargo xtask test`", folder.display());
    folder
}

/// The interpreter of the environment that has the packages in `xtask/python/NAME.txt`.
pub fn python(name: &str) -> PathBuf {
    tool(&format!("python-{name}")).join("bin/python")
}

/// Where the packages of that environment lie.
pub fn python_packages(name: &str) -> PathBuf {
    let lib = fs::read_dir(tool(&format!("python-{name}")).join("lib"));
    let version = lib.into_iter().flatten().flatten().next().expect("it has a folder in `lib`");
    version.path().join("site-packages")
}

/// One of LLVM's programs, such as `llvm-objdump`.
pub fn llvm_tool(name: &str) -> PathBuf {
    Path::new(env!("LLVM_SYS_221_PREFIX")).join("bin").join(name)
}

/// One of mingw-w64's programs, such as `g++`.
pub fn mingw_tool(name: &str) -> PathBuf {
    tool("mingw-w64").join(format!("usr/bin/x86_64-w64-mingw32-{name}"))
}

/// NVIDIA's runtime for Windows, of [`Cuda::V12`].
pub(crate) fn windows_runtime() -> PathBuf {
    tool("cudart-12.1-windows").join("cudart64_12.dll")
}

/// A CUDA toolkit: nvcc, the runtime, and the headers of the driver and cuBLAS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cuda {
    /// CUDA 11.8.
    V11,
    /// CUDA 12.1, which KataGo is built with.
    V12,
    /// CUDA 13.0.
    V13,
}

impl Cuda {
    /// Every toolkit.
    pub const ALL: [Cuda; 3] = [Cuda::V11, Cuda::V12, Cuda::V13];

    /// The major version, which cuBLAS shares.
    pub fn major(self) -> u32 {
        match self {
            Cuda::V11 => 11,
            Cuda::V12 => 12,
            Cuda::V13 => 13,
        }
    }

    /// One of the toolkit's programs, such as `nvcc`.
    pub fn program(self, name: &str) -> PathBuf {
        self.root().join("bin").join(name)
    }

    /// The folder of its headers.
    pub fn include(self) -> PathBuf {
        self.target().join("include")
    }

    /// The folder of its runtime.
    pub fn lib(self) -> PathBuf {
        self.target().join("lib")
    }

    /// The toolkit as NVIDIA's installer lays it out, which is what clang looks for.
    pub(crate) fn as_installed(self) -> PathBuf {
        let folder = scratch(&format!("cuda-{}", self.major()));
        for part in [self.root().join("bin"), self.root().join("nvvm"), self.include()] {
            // It fails if another test was first.
            let _ = symlink(&part, folder.join(part.file_name().expect("it has a name")));
        }
        folder
    }

    fn root(self) -> PathBuf {
        tool(match self {
            Cuda::V11 => "cuda-11.8",
            Cuda::V12 => "cuda-12.1",
            Cuda::V13 => "cuda-13.0",
        })
    }

    /// Conda's packages keep headers and libraries in a folder for each target.
    fn target(self) -> PathBuf {
        let target = self.root().join("targets/x86_64-linux");
        if target.is_dir() { target } else { self.root() }
    }
}
