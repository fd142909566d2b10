//! Windows programs with our DLLs, under Wine.

mod bridge;
mod copied;
mod exports;
mod hip_sdk;
mod libraries;
mod xgboost;
