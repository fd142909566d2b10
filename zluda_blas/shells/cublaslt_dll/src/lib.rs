//! `cublasLt64_*.dll`, which is the version in its name. Version 12 has the functions of all three.

#![cfg(windows)]

zluda_common::dll!(imports_driver);
zluda_blas::shell!(cublaslt12_functions, by_name);
