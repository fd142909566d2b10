//! Builds a test program, once for each content of its sources and flags.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use zluda_build::tools::SIM_ROCM;

use crate::link_stub::link_stub;
use crate::places::{Cuda, dist, llvm_tool, program_source, scratch, tool};

/// How to build one source file under `tests/programs`.
#[must_use]
pub struct Build {
    compiler: PathBuf,
    source: PathBuf,
    args: Vec<OsString>,
    /// NVIDIA's libraries to link: SONAME, the prefix of its functions, and the folder of its headers.
    stubs: Vec<(String, &'static str, PathBuf)>,
}

impl Build {
    fn new(compiler: PathBuf, source: impl AsRef<Path>) -> Self {
        Build { compiler, source: program_source(source), args: Vec::new(), stubs: Vec::new() }
    }

    /// A CUDA program with PTX for `compute_75`. Its runtime is static, as by nvcc's default.
    pub fn cuda(cuda: Cuda, source: impl AsRef<Path>) -> Self {
        Self::nvcc(cuda, source).args(["-std=c++17", "-O2", "-arch=compute_75", "-lpthread"])
    }

    /// nvcc with no flags of ours, for other targets or outputs such as `-ptx`.
    pub fn nvcc(cuda: Cuda, source: impl AsRef<Path>) -> Self {
        // Debian 12's gcc is newer than nvcc 11.8 knows; all but `<random>` compiles.
        Self::new(cuda.program("nvcc"), source).arg("-allow-unsupported-compiler")
    }

    /// A C++ program with no device code.
    pub fn host(source: impl AsRef<Path>) -> Self {
        Self::new("g++".into(), source).args(["-std=c++17", "-O1", "-Wall", "-pthread", "-ldl"])
    }

    /// A native HIP program for the simulated GPU.
    pub fn hip(source: impl AsRef<Path>) -> Self {
        let rocm = tool(SIM_ROCM);
        Self::new(llvm_tool("clang++"), source)
            .args(["-x", "hip", "--offload-arch=gfx1101", "-std=c++17", "-O2", "-pthread"])
            .path_arg("--rocm-path=", &rocm)
            .path_arg("--rocm-device-lib-path=", rocm.join("amdgcn/bitcode"))
            .rocm()
    }

    /// A code object for the simulated GPU, from assembly.
    pub fn code_object(source: impl AsRef<Path>) -> Self {
        Self::new(llvm_tool("clang"), source).args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1101"])
    }

    /// Adds ROCm's headers, and links HIP. Add `-lrocblas` or `-lMIOpen` for those.
    pub fn rocm(self) -> Self {
        let rocm = tool(SIM_ROCM);
        self.args(["-D__HIP_PLATFORM_AMD__", "-lamdhip64", "-Wl,--allow-shlib-undefined"])
            .path_arg("-I", rocm.join("include"))
            .path_arg("-L", rocm.join("lib"))
    }

    /// Links ROCm 6's HIP in place of the simulator's own. Run the program with `on_rocm_6`.
    pub fn rocm_6(mut self) -> Self {
        self.args.splice(0..0, ["-L".into(), tool("rocm-6").join("lib").into()]);
        self.arg("-mcode-object-version=5")
    }

    /// Links the shared CUDA runtime, found through the program's run path.
    pub fn shared_runtime(self, cuda: Cuda) -> Self {
        self.args(["-cudart", "shared", "-Xlinker"]).path_arg("-rpath=", cuda.lib())
    }

    /// Adds the toolkit's headers, and links `libcuda.so.1`.
    pub fn driver(self, cuda: Cuda) -> Self {
        self.path_arg("-I", cuda.include()).path_arg("-L", dist()).arg("-lcuda")
    }

    /// Adds the toolkit's headers, and links its cuBLAS with NVIDIA's symbol versions.
    pub fn cublas(mut self, cuda: Cuda) -> Self {
        self.stubs.push((format!("libcublas.so.{}", cuda.major()), "cublas", cuda.include()));
        self.path_arg("-I", cuda.include())
    }

    /// Links the toolkit's cuBLASLt likewise. It must follow [`cublas`](Self::cublas).
    pub fn cublas_lt(mut self, cuda: Cuda) -> Self {
        let soname = format!("libcublasLt.so.{}", cuda.major());
        // First, because the stand-in for cuBLAS has these names too.
        self.stubs.insert(0, (soname, "cublasLt", cuda.include()));
        self
    }

    /// Adds the headers of cuDNN 8 or 9, and links it with NVIDIA's symbol versions.
    pub fn cudnn(mut self, major: u32) -> Self {
        let include = tool(&format!("cudnn-{major}")).join("include");
        self.stubs.push((format!("libcudnn.so.{major}"), "cudnn", include.clone()));
        self.path_arg("-I", include)
    }

    /// Adds a compiler flag.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Adds compiler flags.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Adds a flag that ends in a path.
    pub fn path_arg(self, flag: &str, path: impl AsRef<Path>) -> Self {
        self.arg(OsString::from_iter([flag.as_ref(), path.as_ref().as_os_str()]))
    }

    /// The built file. A failure fails the test.
    pub fn build(self) -> PathBuf {
        self.try_build().unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// The built file.
    pub fn try_build(self) -> Result<PathBuf> {
        let name = self.source.file_stem().context("the source has no name")?;
        let folder = scratch(&format!("programs/{}-{:016x}", name.display(), self.key()?));
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        let program = folder.join(name);
        if program.exists() {
            return Ok(program);
        }
        let partial = folder.join("partial");
        let mut command = Command::new(&self.compiler);
        // `-x` must come before the source, and libraries after it.
        let (libraries, flags): (Vec<_>, Vec<_>) =
            self.args.iter().partition(|arg| arg.as_encoded_bytes().starts_with(b"-l"));
        command.args(flags).arg(&self.source).args(libraries).arg("-o").arg(&partial);
        for (soname, prefix, include) in &self.stubs {
            link_stub(&folder.join(soname), prefix, include)?;
            command.arg("-L").arg(&folder).arg(format!("-l:{soname}"));
        }
        succeed(&mut command)?;
        fs::rename(partial, &program)?;
        Ok(program)
    }

    /// Covers the flags, the source, and every header under `tests/programs`.
    fn key(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        (&self.compiler, &self.args, &self.stubs).hash(&mut hasher);
        fs::read(&self.source)
            .with_context(|| self.source.display().to_string())?
            .hash(&mut hasher);
        hash_headers(&program_source(""), &mut hasher)?;
        Ok(hasher.finish())
    }
}

fn hash_headers(folder: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_headers(&path, hasher)?;
        } else if path.extension().is_some_and(|it| it == "h" || it == "hpp" || it == "cuh") {
            fs::read(path)?.hash(hasher);
        }
    }
    Ok(())
}

/// Runs a compiler; its messages become the error.
pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
