//! `libcublasLt.so.12`.

zluda_blas::shell!(cublaslt12_functions, v12);
