//! `libcublas.so.12`.

zluda_blas::shell!(cublas12_functions, v12);
