//! Device attributes. Sizes and counts are the Radeon's own, and a feature is advertised only if it
//! works. The CUDA runtime fails to start unless every attribute has an answer.

use cuda_abi::driver::CUdevice_attribute as Attribute;

use crate::device::{CAPABILITY, Device, WARP_SIZE};
use crate::error::{Result, require};
use crate::texture::limits;

pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The shared memory that a block may use without opting in to more.
pub const DEFAULT_SHARED_BYTES: u32 = 48 * 1024;
/// What `cuMemAllocPitch` rounds a row up to.
pub const PITCH_ALIGNMENT: usize = 512;

pub fn attribute(device: &Device, attribute: Attribute) -> Result<i32> {
    require((1..Attribute::CU_DEVICE_ATTRIBUTE_MAX.0).contains(&attribute.0))?;
    let hip = &device.properties;
    let [domain, bus, slot] = device.pci_address();
    let has_virtual_memory = || crate::hip::has_virtual_memory(device.hip_ordinal);
    Ok(match attribute {
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => CAPABILITY.0,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => CAPABILITY.1,

        // The limits of a launch.
        Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE => WARP_SIZE,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS_PER_BLOCK as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => MAX_BLOCK[0] as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => MAX_BLOCK[1] as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => MAX_BLOCK[2] as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0] as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => MAX_GRID[1] as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => MAX_GRID[2] as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => DEFAULT_SHARED_BYTES as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        | Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => {
            hip.sharedMemPerBlock as i32
        }
        Attribute::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => 64 * 1024,
        // The runtime's occupancy formulas for compute capability 8.6 assume these figures.
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
        | Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => 64 * 1024,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => 16,

        // The hardware.
        Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => hip.multiProcessorCount,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => {
            hip.maxThreadsPerMultiProcessor
        }
        Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE => hip.clockRate,
        Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => hip.memoryClockRate,
        Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => hip.memoryBusWidth,
        Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => hip.l2CacheSize,
        Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED => hip.integrated,
        Attribute::CU_DEVICE_ATTRIBUTE_ECC_ENABLED => hip.ECCEnabled,
        Attribute::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => hip.asyncEngineCount.max(1),
        // RDNA3's ratio. HIP has no answer.
        Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 32,
        Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID => domain,
        Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => bus,
        Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => slot,
        Attribute::CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID => device.ordinal,
        Attribute::CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT => 1,
        Attribute::CU_DEVICE_ATTRIBUTE_NUMA_ID | Attribute::CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID => -1,

        Attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT
        | Attribute::CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT => limits::ALIGNMENT as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => limits::PITCH_ALIGNMENT as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH => i32::MAX,

        // The features that work where HIP has what they need.
        Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH => hip.cooperativeLaunch,
        Attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED => {
            has_virtual_memory().into()
        }
        Attribute::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED => {
            (cfg!(unix) && has_virtual_memory()).into()
        }
        // Among a pool's handle types, 1 is a file descriptor.
        Attribute::CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES
        | Attribute::CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => cfg!(unix).into(),

        // The features that work.
        Attribute::CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
        | Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
        | Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
        | Attribute::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
        | Attribute::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
        | Attribute::CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
        | Attribute::CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
        | Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED => 1,

        // Every other attribute is a limit of textures, a feature that we lack, or a mode whose
        // default is zero.
        other => limits::attribute(other).unwrap_or(0) as i32,
    })
}
