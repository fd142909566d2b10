//! What the pages of cuBLAS, cuBLASLt and cuDNN say that no test can.

use std::collections::BTreeMap;

use super::Page;

fn as_exported<'a>(exports: &[&'a str]) -> BTreeMap<&'a str, &'a str> {
    exports.iter().map(|&name| (name, name)).collect()
}

pub const CUBLAS: Page = Page {
    file: "docs/cublas-support.md",
    title: "cuBLAS support",
    library: "libcublas.so.13",
    introduction: "counted as\n\
        cuBLAS 13 exports them. Each has succeeded in a program of `tests/programs/blas` that checks what its calls do.\n\
        [libraries.md](libraries.md) says where they differ from NVIDIA's.",
    status: "CUBLAS_STATUS_NOT_SUPPORTED",
    names: as_exported,
    reasons: &[
        ("cublasXt", "cuBLASXt, for several GPUs, is not written."),
        ("cublas", "Not written yet. Most are the legacy API, which has no handle."),
    ],
};

pub const CUBLAS_LT: Page = Page {
    file: "docs/cublaslt-support.md",
    title: "cuBLASLt support",
    library: "libcublasLt.so.13",
    introduction: "counted as\n\
        cuBLASLt 13's header declares them. Each has succeeded in a program of `tests/programs/blas` whose answers are held to NVIDIA's.\n\
        [libraries.md](libraries.md#cublaslt) says which products they take.",
    reasons: &[
        ("cublasLtEmulation", "We emulate no type with a narrower one."),
        ("cublasLtLogger", "`ZLUDA_LOG` and the tracer take the logger's place."),
        ("cublasLtDisableCpu", "NVIDIA's cuBLASLt 13.1 does not export it either."),
    ],
    ..CUBLAS
};

pub const CUDNN: Page = Page {
    file: "docs/cudnn-support.md",
    title: "cuDNN support",
    library: "libcudnn.so.9",
    introduction: "counted as\n\
        cuDNN 9 exports them. Each has succeeded in a program of `tests/programs/dnn` whose answers are held to NVIDIA's or the CPU's.\n\
        cuDNN 8 has the same ones, as far as it declares them. [cudnn.md](cudnn.md) says what they take.",
    status: "CUDNN_STATUS_NOT_SUPPORTED",
    names: as_exported,
    reasons: &[
        (
            "cudnnRNN cudnnBuildRNN cudnnCreateRNN cudnnDestroyRNN cudnnGetRNN cudnnSetRNN",
            "Recurrent networks are not written.",
        ),
        (
            "cudnnMultiHead cudnnGetMultiHead cudnnCreateAttn cudnnDestroyAttn cudnnGetAttn cudnnSetAttn \
             cudnnCreateSeq cudnnDestroySeq cudnnGetSeq cudnnSetSeq",
            "Attention is not written.",
        ),
        (
            "cudnnCTC cudnnCreateCTC cudnnDestroyCTC cudnnGetCTC cudnnSetCTC cudnnDivisive",
            "The CTC loss and divisive normalisation are not written.",
        ),
        (
            "cudnnFused cudnnCreateFused cudnnDestroyFused cudnnGetFused cudnnSetFused cudnnMakeFused",
            "The graph API has taken the place of these fused operations.",
        ),
        (
            "cudnnReorder cudnnGetFolded",
            "They prepare layouts for NVIDIA's tensor cores, which we do not take.",
        ),
        (
            "cudnnGetCallback cudnnSetCallback",
            "`ZLUDA_LOG` and the tracer take the callback's place.",
        ),
        ("cudnnBackend", "Not written. Capturing `cudnnBackendExecute` makes a CUDA graph."),
    ],
};
