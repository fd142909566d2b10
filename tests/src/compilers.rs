//! The judge of what NVRTC and nvJitLink make, on Linux and under Wine.

use std::fs;
use std::path::Path;

use crate::{Build, Run, launched, program_source, zluda};

/// What the kernels of `command/tally.cu` give: `weights * 10 + 1` plus its last element, and then
/// `weights * 10 + 1` itself.
pub const TALLY: &str = "92 102 122 142 21 31 51 71 ";

/// Has `compile` turn the first file, with those kernels, into the second. Says whether that cubin
/// has PTX, and asserts that it then runs.
pub fn cubin_has_ptx(compile: impl FnOnce(&Path, &Path)) -> bool {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let [source, cubin, code] = ["source", "cubin", "code"].map(|name| folder.path().join(name));
    let text = fs::read_to_string(program_source("command/tally.cu")).expect("it can be read");
    let kernels = text.split("int main").next().unwrap_or_default().replace("#include", "//");
    fs::write(&source, kernels).expect("it can be written");
    compile(&source, &cubin);
    assert!(fs::read(&cubin).is_ok_and(|it| it.starts_with(b"\x7fELF")), "there is no cubin");

    let ran = zluda().arg("compile").arg(cubin).args(["--arch", "gfx1101", "-o"]).arg(&code).run();
    if ran.stderr.contains("not PTX or a fatbin") {
        return false;
    }
    ran.clean();
    let host = Build::host("command/tally_hip.cpp").rocm().build();
    assert_eq!(launched(host).arg(code).run().clean(), TALLY);
    true
}
