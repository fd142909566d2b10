//! Windows programs with our DLLs, under Wine.

mod bridge;
mod command;
mod compilers;
mod copied;
mod exports;
mod hip_sdk;
mod launcher;
mod libraries;
mod tracing;
mod xgboost;
