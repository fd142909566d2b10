//! What agents and their instruction sets say about themselves. An instruction set has the handle
//! of its GPU.

use super::system::VERSION;
use super::{Answer, UserData, Visitor, agent_of, handle_of, visit};
use crate::error::{Error, Result};
use crate::host;
use crate::queue::{MAX_QUEUES, RING_SIZES};
use crate::runtime::Runtime;
use crate::topology::{Agent, Gpu};
use hsa_abi::*;

pub unsafe fn hsa_iterate_agents(callback: Visitor<hsa_agent_t>, data: UserData) -> Result<()> {
    // SAFETY: passed on from the program.
    unsafe { visit(Runtime::get()?.agents().map(handle_of), callback, data) }
}

pub fn hsa_agent_get_info(
    agent: hsa_agent_t,
    attribute: hsa_agent_info_t,
    answer: Answer,
) -> Result<()> {
    use hsa_agent_info_t as Info;
    let agent = agent_of(agent)?;
    match (attribute, agent) {
        (Info::HSA_AGENT_INFO_NODE, _) => answer.give(agent.node()),
        (Info::HSA_AGENT_INFO_VERSION_MAJOR, _) => answer.give(VERSION[0]),
        (Info::HSA_AGENT_INFO_VERSION_MINOR, _) => answer.give(VERSION[1]),
        (Info::HSA_AGENT_INFO_EXTENSIONS, _) => answer.give([0u8; 128]),
        (Info::HSA_AGENT_INFO_MACHINE_MODEL, _) => {
            answer.give(hsa_machine_model_t::HSA_MACHINE_MODEL_LARGE)
        }
        (_, Agent::Cpu) => cpu_info(attribute, answer),
        (_, Agent::Gpu(gpu)) => gpu_info(gpu, attribute, answer),
    }
}

fn cpu_info(attribute: hsa_agent_info_t, answer: Answer) -> Result<()> {
    use hsa_agent_info_t as Info;
    match attribute {
        Info::HSA_AGENT_INFO_DEVICE => answer.give(hsa_device_type_t::HSA_DEVICE_TYPE_CPU),
        Info::HSA_AGENT_INFO_NAME | Info::HSA_AGENT_INFO_VENDOR_NAME => {
            answer.give_text::<64>("CPU")
        }
        Info::HSA_AGENT_INFO_PROFILE => answer.give(hsa_profile_t::HSA_PROFILE_FULL),
        Info::HSA_AGENT_INFO_FEATURE => answer.give(0u32),
        Info(other) => Err(Error::UnknownAttribute(other)),
    }
}

fn gpu_info(gpu: &'static Gpu, attribute: hsa_agent_info_t, answer: Answer) -> Result<()> {
    use hsa_agent_info_t as Info;
    let (board, chip) = (gpu.board, gpu.device.gpu());
    match attribute {
        Info::HSA_AGENT_INFO_DEVICE => answer.give(hsa_device_type_t::HSA_DEVICE_TYPE_GPU),
        Info::HSA_AGENT_INFO_NAME => answer.give_text::<64>(board.name),
        Info::HSA_AGENT_INFO_VENDOR_NAME => answer.give_text::<64>("AMD"),
        Info::HSA_AGENT_INFO_PROFILE => answer.give(hsa_profile_t::HSA_PROFILE_BASE),
        Info::HSA_AGENT_INFO_FEATURE => {
            answer.give(hsa_agent_feature_t::HSA_AGENT_FEATURE_KERNEL_DISPATCH)
        }
        Info::HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE => {
            answer.give(hsa_default_float_rounding_mode_t::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR)
        }
        Info::HSA_AGENT_INFO_FAST_F16_OPERATION => answer.give(true),
        Info::HSA_AGENT_INFO_WAVEFRONT_SIZE => answer.give(board.wave_size),
        Info::HSA_AGENT_INFO_WORKGROUP_MAX_DIM => answer.give([chip.max_workgroup_size as u16; 3]),
        Info::HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => answer.give(chip.max_workgroup_size),
        Info::HSA_AGENT_INFO_GRID_MAX_DIM => answer.give([u32::MAX; 3]),
        Info::HSA_AGENT_INFO_GRID_MAX_SIZE => answer.give(u32::MAX),
        Info::HSA_AGENT_INFO_QUEUES_MAX => answer.give(MAX_QUEUES),
        Info::HSA_AGENT_INFO_QUEUE_MIN_SIZE => answer.give(*RING_SIZES.start()),
        Info::HSA_AGENT_INFO_QUEUE_MAX_SIZE => answer.give(*RING_SIZES.end()),
        Info::HSA_AGENT_INFO_QUEUE_TYPE => answer.give(hsa_queue_type_t::HSA_QUEUE_TYPE_MULTI),
        Info::HSA_AGENT_INFO_CACHE_SIZE => answer.give(board.cache_bytes),
        Info::HSA_AGENT_INFO_ISA => answer.give(Agent::Gpu(gpu).handle()),
        Info(other) => amd_info(gpu, hsa_amd_agent_info_t(other), answer),
    }
}

fn amd_info(gpu: &'static Gpu, attribute: hsa_amd_agent_info_t, answer: Answer) -> Result<()> {
    use hsa_amd_agent_info_t as Info;
    let (board, chip, node) = (gpu.board, gpu.device.gpu(), Agent::Gpu(gpu).node());
    let waves_per_compute_unit = chip.simds_per_compute_unit * chip.waves_per_simd;
    match attribute {
        Info::HSA_AMD_AGENT_INFO_PRODUCT_NAME => answer.give_text::<64>(board.product),
        Info::HSA_AMD_AGENT_INFO_UUID => {
            answer.give_text::<21>(&format!("GPU-5130{:04x}{node:08x}", board.pci_device))
        }
        Info::HSA_AMD_AGENT_INFO_CHIP_ID => answer.give(board.pci_device),
        Info::HSA_AMD_AGENT_INFO_DRIVER_NODE_ID | Info::HSA_AMD_AGENT_INFO_DRIVER_UID => {
            answer.give(node)
        }
        // Each card is alone on a PCI bus.
        Info::HSA_AMD_AGENT_INFO_BDFID => answer.give(node << 8),
        Info::HSA_AMD_AGENT_INFO_DOMAIN
        | Info::HSA_AMD_AGENT_INFO_ASIC_REVISION
        | Info::HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG => answer.give(0u32),
        Info::HSA_AMD_AGENT_INFO_NEAREST_CPU => answer.give(handle_of(Agent::Cpu)),
        Info::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT
        | Info::HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT => {
            answer.give(chip.compute_units)
        }
        Info::HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU => answer.give(chip.simds_per_compute_unit),
        Info::HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU => answer.give(waves_per_compute_unit),
        Info::HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES => answer.give(board.shader_engines),
        Info::HSA_AMD_AGENT_INFO_NUM_XCC => answer.give(1u32),
        Info::HSA_AMD_AGENT_INFO_NUM_SDMA_ENG => answer.give(board.copy_engines),
        Info::HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES => answer.give(true),
        Info::HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY => answer.give(board.core_megahertz),
        Info::HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY => answer.give(host::WALL_CLOCK_HERTZ),
        Info::HSA_AMD_AGENT_INFO_CACHELINE_SIZE => answer.give(board.cache_line_bytes),
        Info::HSA_AMD_AGENT_INFO_MEMORY_WIDTH => answer.give(board.memory_bus_bits),
        Info::HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY => answer.give(board.memory_megahertz),
        Info::HSA_AMD_AGENT_INFO_MEMORY_AVAIL => answer.give(gpu.free_bytes() as u64),
        // AGENT_IS_APU is 1, which HIP takes as the number of a bit.
        Info::HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES => {
            answer.give(u64::from(board.is_integrated) << 1)
        }
        Info::HSA_AMD_AGENT_INFO_AQL_EXTENSIONS => answer.give([0u8; 8]),
        Info::HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => answer.give(false),
        Info::HSA_AMD_AGENT_INFO_HDP_FLUSH => {
            answer.give(gpu.flush_registers.each_ref().map(|register| register.as_ptr()))
        }
        // The core gives each wave its scratch as it starts, so no limit below the most applies.
        Info::HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX
        | Info::HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT => {
            let waves = u64::from(chip.compute_units * waves_per_compute_unit);
            answer.give(waves * u64::from(chip.max_scratch_bytes_per_wave))
        }
        Info(other) => Err(Error::UnknownAttribute(other)),
    }
}

pub unsafe fn hsa_agent_iterate_isas(
    agent: hsa_agent_t,
    callback: Visitor<hsa_isa_t>,
    data: UserData,
) -> Result<()> {
    let isa = agent_of(agent)?.gpu().map(|_| hsa_isa_t { handle: agent.handle });
    // SAFETY: passed on from the program.
    unsafe { visit(isa, callback, data) }
}

pub fn hsa_isa_get_info_alt(
    isa: hsa_isa_t,
    attribute: hsa_isa_info_t,
    answer: Answer,
) -> Result<()> {
    use hsa_isa_info_t as Info;
    let gpu =
        Runtime::get()?.agent(isa.handle).ok().and_then(Agent::gpu).ok_or(Error::InvalidIsa)?;
    // AMD's runtime counts and writes the final NUL.
    let name = format!("amdgcn-amd-amdhsa--{}\0", gpu.board.name);
    match attribute {
        Info::HSA_ISA_INFO_NAME_LENGTH => answer.give(name.len() as u32),
        Info::HSA_ISA_INFO_NAME => answer.give_slice(name.as_bytes()),
        Info(other) => Err(Error::UnknownAttribute(other)),
    }
}
