//! Reads the simulator's record of what ran.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use tempfile::NamedTempFile;

/// One kernel launch that the simulator executed.
#[derive(Clone, Debug, Deserialize)]
pub struct Dispatch {
    /// The kernel's name.
    pub kernel: String,
    /// The instructions executed, summed over waves.
    pub instructions: u64,
    /// The bytes of global memory that it read.
    #[serde(default)]
    pub bytes_read: u64,
    /// Those that it wrote.
    #[serde(default)]
    pub bytes_written: u64,
    /// The instructions that access any memory.
    #[serde(default)]
    pub memory_instructions: u64,
    /// For each lane.
    #[serde(default)]
    pub vector_registers: u32,
    /// Its occupancy.
    #[serde(default)]
    pub waves_per_simd: u32,
    /// For each lane.
    #[serde(default)]
    pub scratch_bytes: u32,
}

impl Dispatch {
    /// Whether this is one of the kernels with which HIP copies and fills memory.
    pub fn is_hips_own(&self) -> bool {
        self.kernel.starts_with("__amd_rocclr_")
    }

    /// Whether this is our kernel for products and convolutions.
    pub fn is_own_product(&self) -> bool {
        self.kernel.starts_with("zluda_product_")
    }

    /// Whether this is one of rocBLAS's products of matrices.
    pub fn is_rocblas_gemm(&self) -> bool {
        self.kernel.starts_with("Cijk_")
    }

    /// Whether this is a rocBLAS product of halves that sums in f32 (`HHS`) with WMMA (`MI16x16x16`).
    pub fn is_wmma_gemm(&self) -> bool {
        self.kernel.contains("_HHS_") && self.kernel.contains("_MI16x16x16")
    }

    /// Whether this is the best kernel for a product of halves on the GPU under test. gfx1030 has
    /// no WMMA, and on gfx1201 only ours uses it.
    pub fn is_best_for_halves(&self) -> bool {
        match &*crate::gpu() {
            "gfx1030" => self.is_rocblas_gemm() && self.kernel.contains("_HHS_"),
            "gfx1201" => self.kernel.starts_with("zluda_product_f16"),
            _ => self.is_wmma_gemm(),
        }
    }
}

/// A temporary file for `zluda run --stats`, or for `ZLUDA_SIM_STATS`.
pub struct Stats(NamedTempFile);

impl Stats {
    /// An empty record.
    #[expect(clippy::new_without_default, reason = "it creates a file")]
    pub fn new() -> Self {
        Stats(NamedTempFile::new().expect("a temporary file"))
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Everything that has run, in order.
    pub fn dispatches(&self) -> Vec<Dispatch> {
        let text = fs::read_to_string(self.path()).expect("the record can be read");
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"));
        text.lines().map(parse).collect()
    }
}
