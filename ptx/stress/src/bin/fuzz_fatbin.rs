//! What `cargo xtask fuzz fatbin` runs.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ptx_stress::targets::fatbin(bytes));
