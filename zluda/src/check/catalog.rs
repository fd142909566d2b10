//! NVIDIA's libraries: how to know one by its file's name or by a function's, and what it is to us.

use crate::support::Support;

/// How a library fares where we have none of our own for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// It cannot work on our driver, so it has to be ours.
    Replaced,
    /// A file that NVIDIA's cuDNN is split into.
    PartOfCudnn,
    /// The CUDA runtime.
    Runtime,
    /// It makes GPU code at run time, and needs no GPU.
    Compiler,
    /// It needs no GPU.
    HostOnly,
    /// It is a CUDA program like any other, and works as far as its kernels do.
    OnDriver,
    /// It talks to NVIDIA's kernel driver, or to private parts of its `libcuda`.
    NeedsNvidia,
}

pub struct Family {
    pub title: &'static str,
    /// What stands between `lib` and `.so`, then the names of its DLLs. `*` ends a prefix.
    stems: &'static [&'static str],
    /// How its functions' names begin. None are listed for a C++ library.
    pub prefixes: &'static [&'static str],
    pub nature: Nature,
}

const fn family(
    title: &'static str,
    stems: &'static [&'static str],
    prefixes: &'static [&'static str],
    nature: Nature,
) -> Family {
    Family { title, stems, prefixes, nature }
}

use Nature::*;
static FAMILIES: &[Family] = &[
    family("the driver", &["cuda", "nvcuda"], &["cu"], Replaced),
    family("NVML", &["nvidia-ml", "nvml"], &["nvml"], Replaced),
    family("cuBLAS", &["cublas"], &["cublas"], Replaced),
    family("cuBLASLt", &["cublasLt"], &["cublasLt"], Replaced),
    family("cuDNN", &["cudnn"], &["cudnn"], Replaced),
    family(
        "a part of cuDNN",
        &[
            "cudnn_ops*",
            "cudnn_cnn*",
            "cudnn_adv*",
            "cudnn_graph",
            "cudnn_heuristic",
            "cudnn_engines_*",
        ],
        &[],
        PartOfCudnn,
    ),
    family("the CUDA runtime", &["cudart"], &["cuda", "__cuda"], Runtime),
    family("NVRTC", &["nvrtc", "nvrtc.alt"], &["nvrtc"], Compiler),
    family("nvJitLink", &["nvJitLink"], &["nvJitLink", "__nvJitLink"], Compiler),
    family("NVVM", &["nvvm"], &["nvvm"], Compiler),
    family("NVRTC's built-ins", &["nvrtc-builtins*"], &[], HostOnly),
    family("nvFatbin", &["nvfatbin"], &["nvFatbin"], HostOnly),
    family("NVTX", &["nvToolsExt", "nvtx3interop"], &["nvtx"], HostOnly),
    family("cuFFTW", &["cufftw"], &[], OnDriver),
    family("cuRAND", &["curand"], &["curand"], OnDriver),
    family("cuSPARSE", &["cusparse"], &["cusparse"], OnDriver),
    family("cuSPARSELt", &["cusparseLt"], &["cusparseLt"], OnDriver),
    family("cuSOLVER", &["cusolver", "cusolverMg"], &["cusolver"], OnDriver),
    family("cuDSS", &["cudss"], &["cudss"], OnDriver),
    family("cuTENSOR", &["cutensor", "cutensorMg"], &["cutensor"], OnDriver),
    family("NCCL", &["nccl"], &["nccl"], OnDriver),
    family("NVSHMEM", &["nvshmem_host"], &["nvshmem"], OnDriver),
    family("NPP", &["nppc", "nppi*", "npps"], &["npp", "nppi", "npps"], OnDriver),
    family("nvJPEG", &["nvjpeg", "nvjpeg2k"], &["nvjpeg"], OnDriver),
    family("NVBLAS", &["nvblas"], &[], OnDriver),
    family("TensorRT", &["nvinfer*", "nvonnxparser"], &[], OnDriver),
    family("cuFFT", &["cufft"], &["cufft"], NeedsNvidia),
    family("NVDEC", &["nvcuvid"], &["cuvid"], NeedsNvidia),
    family("NVENC", &["nvidia-encode", "nvEncodeAPI"], &["NvEncodeAPI"], NeedsNvidia),
    family("optical flow", &["nvidia-opticalflow", "nvofapi"], &["NvOF"], NeedsNvidia),
    family("OptiX", &["nvoptix"], &[], NeedsNvidia),
    family("NVAPI", &["nvidia-api", "nvapi"], &[], NeedsNvidia),
    family("CUPTI", &["cupti"], &["cupti"], NeedsNvidia),
    family("cuFile", &["cufile", "cufile_rdma"], &["cuFile"], NeedsNvidia),
];

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Family {
    /// The library that a function's name suggests.
    pub fn of_function(name: &str) -> Option<&'static Self> {
        let fits = |prefix: &str| {
            let rest = name.strip_prefix(prefix);
            rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
        };
        let prefixes = FAMILIES.iter().flat_map(|it| it.prefixes.iter().map(move |p| (it, p)));
        let best = prefixes.filter(|(_, prefix)| fits(prefix)).max_by_key(|(_, it)| it.len());
        best.map(|(family, _)| family)
    }

    fn of_stem(stem: &str) -> Option<&'static Self> {
        let fits = |pattern: &&str| match pattern.strip_suffix('*') {
            Some(prefix) => {
                stem.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix))
            }
            None => stem.eq_ignore_ascii_case(pattern),
        };
        FAMILIES.iter().find(|family| family.stems.iter().any(fits))
    }

    /// Whether it comes with NVIDIA's driver, and so has one version of its interface.
    fn is_unversioned(&self) -> bool {
        matches!(self.stems[0], "cuda" | "nvidia-ml")
    }
}

/// What the name of one of NVIDIA's files says.
#[derive(Clone, Copy)]
pub struct Name {
    pub family: &'static Family,
    pub major: Option<u32>,
    /// Whether a packaging tool has put a hash in it, as auditwheel does.
    pub renamed: bool,
    pub is_dll: bool,
}

impl Name {
    /// Reads a name such as `libcublas.so.12` or `cublas64_12.dll`, with or without its folder.
    pub fn parse(path: &str) -> Option<Self> {
        let file = file_name(path);
        if let Some(name) = file.to_ascii_lowercase().strip_suffix(".dll") {
            return Self::of_dll(name);
        }
        let (stem, version) = file.strip_prefix("lib")?.split_once(".so")?;
        let version = if version.is_empty() { "" } else { version.strip_prefix('.')? };
        let (stem, renamed) = without_hash(stem);
        let (family, major) = (Family::of_stem(stem)?, leading_number(version));
        Some(Self { family, major, renamed, is_dll: false })
    }

    fn of_dll(name: &str) -> Option<Self> {
        let (name, renamed) = without_hash(name);
        let is_version = |c: char| c.is_ascii_digit() || c == '_';
        let (stem, version) = name.split_at(name.trim_end_matches(is_version).len());
        // `cudart64_92` and `cudart64_110` have the minor version too.
        let number = leading_number(version.trim_start_matches("64").trim_start_matches('_'));
        let major = number.map(|number| if number >= 40 { number / 10 } else { number });
        // A plug-in may well be called `cuda.dll`; the driver is not.
        let family = Family::of_stem(stem).filter(|_| stem != "cuda")?;
        Some(Self { family, major, renamed, is_dll: true })
    }

    /// The library whose functions it has. On Windows we have cuDNN's parts, which lead to the whole.
    pub fn library(&self) -> &'static Family {
        let is_part = self.is_dll && self.family.nature == PartOfCudnn;
        Family::of_stem("cudnn").filter(|_| is_part).unwrap_or(self.family)
    }

    /// Our library that stands in for it. For a name with no version, that is the newest.
    pub fn ours<'s>(&self, support: &'s Support) -> Option<&'s str> {
        let fits = |ours: Self| {
            ours.family == self.library()
                && (self.major.is_none()
                    || self.major == ours.major
                    || ours.family.is_unversioned())
        };
        support.libraries().rfind(|ours| !self.renamed && Self::parse(ours).is_some_and(fits))
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn without_hash(stem: &str) -> (&str, bool) {
    let is_hash = |text: &str| text.len() >= 8 && text.bytes().all(|it| it.is_ascii_hexdigit());
    match stem.rsplit_once('-') {
        Some((stem, hash)) if is_hash(hash) => (stem, true),
        _ => (stem, false),
    }
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_known_by_their_names_on_both_systems() {
        let read = |name| Name::parse(name).map(|it| (it.family.title, it.major, it.renamed));
        for (name, title, major, renamed) in [
            ("/opt/lib/libcublas.so.12.1.3.1", "cuBLAS", Some(12), false),
            ("libcublasLt.so", "cuBLASLt", None, false),
            ("libcudart-d0da41ae.so.11.0", "the CUDA runtime", Some(11), true),
            ("libcudnn_ops_infer.so.8", "a part of cuDNN", Some(8), false),
            ("libnvidia-ml.so.1", "NVML", Some(1), false),
            ("NVCUDA.DLL", "the driver", None, false),
            ("cublasLt64_12.dll", "cuBLASLt", Some(12), false),
            ("cudart64_110.dll", "the CUDA runtime", Some(11), false),
            ("cudart64_92.dll", "the CUDA runtime", Some(9), false),
            ("nvJitLink_120_0.dll", "nvJitLink", Some(12), false),
            ("cudnn64_9-19e7201c25bff372.dll", "cuDNN", Some(9), true),
        ] {
            assert_eq!(read(name), Some((title, major, renamed)), "{name}");
        }
        for other in ["libtorch_cuda.so", "libcudf.so", "libcuda.sock", "cuda.dll", "cublas.so"] {
            assert_eq!(read(other), None, "{other}");
        }
    }

    #[test]
    fn a_function_belongs_to_its_longest_prefix() {
        let title = |name| Family::of_function(name).map(|it| it.title);
        assert_eq!(title("cublasLtMatmul"), Some("cuBLASLt"));
        assert_eq!(title("cuFileRead"), Some("cuFile"));
        assert_eq!(title("cuInit"), Some("the driver"));
        assert_eq!((title("curl_easy_init"), title("cuda_init")), (None, None));
    }
}
