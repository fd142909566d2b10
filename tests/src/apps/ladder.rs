//! Every rung. The versions are those that `xtask/src/setup/apps.rs` installs.

use anyhow::Result;

use super::{KnownFailure, Rung, Trial, ffmpeg, hashcat, llama, scripts};

const FFMPEG: &str = "ffmpeg 5.1";
const CUPY: &str = "CuPy 14.3.0";
const WARP: &str = "NVIDIA Warp 1.20.1";
const LLAMA: &str = "llama.cpp 7880";
const NUMBA_CHECK: &str =
    "A tiled product, an atomic histogram, `exp` and `sin`, and a reduction, against NumPy";
const NUMBA_KERNELS: &[&str] = &["product", "histogram", "damped", "reduce"];
const WARP_KERNELS: &[&str] = &["step_", "energy_", "DeviceScanKernel"];

/// A quick rung that works.
const fn rung(
    name: &'static str,
    program: &'static str,
    check: &'static str,
    kernels: &'static [&'static str],
    run: fn(&Trial) -> Result<String>,
) -> Rung {
    Rung { name, program, check, is_quick: true, kernels, failure: None, run }
}

impl Rung {
    const fn heavy(self) -> Self {
        Rung { is_quick: false, ..self }
    }

    const fn fails(self, symptom: &'static str, reason: &'static str) -> Self {
        Rung { failure: Some(KnownFailure { symptom, reason }), ..self }
    }
}

/// Every rung, in the order of the compatibility page.
pub const LADDER: &[Rung] = &[
    rung(
        "cuda_python",
        "cuda-python 12.9.11",
        "SAXPY and a sum in shared memory, from NVRTC and nvJitLink 12.9, against NumPy",
        &["saxpy", "total"],
        |it| scripts::run(it, "cuda", "cuda_python.py"),
    ),
    rung("numba", "Numba 0.68.1", NUMBA_CHECK, NUMBA_KERNELS, scripts::built_in_numba),
    rung("numba_cuda", "numba-cuda 0.30.4", NUMBA_CHECK, NUMBA_KERNELS, |it| {
        scripts::run(it, "numba-cuda", "numba_kernels.py numba-cuda")
    })
    .heavy(),
    rung("ffmpeg_overlay", FFMPEG, "`overlay_cuda`", &["Overlay_Cuda"], ffmpeg::overlay),
    rung(
        "ffmpeg_scale",
        FFMPEG,
        "`scale_cuda`: nearest, bilinear and bicubic, against their formulas",
        &["Subsample_Nearest", "Subsample_Bilinear", "Subsample_Bicubic"],
        ffmpeg::scale,
    ),
    rung(
        "ffmpeg_yadif",
        FFMPEG,
        "`yadif_cuda`, against `yadif` away from the borders",
        &["yadif_uchar"],
        ffmpeg::deinterlace,
    ),
    rung(
        "ffmpeg_thumbnail",
        FFMPEG,
        "`thumbnail_cuda` must choose the frames nearest to the mean",
        &["Thumbnail_uchar"],
        ffmpeg::thumbnail,
    ),
    rung(
        "ffmpeg_chromakey",
        FFMPEG,
        "`chromakey_cuda`, against `chromakey` away from the colours' edges",
        &["Process_uchar"],
        ffmpeg::chroma_key,
    ),
    rung(
        "hashcat",
        "hashcat 6.2.6",
        "A mask attack on MD5 and SHA-512 hashes from Python's `hashlib`",
        &["m00000_mxx", "m01700_mxx"],
        hashcat::crack,
    ),
    rung(
        "cupy_arrays",
        CUPY,
        "Arithmetic, indexing, `RawKernel` and `RawModule`, against NumPy",
        &["cupy_multiply", "cupy_getitem_mask", "reverse", "square"],
        |it| scripts::run(it, "cuda", "cupy_arrays.py arrays raw"),
    ),
    rung(
        "cupy_products",
        CUPY,
        "`@` of halves, floats and doubles, with batches and vectors, against NumPy",
        &["_HHS_", "_SB_", "_DB_"],
        |it| scripts::run(it, "cuda", "cupy_arrays.py products"),
    ),
    rung(
        "cupy_algorithms",
        CUPY,
        "Reductions, `cumsum` and sorts by its prebuilt CUB and Thrust, against NumPy",
        &["DeviceReduce", "DeviceScanKernel", "DeviceRadixSort", "DeviceMergeSort"],
        |it| scripts::run(it, "cuda", "cupy_arrays.py reductions sorts"),
    ),
    rung(
        "warp",
        WARP,
        "With `warp.config.lineinfo = True`: 1,024 particles, an atomic sum and a scan, against its CPU back end and NumPy",
        WARP_KERNELS,
        |it| scripts::run(it, "warp", "warp_particles.py lineinfo"),
    )
    .heavy(),
    rung("warp_by_default", WARP, "The same without that setting", WARP_KERNELS, |it| {
        scripts::run(it, "warp", "warp_particles.py")
    })
    .fails("the image has no PTX", "its built-in NVRTC makes machine code for a driver before 13.4")
    .heavy(),
    rung(
        "xgboost",
        "XGBoost 3.2.0",
        "Five trees of depth 3, against training on the CPU",
        &["HistKernel", "EvaluateSplitsKernel"],
        |it| scripts::run(it, "xgboost", "xgboost_trees.py"),
    )
    .heavy(),
    rung(
        "llama_f16",
        LLAMA,
        "A random model with f16 weights, against the CPU build: in batches with and without flash attention, and token by token",
        &["Cijk_", "flash_attn", "soft_max", "mul_mat_vec_f"],
        |it| llama::divergence(it, "f16"),
    )
    .heavy(),
    rung("llama_q4", LLAMA, "The same with Q4_K_M weights", &["mul_mat_q", "mul_mat_vec_q"], |it| {
        llama::divergence(it, "Q4_K_M")
    })
    .heavy(),
    rung(
        "llama_smollm2",
        LLAMA,
        "Eight tokens from SmolLM2-135M-Instruct in f16, against the CPU build",
        &["mul_mat_vec_f", "rope_norm"],
        llama::completion,
    )
    .heavy(),
];
