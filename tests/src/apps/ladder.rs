//! Every rung. The versions are those that `xtask/src/setup/apps.rs` installs.

use anyhow::Result;

use super::{KnownFailure, Rung, Trial, ffmpeg, hashcat, llama, scripts, suite};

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
    rung("numba_suite", "numba-cuda 0.30.4", "[Its own tests](#an-outside-test-suite) of the driver", &["sequential_rows"], suite::run).heavy(),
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
    rung("cupy_complex", CUPY, "`@` of complex numbers, against NumPy", &["_CB_"], |it| {
        scripts::run(it, "cuda", "cupy_arrays.py complex_product")
    }),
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
        |it| scripts::run(it, "xgboost", "trees.py xgboost"),
    )
    .heavy(),
    rung(
        "lightgbm",
        "LightGBM 4.4.0",
        "Five trees of eight leaves, against training on the CPU",
        &["ConstructHistogram", "FindBestSplits"],
        scripts::lightgbm,
    )
    .heavy(),
    rung(
        "llama_q4",
        LLAMA,
        "A random model in Q4_K_M, against the CPU build: batches with and without flash attention, then single tokens",
        &["mul_mat_q", "mul_mat_vec_q", "flash_attn", "soft_max"],
        |it| llama::divergence(it, "Q4_K_M"),
    )
    .heavy(),
    rung(
        "llama_f16",
        LLAMA,
        "The same in f16; the single tokens with `GGML_CUDA_DISABLE_FUSION=1`",
        &["_HHS_", "mul_mat_vec_f", "flash_attn", "soft_max"],
        |it| llama::divergence(it, "F16"),
    )
    .heavy(),
    rung(
        "llama_graphs",
        LLAMA,
        "A trace must show its CUDA graphs and its pool of virtual memory",
        &["mul_mat_vec_q"],
        llama::graphs,
    )
    .heavy(),
    rung(
        "llama_smollm2_q8",
        LLAMA,
        "Eight tokens from SmolLM2-135M-Instruct in Q8_0, against the CPU build",
        &["mul_mat_vec_q", "rope_norm"],
        |it| llama::completion(it, "Q8_0", true),
    )
    .heavy(),
    rung(
        "llama_smollm2_f16",
        LLAMA,
        "The same in f16, with `GGML_CUDA_DISABLE_FUSION=1`",
        &["mul_mat_vec_f", "rope_norm"],
        |it| llama::completion(it, "F16", false),
    )
    .heavy(),
    rung("llama_fused_f16", LLAMA, "The same without that setting", &["mul_mat_vec_f"], |it| {
        llama::completion(it, "F16", true)
    })
    .fails("the GPU wrote", "a race in this build's fused kernel gives wrong text")
    .heavy(),
];
