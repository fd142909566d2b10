//! `libcublasLt.so.11`.

zluda_blas::shell!(cublaslt11_functions, v11);
