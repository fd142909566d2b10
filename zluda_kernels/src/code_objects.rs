//! Which code a GPU runs.
//!
//! Kernels are built for LLVM's generic targets, whose code is right for every GPU of a family. ROCm
//! loads such code objects only from 6.4 on, so we give it a copy whose header names the very GPU.

/// Each family's GPUs, in the order of a [`Program`](crate::launch::Program), with their numbers in ELF.
const FAMILIES: [&[(&str, u8)]; 4] = [
    &[("gfx1010", 0x33), ("gfx1011", 0x34), ("gfx1012", 0x35), ("gfx1013", 0x42)],
    &[
        ("gfx1030", 0x36),
        ("gfx1031", 0x37),
        ("gfx1032", 0x38),
        ("gfx1033", 0x39),
        ("gfx1034", 0x3e),
        ("gfx1035", 0x3d),
        ("gfx1036", 0x45),
    ],
    &[
        ("gfx1100", 0x41),
        ("gfx1101", 0x46),
        ("gfx1102", 0x47),
        ("gfx1103", 0x44),
        ("gfx1150", 0x43),
        ("gfx1151", 0x4a),
        ("gfx1152", 0x55),
        ("gfx1153", 0x58),
    ],
    &[("gfx1200", 0x48), ("gfx1201", 0x4e)],
];

const ABI_VERSION: usize = 8;
const FLAGS: usize = 48;
/// Code object version 5, which is version 6 without generic targets.
const VERSION_5: u8 = 3;

#[derive(Clone, Copy)]
pub struct Gpu {
    family: usize,
    number: u8,
}

impl Gpu {
    pub fn named(gfx: &str) -> Option<Gpu> {
        FAMILIES.iter().enumerate().find_map(|(family, gpus)| {
            gpus.iter().find(|it| it.0 == gfx).map(|&(_, number)| Gpu { family, number })
        })
    }

    /// HIP reads the ELF headers in place, so they must be aligned, as an allocation is.
    pub fn code(self, by_family: &[&[u8]; 4]) -> Vec<u8> {
        let mut code = by_family[self.family].to_vec();
        (code[ABI_VERSION], code[FLAGS], code[FLAGS + 3]) = (VERSION_5, self.number, 0);
        code
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn each_gpu_gets_the_header_that_clang_writes_for_it() {
        let folder = tempfile::tempdir().unwrap();
        let object = folder.path().join("empty.o");
        for (gfx, _) in FAMILIES.concat() {
            let mut clang = Command::new(concat!(env!("LLVM_SYS_221_PREFIX"), "/bin/clang"));
            clang.args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-mcode-object-version=5"]);
            clang.arg(format!("-mcpu={gfx}")).args(["-c", "-xc", "/dev/null", "-o"]).arg(&object);
            assert!(clang.status().unwrap().success());
            let theirs = std::fs::read(&object).unwrap();
            let ours = Gpu::named(gfx).unwrap().code(&crate::launch::program!("dropout").0);
            for field in [0..16, FLAGS..FLAGS + 4] {
                assert_eq!(ours[field.clone()], theirs[field], "{gfx}");
            }
        }
        assert!(Gpu::named("gfx90a").is_none());
    }
}
