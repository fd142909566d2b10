//! The library that `zluda run` puts into a program and its children, so that they get our CUDA
//! libraries wherever they look for NVIDIA's. It also has NVIDIA's run-time compilers keep their PTX.
//! The two systems' loaders have nothing in common.

mod compilers;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
