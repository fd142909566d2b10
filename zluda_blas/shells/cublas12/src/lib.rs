//! `libcublas.so.12`.

zluda_blas::shell!(cublas12_functions, v12);

// cuSOLVER from CUDA 12.9 does not load without it.
export_rows! { fn cublasSetEnvironmentMode(handle: cublasHandle_t, mode: c_int) -> cublasStatus_t; }
