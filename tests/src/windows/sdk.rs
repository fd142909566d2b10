//! A HIP SDK, laid out as AMD's installer does, whose DLLs are the bridge to the simulator.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use zluda_build::tools::SIM_ROCM;

use super::Folder;
use crate::places::{tool, workspace};

/// The bytes of `amdhip64_7.dll`, `amdhip64_6.dll` or `rocblas.dll`, for the HIP release `major`.
/// Both releases call the same Linux libraries.
pub fn bridge(name: &str, major: u32) -> Vec<u8> {
    let built = workspace().join("target/windows-bridge").join(name.replace("64_6", "64_7"));
    let mut bytes = fs::read(&built)
        .unwrap_or_else(|error| panic!("{}: {error}; run `cargo xtask test`", built.display()));
    // The name that HIP gives itself, and that rocBLAS imports.
    let (old, new) = (b"amdhip64_7.dll", format!("amdhip64_{major}.dll"));
    for start in 0..bytes.len() {
        if bytes[start] == old[0] && bytes[start..].starts_with(old) {
            bytes[start..][..old.len()].copy_from_slice(new.as_bytes());
        }
    }
    bytes
}

/// An SDK with HIP and rocBLAS, and like AMD's with no MIOpen.
pub struct Sdk(Folder);

impl Sdk {
    /// The SDK 6 or 7, in a temporary `Program Files`.
    pub fn new(major: u32) -> Self {
        let folder = Folder::named(&format!("Program Files/AMD/ROCm/{major}.2"));
        Self::lay_out(folder.path(), major);
        Sdk(folder)
    }

    /// Writes the SDK's files into `root`.
    pub fn lay_out(root: &Path, major: u32) {
        fs::create_dir_all(root.join("bin/rocblas")).expect("the folder can be made");
        let kernels = tool(SIM_ROCM).join("lib/rocblas/5/library");
        symlink(kernels, root.join("bin/rocblas/library")).expect("there is no SDK there yet");
        for name in [&format!("amdhip64_{major}.dll"), "rocblas.dll"] {
            fs::write(root.join("bin").join(name), bridge(name, major)).expect("room on the disk");
        }
    }

    /// The folder of its DLLs.
    pub fn bin(&self) -> PathBuf {
        self.0.path().join("bin")
    }

    /// The value of `HIP_PATH`, which the installer ends with a backslash.
    pub fn hip_path(&self) -> String {
        format!("{}\\", super::path(self.0.path()))
    }
}
