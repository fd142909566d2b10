//! `libcublasLt.so.13`.

zluda_blas::shell!(cublaslt13_functions, v13);
