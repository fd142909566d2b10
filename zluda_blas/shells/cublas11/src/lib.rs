//! `libcublas.so.11`.

zluda_blas::shell!(cublas11_functions, v11);
