//! The GPUs that we compile for, and their limits.

use ptx_ir::{Diagnostic, DiagnosticKind};

/// The lanes in a wave. A warp is one wave.
pub(crate) const WAVE_SIZE: u32 = 32;
/// The most threads that a block can have.
pub(crate) const MAX_BLOCK_THREADS: u64 = 1024;

/// The families of instruction sets that need different code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Rdna1,
    Rdna2,
    Rdna3,
    Rdna4,
}

#[rustfmt::skip]
const MODELS: &[(Generation, &[&str])] = &[
    (Generation::Rdna1, &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    (Generation::Rdna2, &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    (Generation::Rdna3, &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    (Generation::Rdna4, &["gfx1200", "gfx1201"]),
];

pub(crate) struct Gpu {
    pub name: &'static str,
    pub generation: Generation,
    pub has_wmma: bool,
}

impl Gpu {
    pub fn named(target: &str) -> Result<Self, Diagnostic> {
        let wanted = target.split(':').next().unwrap_or_default();
        let found = MODELS.iter().find_map(|&(generation, names)| {
            let has_wmma = generation >= Generation::Rdna3;
            let name = names.iter().find(|name| **name == wanted)?;
            Some(Self { name, generation, has_wmma })
        });
        found.ok_or_else(|| {
            let message = format!(
                "cannot compile for `{}`; the GPUs with waves of {WAVE_SIZE} are {}",
                wanted.escape_debug(),
                MODELS.iter().map(|(_, names)| names.join(", ")).collect::<Vec<_>>().join(", ")
            );
            Diagnostic::new(DiagnosticKind::Unsupported, message)
        })
    }
}
