//! What build scripts and `xtask` share with the product. It has no dependencies, so that using it
//! costs a build script nothing.

pub mod tools;

use std::path::PathBuf;
use std::{env, fs};

/// Links the `cdylib` being built as a stand-in for the system library `soname`.
///
/// Programs linked against the real library ask for its `version_node`, and the loader warns on
/// stderr if the file does not define it. The library binds to its own symbols, so that a tracer of
/// the same name is never re-entered, and it is never unloaded, as its threads and exit handlers
/// outlive a `dlclose`.
///
/// # Panics
/// Outside a build script.
pub fn link_as(soname: &str, version_node: Option<&str>) {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname},-Bsymbolic,-z,nodelete");
    if let Some(node) = version_node {
        let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR for build scripts");
        let script = PathBuf::from(out).join("version.map");
        fs::write(&script, format!("{node} {{ }};\n")).expect("OUT_DIR is writable");
        // `-Xlinker`, because `-Wl` would split a path at its commas.
        println!("cargo::rustc-cdylib-link-arg=-Xlinker");
        println!("cargo::rustc-cdylib-link-arg=--version-script={}", script.display());
    }
}
