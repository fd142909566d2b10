//! `libcublas.so.13`.

zluda_blas::shell!(cublas13_functions, v13);
