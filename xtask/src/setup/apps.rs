//! The packaged programs that `cargo xtask apps` runs, and what they run on.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::apt::{self, Apt, Suites};
use super::installer::{Component, Need, Site};
use super::{conda, pip, tree};
use crate::process;

/// A virtual environment of exactly the packages in `xtask/python/NAME.txt`.
macro_rules! python {
    ($name:literal, $description:literal, $download_mb:literal, $disk_mb:literal) => {{
        const PACKAGES: &str = include_str!(concat!("../../python/", $name, ".txt"));
        Component {
            name: concat!("python-", $name),
            description: $description,
            revision: checksum(PACKAGES),
            download_mb: $download_mb,
            disk_mb: $disk_mb,
            need: pip::RECENT,
            recipe: |site| pip::make_environment(site, PACKAGES),
        }
    }};
}

/// So that filled caches follow a list's every change.
const fn checksum(text: &str) -> u32 {
    let (mut bytes, mut sum) = (text.as_bytes(), 0_u32);
    while let [first, rest @ ..] = bytes {
        (bytes, sum) = (rest, sum.wrapping_mul(31).wrapping_add(*first as u32));
    }
    sum
}

pub const LINTERS: Component = python!("lint", "ruff and mypy, from PyPI", 45, 170);
pub const COMPILERS: Component =
    python!("compilers", "NVRTC 11.8 and 13.5, and nvJitLink 13.5, from PyPI", 120, 340);
const CUDA: Component = python!("cuda", "cuda-python, Numba, CuPy and pytest, from PyPI", 400, 950);
const NUMBA_CUDA: Component = python!("numba-cuda", "numba-cuda, from PyPI", 260, 750);
const NUMBA_SUITE: Component =
    python!("numba-suite", "numba-cuda for CUDA 13, with CuPy and pytest, from PyPI", 400, 1200);
const WARP: Component = python!("warp", "NVIDIA Warp, from PyPI", 170, 470);
const XGBOOST: Component = python!("xgboost", "XGBoost, from PyPI", 185, 420);
const GGUF: Component = python!("gguf", "Tools for llama.cpp's models, from PyPI", 30, 100);

const HASHCAT: Component = Component {
    name: "hashcat",
    description: "hashcat 6.2.6, from Debian",
    revision: 1,
    download_mb: 15,
    disk_mb: 110,
    need: apt::NEED,
    recipe: install_hashcat,
};

const LIGHTGBM: Component = Component {
    name: "lightgbm",
    description: "LightGBM 4.4.0 for CUDA, from conda-forge",
    revision: 1,
    download_mb: 800,
    disk_mb: 2500,
    need: conda::NEED,
    recipe: |site| {
        conda::install_program(site, &site.folder, "lightgbm=4.4.0=cuda_py3.11h2bba0a7_3")
    },
};

const LLAMA: Component = Component {
    name: "llama.cpp",
    description: "llama.cpp 7880 for CUDA and for the CPU, from conda-forge",
    revision: 1,
    download_mb: 880,
    disk_mb: 2200,
    need: conda::NEED,
    recipe: install_llama,
};

const PYTORCH_2_3: Component = Component {
    name: "pytorch-2.3",
    description: "PyTorch 2.3.1 for CUDA 11.8 and cuDNN 8, from conda-forge",
    revision: 1,
    download_mb: 2300,
    disk_mb: 6500,
    need: conda::NEED,
    recipe: |site| {
        conda::install_program(site, &site.folder, "pytorch=2.3.1=cuda118_py311h0047a46_300")
    },
};

const PYTORCH_2_5: Component = Component {
    name: "pytorch-2.5",
    description: "PyTorch 2.5.1 for CUDA 12 and cuDNN 9, from conda-forge",
    revision: 1,
    download_mb: 3000,
    disk_mb: 8000,
    need: conda::NEED,
    recipe: |site| {
        conda::install_program(site, &site.folder, "pytorch=2.5.1=cuda120_py311h7a71dd8_303")
    },
};

const SMOLLM2: Component = Component {
    name: "smollm2-135m",
    description: "The model SmolLM2-135M-Instruct, from Hugging Face",
    revision: 1,
    download_mb: 275,
    disk_mb: 275,
    need: Need { is_met: || true, description: "nothing" },
    recipe: |site| {
        let files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"];
        install_model(
            site,
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "12fd25f77366fa6b3b4b768ec3050bf629380bac",
            &files,
        )
    },
};

const RESNET18: Component = Component {
    name: "resnet18",
    description: "timm's pretrained ResNet-18, from Hugging Face",
    revision: 1,
    download_mb: 47,
    disk_mb: 47,
    need: SMOLLM2.need,
    recipe: |site| {
        install_model(
            site,
            "timm/resnet18.a1_in1k",
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            &["model.safetensors"],
        )
    },
};

/// For the programs that `cargo xtask test` runs too.
pub const QUICK: [Component; 2] = [CUDA, HASHCAT];
/// For the others. The models are fetched by [`GGUF`].
pub const HEAVY: [Component; 11] = [
    NUMBA_CUDA,
    NUMBA_SUITE,
    WARP,
    XGBOOST,
    LIGHTGBM,
    LLAMA,
    GGUF,
    SMOLLM2,
    RESNET18,
    PYTORCH_2_3,
    PYTORCH_2_5,
];

/// Without the OpenCL runtime that it depends on, which it would offer as a second device.
fn install_hashcat(site: &Site) -> Result<()> {
    let apt = Apt::open(site, Suites::Release)?;
    let mut packages = apt.candidates(&["libminizip1", "libxxhash0"])?;
    for name in ["hashcat", "hashcat-data"] {
        packages.push(apt.of_series(name, "6.2.6")?);
    }
    apt.unpack(&packages, &site.folder, &["./usr/share/man", "./usr/share/doc"])?;
    tree::link_libraries(&site.folder, "lib")
}

/// With all that they depend on, so that NVIDIA's cuBLAS lies in the RPATH as it does for a user.
fn install_llama(site: &Site) -> Result<()> {
    for (folder, build) in [("cuda", "cuda129_heccb243_0"), ("cpu", "cpu_mkl_h0393721_1")] {
        let folder = site.folder.join(folder);
        fs::create_dir(&folder)?;
        conda::install_program(site, &folder, &format!("llama.cpp=7880={build}"))?;
    }
    Ok(())
}

fn install_model(site: &Site, model: &str, revision: &str, files: &[&str]) -> Result<()> {
    let mut fetch = Command::new(super::cache()?.join(GGUF.name).join("bin/python"));
    fetch.args(["-I", "-m", "huggingface_hub.cli.hf", "download", model, "--revision", revision]);
    fetch.args(files);
    fetch.arg("--local-dir").arg(&site.folder).env("HF_HOME", &site.scratch);
    process::with_progress("Fetching the model", || process::output(&mut fetch))?;
    site.record(format!("{model} {revision}"));
    Ok(())
}
