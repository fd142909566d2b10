//! Windows programs with our DLLs, under Wine.

mod bridge;
mod exports;
mod hip_sdk;
mod libraries;
