//! Windows programs with our DLLs, under Wine.

mod bridge;
