//! Every rung. The versions are those that `xtask/src/setup/apps.rs` installs.

use anyhow::Result;

use super::verdict::Files;
use super::{KnownFailure, Program, Rung, Trial, ffmpeg, hashcat, llama, scripts, suite};

const fn program(name: &'static str, component: &'static str, path: &'static str) -> Program {
    Program { name, files: Files(component, path) }
}

const FFMPEG: Program = program("ffmpeg 5.1", "ffmpeg", "usr/bin/ffmpeg");
const CUPY: Program = program("CuPy 14.3.0", "python-cuda", "*/cupy");
const WARP: Program = program("NVIDIA Warp 1.20.1", "python-warp", "*/warp");
const LLAMA: Program = program("llama.cpp 7880", "llama.cpp", "cuda/bin/llama-completion");
const PYTORCH_2_3: Program =
    program("PyTorch 2.3.1, cuDNN 8", "pytorch-2.3", "lib/libtorch_cuda.so");
const PYTORCH_2_5: Program =
    program("PyTorch 2.5.1, cuDNN 9", "pytorch-2.5", "lib/libtorch_cuda.so");
const NUMBA_CHECK: &str =
    "A tiled product, an atomic histogram, `exp` and `sin`, and a reduction, against NumPy";
const NUMBA_KERNELS: &[&str] = &["product", "histogram", "damped", "reduce"];
const WARP_KERNELS: &[&str] = &["step_", "energy_", "DeviceScanKernel"];

/// A quick rung that works.
const fn rung(
    name: &'static str,
    program: Program,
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

    const fn fails(
        self,
        symptom: &'static str,
        reason: &'static str,
        foreseen: Option<&'static str>,
    ) -> Self {
        Rung { failure: Some(KnownFailure { symptom, reason, foreseen }), ..self }
    }
}

type Run = fn(&Trial) -> Result<String>;

const fn convolutional(name: &'static str, program: Program, run: Run) -> Rung {
    let check = "Trains a small convolutional network, in f32 and under autocast, against the CPU";
    rung(
        name,
        program,
        check,
        &["zluda_product_f16", "zluda_product_f32", "zluda_batch_norm_gradient"],
        run,
    )
    .heavy()
}

const fn transformer(name: &'static str, program: Program, run: Run) -> Rung {
    let check = "The same for a small transformer, with its flash and memory-efficient attention";
    rung(name, program, check, &["zluda_product_f16", "flash_bwd", "fmha_cutlassB"], run).heavy()
}

const fn pretrained(name: &'static str, program: Program, run: Run) -> Rung {
    rung(
        name,
        program,
        "Pretrained ResNet-18, against the CPU",
        &["zluda_product_f32", "zluda_batch_norm_infer"],
        run,
    )
    .heavy()
}

const fn solvers(name: &'static str, program: Program, run: Run) -> Rung {
    let check =
        "Batched inverses by cuBLAS, and a Cholesky factor by NVIDIA's cuSOLVER, against the CPU";
    rung(name, program, check, &["zluda_factorise"], run).heavy()
}

const fn fourier(name: &'static str, program: Program, symptom: &'static str, run: Run) -> Rung {
    rung(name, program, "`torch.fft`", &[], run).heavy().fails(
        symptom,
        "it needs cuFFT, and ZLUDA's message says so",
        Some("cufft"),
    )
}

/// Every rung, in the order of the compatibility page.
pub const LADDER: &[Rung] = &[
    rung(
        "cuda_python",
        program("cuda-python 12.9.11", "python-cuda", "*/cuda"),
        "SAXPY and a sum in shared memory, from NVRTC and nvJitLink 12.9, against NumPy",
        &["saxpy", "total"],
        |it| scripts::run(it, "cuda", "cuda_python.py"),
    ),
    rung("numba", program("Numba 0.68.1", "python-cuda", "*/numba"), NUMBA_CHECK, NUMBA_KERNELS, scripts::built_in_numba),
    rung("numba_cuda", program("numba-cuda 0.30.4", "python-numba-cuda", "*/numba_cuda"), NUMBA_CHECK, NUMBA_KERNELS, |it| {
        scripts::run(it, "numba-cuda", "numba_kernels.py numba-cuda")
    })
    .heavy(),
    rung("numba_suite", program("numba-cuda 0.30.4", "python-numba-suite", "*/numba_cuda"), "[Its own tests](#an-outside-test-suite) of the driver", &["sequential_rows"], suite::run).heavy(),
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
        program("hashcat 6.2.6", "hashcat", "usr/bin/hashcat"),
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
    .fails("the image has no PTX", "its built-in NVRTC makes machine code for a driver before 13.4", Some("no PTX"))
    .heavy(),
    rung(
        "xgboost",
        program("XGBoost 3.2.0", "python-xgboost", "*/xgboost"),
        "Five trees of depth 3, against training on the CPU",
        &["HistKernel", "EvaluateSplitsKernel"],
        |it| scripts::run(it, "xgboost", "trees.py xgboost"),
    )
    .heavy(),
    rung(
        "lightgbm",
        program("LightGBM 4.4.0", "lightgbm", "*/lightgbm"),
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
    .fails("the GPU wrote", "a race in this build's fused kernel gives wrong text", None)
    .heavy(),
    convolutional("pytorch_2_3_convolutional", PYTORCH_2_3, |it| scripts::pytorch(it, PYTORCH_2_3, "convolutional")),
    transformer("pytorch_2_3_transformer", PYTORCH_2_3, |it| scripts::pytorch(it, PYTORCH_2_3, "transformer")),
    pretrained("pytorch_2_3_pretrained", PYTORCH_2_3, |it| scripts::pytorch(it, PYTORCH_2_3, "pretrained")),
    solvers("pytorch_2_3_solvers", PYTORCH_2_3, |it| scripts::pytorch(it, PYTORCH_2_3, "solvers")),
    fourier("pytorch_2_3_fourier", PYTORCH_2_3, "libcufft.so.10.9.0.58 goes on without its kernels", |it| scripts::pytorch(it, PYTORCH_2_3, "fourier")),
    convolutional("pytorch_2_5_convolutional", PYTORCH_2_5, |it| scripts::pytorch(it, PYTORCH_2_5, "convolutional")),
    transformer("pytorch_2_5_transformer", PYTORCH_2_5, |it| scripts::pytorch(it, PYTORCH_2_5, "transformer")),
    pretrained("pytorch_2_5_pretrained", PYTORCH_2_5, |it| scripts::pytorch(it, PYTORCH_2_5, "pretrained")),
    solvers("pytorch_2_5_solvers", PYTORCH_2_5, |it| scripts::pytorch(it, PYTORCH_2_5, "solvers")),
    fourier("pytorch_2_5_fourier", PYTORCH_2_5, "ZLUDA does not replace cuFFT", |it| scripts::pytorch(it, PYTORCH_2_5, "fourier")),
];
