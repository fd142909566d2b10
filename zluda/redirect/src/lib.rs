//! The library that `zluda run` puts into a program and its children, so that they get our CUDA
//! libraries wherever they look for NVIDIA's. The two systems' loaders have nothing in common.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
