//! Builds Windows programs and runs them under Wine.

/// Rust's name for Windows with the mingw-w64 tools.
pub const TARGET: &str = "x86_64-pc-windows-gnu";
