//! Links the parts of LLVM that the AMDGPU back end needs, statically.
//!
//! `llvm-sys` would link every component, and with them Polly, Z3, libxml2 and libffi. This needs
//! only LLVM's own archives, and run-time libraries that every Debian has. On Windows, LLVM is a DLL
//! that `cargo xtask` provides.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";
const WINDOWS_VARIABLE: &str = "ZLUDA_WINDOWS_LLVM";
/// The execution engine is there only because inkwell frees one with a module.
const COMPONENTS: &[&str] = &["amdgpucodegen", "amdgpuasmparser", "passes", "executionengine"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        println!("cargo::rerun-if-env-changed={WINDOWS_VARIABLE}");
        let folder = env::var(WINDOWS_VARIABLE).map_err(|_| "use `cargo xtask dist --windows`")?;
        println!("cargo::rustc-link-search=native={folder}");
        println!("cargo::rustc-link-lib=dylib=zluda_llvm");
        return Ok(());
    }
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    println!("cargo::rustc-link-search=native={}", llvm_config(&["--libdir"])?.trim());
    let libraries = llvm_config(&[&["--link-static", "--libs"], COMPONENTS].concat())?;
    for name in libraries.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")) {
        // Not bundled: copying the archives into our own library would only cost time and disk.
        println!("cargo::rustc-link-lib=static:-bundle={name}");
    }
    // By their run-time names, which need no development package.
    for name in ["libz.so.1", "libzstd.so.1", "libstdc++.so.6"] {
        println!("cargo::rustc-link-lib=dylib:+verbatim={name}");
    }
    Ok(())
}

fn llvm_config(arguments: &[&str]) -> Result<String, Box<dyn Error>> {
    let program = PathBuf::from(env::var(PREFIX_VARIABLE)?).join("bin/llvm-config");
    let output = Command::new(&program).args(arguments).output().map_err(|error| {
        format!("cannot run {}: {error}; `cargo xtask dist` installs LLVM", program.display())
    })?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned().into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
