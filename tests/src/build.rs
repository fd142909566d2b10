//! Builds a test program, once for each content of its sources and flags.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use zluda_build::tools::SIM_ROCM;

use crate::link_stub::{import_library, link_stub};
use crate::places::{
    Cuda, dist, llvm_tool, mingw_tool, program_source, scratch, tool, windows_runtime,
};

/// How to build one source file under `tests/programs`.
#[must_use]
pub struct Build {
    compiler: PathBuf,
    source: PathBuf,
    args: Vec<OsString>,
    /// NVIDIA's libraries to link: SONAME, the prefix of its functions, and the folder of its headers.
    stubs: Vec<(String, &'static str, PathBuf)>,
    /// `exe` or `dll`, for Windows.
    extension: Option<&'static str>,
    /// The toolkit that compiles the device code, where the compiler takes only the host's.
    device_code: Option<Cuda>,
}

impl Build {
    fn new(compiler: PathBuf, source: impl AsRef<Path>) -> Self {
        let (source, args, stubs) = (program_source(source), Vec::new(), Vec::new());
        Build { compiler, source, args, stubs, extension: None, device_code: None }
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

    /// A Windows program in C++ with no device code. It needs no DLL of the compiler's.
    pub fn windows(source: impl AsRef<Path>) -> Self {
        Build { extension: Some("exe"), ..Self::new(mingw_tool("g++"), source) }.args([
            "-std=c++17",
            "-O1",
            "-Wall",
            "-static",
            "-s",
        ])
    }

    /// A Windows program in CUDA, on NVIDIA's `cudart64_12.dll`, with nvcc's PTX for `compute_75`.
    ///
    /// nvcc compiles host code only for its own system, so clang does that part. A kernel's name
    /// must not depend on the system: no `size_t` or `long` among its parameters.
    pub fn windows_cuda(source: impl AsRef<Path>) -> Self {
        let (cuda, mingw) = (Cuda::V12, tool("mingw-w64").join("usr"));
        let gcc = mingw.join("lib/gcc/x86_64-w64-mingw32/12-posix");
        let build = Self::new(llvm_tool("clang++"), source);
        Build { extension: Some("exe"), device_code: Some(cuda), ..build }
            .args(["--target=x86_64-w64-mingw32", "-std=c++17", "-O1", "-static", "-s", "-pthread"])
            .args(["-x", "cuda", "--cuda-host-only", "--offload-arch=sm_75", "-fuse-ld=lld"])
            // NVIDIA's headers define the same math functions.
            .arg("-D__CRT__NO_INLINE")
            .path_arg("--cuda-path=", cuda.as_installed())
            .path_arg("--sysroot=", &mingw)
            .path_arg("-isystem", gcc.join("include/c++"))
            .path_arg("-isystem", gcc.join("include/c++/x86_64-w64-mingw32"))
            .path_arg("-iquote", program_source("windows/clang"))
            .path_arg("-L", gcc)
            .windows_runtime()
    }

    /// Adds the headers of CUDA 12, and links `cudart64_12.dll`.
    pub fn windows_runtime(self) -> Self {
        let runtime = windows_runtime();
        self.path_arg("-I", Cuda::V12.include())
            .path_arg("-L", runtime.parent().expect("a file has a folder"))
            .arg("-l:cudart64_12.dll")
    }

    /// Makes a DLL in place of a Windows program.
    pub fn dll(self) -> Self {
        Build { extension: Some("dll"), ..self }.arg("-shared")
    }

    /// A native HIP program for the simulated GPU.
    pub fn hip(source: impl AsRef<Path>) -> Self {
        let rocm = tool(SIM_ROCM);
        Self::new(llvm_tool("clang++"), source)
            .args([
                "-x",
                "hip",
                &format!("--offload-arch={}", crate::gpu()),
                "-std=c++17",
                "-O2",
                "-pthread",
            ])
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

    /// Adds the toolkit's headers, and links `libcuda.so.1` or `nvcuda.dll`.
    pub fn driver(mut self, cuda: Cuda) -> Self {
        if self.extension.is_some() {
            self.stubs.push(("nvcuda.dll.a".into(), "cu", cuda.include()));
            return self.path_arg("-I", cuda.include());
        }
        self.path_arg("-I", cuda.include()).path_arg("-L", dist()).arg("-lcuda")
    }

    /// Adds the toolkit's headers, and links its cuBLAS with NVIDIA's symbol versions.
    pub fn cublas(mut self, cuda: Cuda) -> Self {
        self.stubs.push((self.library("cublas", cuda.major()), "cublas", cuda.include()));
        self.path_arg("-I", cuda.include())
    }

    /// Links the toolkit's cuBLASLt likewise. It must follow [`cublas`](Self::cublas).
    pub fn cublas_lt(mut self, cuda: Cuda) -> Self {
        let soname = self.library("cublasLt", cuda.major());
        // First, because the stand-in for cuBLAS has these names too.
        self.stubs.insert(0, (soname, "cublasLt", cuda.include()));
        self
    }

    /// Adds the headers of cuDNN 8 or 9, and links it with NVIDIA's symbol versions.
    pub fn cudnn(mut self, major: u32) -> Self {
        let include = tool(&format!("cudnn-{major}")).join("include");
        self.stubs.push((self.library("cudnn", major), "cudnn", include.clone()));
        self.path_arg("-I", include)
    }

    /// The file to link for a version of one of NVIDIA's libraries.
    fn library(&self, name: &str, major: u32) -> String {
        match self.extension {
            Some(_) => format!("{name}64_{major}.dll.a"),
            None => format!("lib{name}.so.{major}"),
        }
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

    /// The compiler with its flags and source, for a caller that times it. It links nothing of NVIDIA's.
    pub fn command(self) -> Command {
        let mut command = Command::new(self.compiler);
        command.args(self.args).arg(self.source);
        command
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
        let extension = self.extension.unwrap_or_default();
        let program = folder.join(name).with_added_extension(extension);
        if program.exists() {
            return Ok(program);
        }
        // A DLL keeps the name that it was linked under.
        let partial = match self.extension {
            Some(_) => {
                fs::create_dir_all(folder.join("partial"))?;
                folder.join("partial").join(name).with_added_extension(extension)
            }
            None => folder.join("partial"),
        };
        let mut command = Command::new(&self.compiler);
        if let Some(cuda) = self.device_code {
            let is_shared = |arg: &&OsString| arg.as_encoded_bytes().starts_with(b"-I");
            let device = Self::cuda(cuda, &self.source).args(self.args.iter().filter(is_shared));
            command.args(["-Xclang", "-fcuda-include-gpubinary", "-Xclang"]);
            command.arg(device.arg("-fatbin").try_build()?);
        }
        // `-x` must come before the source, and libraries after it.
        let (libraries, flags): (Vec<_>, Vec<_>) =
            self.args.iter().partition(|arg| arg.as_encoded_bytes().starts_with(b"-l"));
        command.args(flags).arg(&self.source).args(libraries).arg("-o").arg(&partial);
        for (soname, prefix, include) in &self.stubs {
            let write = if self.extension.is_some() { import_library } else { link_stub };
            write(&folder.join(soname), prefix, include)?;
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
