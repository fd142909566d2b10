//! Every component, and which purposes need it.

use zluda_setup::rocm::ROCM_7;

use super::installer::{Component, Need};
use super::{Purpose, apps, apt, conda, corpus, llvm, nvidia, pip, rocm, tree, windows};

pub const LLVM: Component = Component {
    name: "llvm-22",
    description: "LLVM 22 and clang, from Debian",
    revision: 1,
    download_mb: 135,
    disk_mb: 840,
    need: Need {
        description: "Debian 12, or else LLVM 22 (llvm-config-22 on PATH) with its static libraries, clang and lld",
        ..apt::NEED
    },
    recipe: llvm::install,
};

const ROCM_6: Component = Component {
    name: "rocm-6",
    description: "AMD's HIP 6.3, from conda-forge",
    revision: 1,
    download_mb: 95,
    disk_mb: 360,
    need: conda::NEED,
    recipe: rocm::install_6,
};

const ROCM_6_WITH_ROCBLAS: Component = Component {
    name: "rocm-6.4",
    description: "AMD's HIP and rocBLAS 6.4, from Debian",
    revision: 1,
    download_mb: 350,
    disk_mb: 1200,
    need: apt::NEED,
    recipe: rocm::install_6_with_rocblas,
};

const AMD_TESTS: Component = Component {
    name: "rocm-tests",
    description: "AMD's test programs for rocBLAS and MIOpen, from Debian",
    revision: 1,
    download_mb: 75,
    disk_mb: 1500,
    need: apt::NEED,
    recipe: rocm::install_test_programs,
};

const FFMPEG: Component = Component {
    name: "ffmpeg",
    description: "ffmpeg, from Debian",
    revision: 1,
    download_mb: 60,
    disk_mb: 170,
    need: apt::NEED,
    recipe: |site| apt::install_with_libraries(site, "ffmpeg"),
};

const CORPUS: Component = Component {
    name: "ptx-corpus",
    description: "llama.cpp, LightGBM, XGBoost, CuPy and Warp, from conda-forge and PyPI",
    revision: 1,
    download_mb: 800,
    disk_mb: 1300,
    need: Need {
        is_met: || (conda::NEED.is_met)() && (pip::NEED.is_met)(),
        description: "python3 with pip, and micromamba, mamba or conda on PATH",
    },
    recipe: corpus::install,
};

const OPENBLAS: Component = Component {
    name: "openblas",
    description: "OpenBLAS, from Debian",
    revision: 1,
    download_mb: 10,
    disk_mb: 60,
    need: apt::NEED,
    recipe: |site| apt::install_with_libraries(site, "libopenblas0-pthread"),
};

const BLAS_TEST: Component = Component {
    name: "blas-test",
    description: "The reference BLAS's test programs, from Debian",
    revision: 1,
    download_mb: 2,
    disk_mb: 10,
    need: apt::NEED,
    recipe: |site| {
        let apt = apt::Apt::open(site, apt::Suites::Release)?;
        let packages = apt.candidates(&["libblas-test", "libgfortran5", "libquadmath0"])?;
        apt.unpack(&packages, &site.folder, &["./usr/share/doc"])?;
        tree::link_libraries(&site.folder, "lib")
    },
};

pub const FRESH_DEBIAN: Component = Component {
    name: "debian-root",
    description: "A small Debian 12, by debootstrap",
    revision: 1,
    download_mb: 50,
    disk_mb: 250,
    need: apt::NEED,
    recipe: |site| {
        let apt = apt::Apt::open(site, apt::Suites::Release)?;
        apt.unpack(&apt.with_dependencies_of("debootstrap", &[])?, &site.scratch, &[])?;
        let mut debootstrap = std::process::Command::new(site.scratch.join("usr/sbin/debootstrap"));
        debootstrap.env("DEBOOTSTRAP_DIR", site.scratch.join("usr/share/debootstrap"));
        debootstrap.args(["--variant=minbase", "--include=sudo", "bookworm"]).arg(&site.folder);
        crate::process::with_progress("Running debootstrap", || {
            crate::process::output(&mut debootstrap)
        })
        .map(drop)
    },
};

const CUDA_11: Component = Component {
    name: "cuda-11.8",
    description: "NVIDIA's compiler and runtime 11.8, from Debian's non-free",
    revision: 1,
    download_mb: 860,
    disk_mb: 120,
    need: apt::NEED,
    recipe: nvidia::install_cuda_11,
};

const CUDA_12: Component = Component {
    name: "cuda-12.1",
    description: "NVIDIA's compiler and runtime 12.1, from conda-forge",
    revision: 1,
    download_mb: 50,
    disk_mb: 200,
    need: conda::NEED,
    recipe: nvidia::install_cuda_12,
};

const CUDA_13: Component = Component {
    name: "cuda-13.0",
    description: "NVIDIA's compiler and runtime 13.0, from conda-forge",
    revision: 1,
    download_mb: 80,
    disk_mb: 290,
    need: conda::NEED,
    recipe: nvidia::install_cuda_13,
};

const CUDNN_8: Component = Component {
    name: "cudnn-8",
    description: "NVIDIA's cuDNN 8 headers, from conda-forge",
    revision: 1,
    download_mb: 470,
    disk_mb: 1,
    need: conda::NEED,
    recipe: nvidia::install_cudnn_8,
};

const CUDNN_9: Component = Component {
    name: "cudnn-9",
    description: "NVIDIA's cuDNN 9 headers, from conda-forge",
    revision: 1,
    download_mb: 1,
    disk_mb: 1,
    need: conda::NEED,
    recipe: nvidia::install_cudnn_9,
};

const NVML: Component = Component {
    name: "nvml-13.0",
    description: "NVIDIA's NVML header, from PyPI",
    revision: 1,
    download_mb: 1,
    disk_mb: 1,
    need: pip::NEED,
    recipe: nvidia::install_nvml,
};

const DIRECT3D_INTEROP: Component = Component {
    name: "direct3d-interop",
    description: "NVIDIA's headers for the driver's Direct3D functions, from PyPI",
    revision: 1,
    download_mb: 1,
    disk_mb: 1,
    need: pip::NEED,
    recipe: windows::install_direct3d_interop,
};

// The same two for a machine with no conda client. A wheel brings the libraries with the headers.
const CUDA_13_BY_PIP: Component = Component {
    description: "NVIDIA's compiler and runtime 13.0, from PyPI",
    download_mb: 530,
    need: nvidia::PIP,
    recipe: nvidia::install_cuda_13_by_pip,
    ..CUDA_13
};

const CUDNN_9_BY_PIP: Component = Component {
    description: "NVIDIA's cuDNN 9 headers, from PyPI",
    download_mb: 370,
    need: nvidia::PIP,
    recipe: nvidia::install_cudnn_9_by_pip,
    ..CUDNN_9
};

pub const MINGW: Component = Component {
    name: "mingw-w64",
    description: "The mingw-w64 cross compiler, from Debian",
    revision: 1,
    download_mb: 65,
    disk_mb: 430,
    need: apt::NEED,
    recipe: windows::install_mingw,
};

/// It needs [`MINGW`], and serves only the compiler that built it.
pub fn windows_std(rust_version: &str) -> Component {
    Component {
        name: format!("rust-{rust_version}-windows").leak(),
        description: "Rust's standard library for Windows, from conda-forge's source",
        revision: 1,
        download_mb: 5,
        disk_mb: 200,
        need: Need {
            description: "`rustup target add x86_64-pc-windows-gnu`, or else micromamba, mamba or conda on PATH",
            ..conda::NEED
        },
        recipe: windows::install_std,
    }
}

pub const LLVM_STAND_IN: Component = Component {
    name: "llvm-windows-stand-in",
    description: "A third party's LLVM 21 for Windows, for tests, from PyPI",
    revision: 1,
    download_mb: 45,
    disk_mb: 145,
    need: Need { description: "python3 with pip, or else --llvm DIR", ..pip::NEED },
    recipe: windows::install_llvm_stand_in,
};

const WINE: Component = Component {
    name: "wine",
    description: "Wine, from Debian",
    revision: 1,
    download_mb: 100,
    disk_mb: 700,
    need: apt::NEED,
    recipe: windows::install_wine,
};

const CUDART_WINDOWS: Component = Component {
    name: "cudart-12.1-windows",
    description: "NVIDIA's runtime 12.1 for Windows, from PyPI",
    revision: 1,
    download_mb: 1,
    disk_mb: 1,
    need: pip::NEED,
    recipe: windows::install_cudart,
};

const XGBOOST_WINDOWS: Component = Component {
    name: "xgboost-windows",
    description: "XGBoost 1.7.6 for Windows, from PyPI",
    revision: 1,
    download_mb: 70,
    disk_mb: 100,
    need: pip::NEED,
    recipe: windows::install_xgboost,
};

const NVRTC_WINDOWS: Component = Component {
    name: "nvrtc-12.1-windows",
    description: "NVRTC and nvJitLink 12.1 for Windows, from PyPI",
    revision: 1,
    download_mb: 110,
    disk_mb: 85,
    need: pip::NEED,
    recipe: windows::install_nvrtc,
};

pub const WINDOWS_TESTS: [Component; 5] =
    [LLVM_STAND_IN, CUDART_WINDOWS, NVRTC_WINDOWS, XGBOOST_WINDOWS, WINE];

/// What `purpose` needs besides [`LLVM`] and the tools for Windows.
pub fn needed_for(purpose: Purpose, has_radeon: bool) -> Vec<Component> {
    let [cuda_13, cudnn_9] =
        if (conda::NEED.is_met)() { [CUDA_13, CUDNN_9] } else { [CUDA_13_BY_PIP, CUDNN_9_BY_PIP] };
    match purpose {
        Purpose::Build | Purpose::Windows => vec![],
        Purpose::Sim => vec![ROCM_7],
        Purpose::Demo if has_radeon => vec![FFMPEG, cuda_13, cudnn_9],
        Purpose::Demo => vec![ROCM_7, FFMPEG, cuda_13, cudnn_9],
        Purpose::Bench => vec![ROCM_7, OPENBLAS, cuda_13, cudnn_9],
        Purpose::Times if has_radeon => vec![cuda_13],
        Purpose::Times => vec![ROCM_7, cuda_13],
        Purpose::Corpus => vec![FFMPEG, CORPUS],
        Purpose::Apps => [&[ROCM_7, FFMPEG, CUDA_12][..], &apps::QUICK, &apps::HEAVY].concat(),
        Purpose::SlowTests => vec![ROCM_6_WITH_ROCBLAS, AMD_TESTS],
        Purpose::Test => vec![
            ROCM_7,
            ROCM_6,
            FFMPEG,
            CUDA_11,
            CUDA_12,
            cuda_13,
            CUDNN_8,
            cudnn_9,
            NVML,
            DIRECT3D_INTEROP,
            BLAS_TEST,
            apps::COMPILERS,
        ],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_demo_on_a_radeon_installs_no_rocm() {
        let has_rocm =
            |radeon| needed_for(Purpose::Demo, radeon).iter().any(|it| it.name.starts_with("rocm"));
        assert_eq!([has_rocm(true), has_rocm(false)], [false, true]);
    }
}
