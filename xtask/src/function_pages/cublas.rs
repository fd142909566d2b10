//! What `docs/cublas-support.md` says that no test can.

use super::Page;

pub const PAGE: Page = Page {
    file: "docs/cublas-support.md",
    title: "cuBLAS support",
    library: "libcublas.so.13",
    introduction: "counted as\n\
        cuBLAS 13 exports them. Each has succeeded in a program of `tests/programs/blas` that checks what its calls do.\n\
        [libraries.md](libraries.md) says where they differ from NVIDIA's.",
    status: "CUBLAS_STATUS_NOT_SUPPORTED",
    names: |exports| exports.iter().map(|&name| (name, name)).collect(),
    reasons: &[
        ("cublasXt", "cuBLASXt, for several GPUs, is not written."),
        ("cublas", "Not written yet. Most are the legacy API, which has no handle."),
    ],
};
