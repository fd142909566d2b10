//! The GPUs that can be simulated, as data. Adding one of a known generation is adding a row.

/// A family of GPUs that share instruction encodings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Generation {
    /// gfx10.3.
    Rdna2,
    /// gfx11.
    Rdna3,
    /// gfx12.
    Rdna4,
}

/// What a kernel can observe of a GPU.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gpu {
    /// LLVM's name for it, such as `gfx1101`.
    pub name: &'static str,
    /// Its instruction set.
    pub generation: Generation,
    /// Compute units. Two make a workgroup processor.
    pub compute_units: u32,
    /// SIMDs in a compute unit.
    pub simds_per_compute_unit: u32,
    /// The most waves that a SIMD holds.
    pub waves_per_simd: u32,
    /// A SIMD's register file, in registers of 32 lanes.
    pub vgprs_per_simd: u32,
    /// The register file is handed out in blocks of this many registers of 32 lanes.
    pub vgpr_block: u32,
    /// The most LDS that one workgroup can have, in bytes.
    pub lds_bytes: u32,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: u32,
    /// The most scratch that one wave can have, in bytes.
    pub max_scratch_bytes_per_wave: u32,
}

const GFX1101: Gpu = Gpu {
    name: "gfx1101",
    generation: Generation::Rdna3,
    compute_units: 60,
    simds_per_compute_unit: 2,
    waves_per_simd: 16,
    vgprs_per_simd: 1536,
    vgpr_block: 24,
    lds_bytes: 64 << 10,
    max_workgroup_size: 1024,
    max_scratch_bytes_per_wave: 256 * ((1 << 15) - 1),
};

const GFX1030: Gpu = Gpu {
    name: "gfx1030",
    generation: Generation::Rdna2,
    compute_units: 72,
    vgprs_per_simd: 1024,
    vgpr_block: 16,
    max_scratch_bytes_per_wave: 1024 * ((1 << 13) - 1),
    ..GFX1101
};

static GPUS: [Gpu; 4] = [
    GFX1030,
    Gpu { name: "gfx1036", compute_units: 2, ..GFX1030 },
    GFX1101,
    Gpu {
        name: "gfx1201",
        generation: Generation::Rdna4,
        compute_units: 64,
        max_scratch_bytes_per_wave: 256 * ((1 << 18) - 1),
        ..GFX1101
    },
];

impl Gpu {
    /// Every GPU that can be simulated.
    pub fn all() -> &'static [Gpu] {
        &GPUS
    }

    /// The GPU that LLVM calls `name`.
    pub fn named(name: &str) -> Option<&'static Gpu> {
        GPUS.iter().find(|gpu| gpu.name == name)
    }
}
