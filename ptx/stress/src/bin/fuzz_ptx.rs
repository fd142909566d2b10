//! What `cargo xtask fuzz ptx` runs.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ptx_stress::targets::ptx(bytes));
