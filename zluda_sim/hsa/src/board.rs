//! The graphics cards that can be simulated, as data.
//!
//! The instruction-set core describes what a kernel can observe of a GPU. A row here adds what the
//! host can ask about the card around it. Every GPU of the core needs one.

use zluda_sim_isa::Gpu;

/// The variable that names the GPUs to simulate, separated by commas.
const CHOICE: &str = "ZLUDA_SIM_GPU";

/// What the host can ask about a card.
#[derive(Debug)]
pub struct Board {
    /// LLVM's name for its GPU.
    pub name: &'static str,
    /// The name that programs show to their users.
    pub product: &'static str,
    /// The `EF_AMDGPU_MACH` values of the code objects that it runs: its own and its family's.
    pub machines: [u8; 2],
    pub pci_device: u32,
    pub memory_bytes: usize,
    pub memory_bus_bits: u32,
    pub memory_megahertz: u32,
    pub core_megahertz: u32,
    /// The data caches, from the first level outwards.
    pub cache_bytes: [u32; 4],
    pub cache_line_bytes: u32,
    pub shader_engines: u32,
    pub copy_engines: u32,
    /// The wave size that the compiler chooses unless it is told otherwise.
    pub wave_size: u32,
    /// Whether it is part of a CPU.
    pub is_integrated: bool,
}

const GFX1101: Board = Board {
    name: "gfx1101",
    product: "Simulated Radeon RX 7800 XT",
    machines: [0x46, 0x54],
    pci_device: 0x747e,
    memory_bytes: 16 << 30,
    memory_bus_bits: 256,
    memory_megahertz: 1218,
    core_megahertz: 2124,
    cache_bytes: [32 << 10, 4 << 20, 64 << 20, 0],
    cache_line_bytes: 128,
    shader_engines: 3,
    copy_engines: 2,
    wave_size: 32,
    is_integrated: false,
};

/// The first row is the default.
static BOARDS: [Board; 4] = [
    GFX1101,
    Board {
        name: "gfx1030",
        product: "Simulated Radeon RX 6800 XT",
        machines: [0x36, 0x53],
        pci_device: 0x73bf,
        memory_megahertz: 1000,
        core_megahertz: 2250,
        cache_bytes: [16 << 10, 4 << 20, 128 << 20, 0],
        shader_engines: 4,
        ..GFX1101
    },
    Board {
        name: "gfx1201",
        product: "Simulated Radeon RX 9070 XT",
        machines: [0x4e, 0x59],
        pci_device: 0x7550,
        memory_megahertz: 1258,
        core_megahertz: 2400,
        cache_bytes: [32 << 10, 8 << 20, 64 << 20, 0],
        shader_engines: 4,
        ..GFX1101
    },
    Board {
        name: "gfx1036",
        product: "Simulated Radeon Graphics",
        machines: [0x45, 0x53],
        pci_device: 0x164e,
        memory_bytes: 2 << 30,
        memory_bus_bits: 128,
        memory_megahertz: 2400,
        core_megahertz: 2200,
        cache_bytes: [16 << 10, 256 << 10, 0, 0],
        shader_engines: 1,
        copy_engines: 1,
        is_integrated: true,
        ..GFX1101
    },
];

/// A name that is not in the table.
#[derive(Debug, thiserror::Error)]
#[error("{CHOICE} names the GPU `{0}`, which cannot be simulated; choose from {names}",
    names = BOARDS.iter().map(|board| board.name).collect::<Vec<_>>().join(", "))]
pub struct UnknownGpu(String);

/// The cards that the environment asks for.
pub fn chosen() -> Result<Vec<(&'static Board, &'static Gpu)>, UnknownGpu> {
    parse(&std::env::var_os(CHOICE).unwrap_or_default().to_string_lossy())
}

fn parse(list: &str) -> Result<Vec<(&'static Board, &'static Gpu)>, UnknownGpu> {
    let list = if list.is_empty() { BOARDS[0].name } else { list };
    let find = |name: &str| {
        let board = BOARDS.iter().find(|board| board.name == name);
        board.zip(Gpu::named(name)).ok_or_else(|| UnknownGpu(name.to_owned()))
    };
    list.split(',').map(str::trim).map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gpu_of_the_core_has_a_board() {
        for gpu in Gpu::all() {
            assert_eq!(parse(gpu.name).unwrap()[0].0.name, gpu.name);
        }
    }

    #[test]
    fn one_unknown_name_refuses_the_list() {
        let message = parse("gfx1101, gfx900").unwrap_err().to_string();
        assert!(message.contains("`gfx900`") && message.contains("from gfx1101"), "{message}");
    }
}
