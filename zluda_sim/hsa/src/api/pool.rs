//! What memory pools say about themselves, and about the way from an agent to them.

use super::{Answer, UserData, Visitor, agent_of, visit};
use crate::error::{Error, Result};
use crate::memory::PAGE;
use crate::runtime::Runtime;
use crate::topology::{Agent, Pool, PoolKind};
use hsa_abi::*;

/// A bit set of `hsa_amd_memory_pool_global_flag_t`.
pub(super) fn global_flags(pool: Pool) -> u32 {
    use hsa_amd_memory_pool_global_flag_t as Flag;
    let fine = Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED.0;
    match pool.kind {
        PoolKind::Coarse => Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED.0,
        PoolKind::Fine => fine,
        PoolKind::Kernarg => fine | Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT.0,
        PoolKind::Uncached => Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED.0,
        PoolKind::Lds => 0,
    }
}

pub unsafe fn hsa_amd_agent_iterate_memory_pools(
    agent: hsa_agent_t,
    callback: Visitor<hsa_amd_memory_pool_t>,
    data: UserData,
) -> Result<()> {
    let pools =
        agent_of(agent)?.pools().map(|pool| hsa_amd_memory_pool_t { handle: pool.handle() });
    // SAFETY: passed on from the program.
    unsafe { visit(pools, callback, data) }
}

pub fn hsa_amd_memory_pool_get_info(
    pool: hsa_amd_memory_pool_t,
    attribute: hsa_amd_memory_pool_info_t,
    answer: Answer,
) -> Result<()> {
    use hsa_amd_memory_pool_info_t as Info;
    let pool = Runtime::get()?.pool(pool.handle)?;
    let is_global = pool.kind != PoolKind::Lds;
    let if_global = |bytes: usize| if is_global { bytes } else { 0 };
    match attribute {
        Info::HSA_AMD_MEMORY_POOL_INFO_SEGMENT if is_global => {
            answer.give(hsa_amd_segment_t::HSA_AMD_SEGMENT_GLOBAL)
        }
        Info::HSA_AMD_MEMORY_POOL_INFO_SEGMENT => {
            answer.give(hsa_amd_segment_t::HSA_AMD_SEGMENT_GROUP)
        }
        Info::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS => answer.give(global_flags(pool)),
        Info::HSA_AMD_MEMORY_POOL_INFO_SIZE => answer.give(pool.size()),
        Info::HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE => answer.give(if_global(pool.size())),
        Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED => answer.give(is_global),
        Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE
        | Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE
        | Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT => answer.give(if_global(PAGE)),
        Info::HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL => answer.give(pool.owner == Agent::Cpu),
        Info::HSA_AMD_MEMORY_POOL_INFO_LOCATION => answer.give(match pool.owner {
            Agent::Cpu => hsa_amd_memory_pool_location_t::HSA_AMD_MEMORY_POOL_LOCATION_CPU,
            Agent::Gpu(_) => hsa_amd_memory_pool_location_t::HSA_AMD_MEMORY_POOL_LOCATION_GPU,
        }),
        Info(other) => Err(Error::UnknownAttribute(other)),
    }
}

pub fn hsa_amd_agent_memory_pool_get_info(
    agent: hsa_agent_t,
    pool: hsa_amd_memory_pool_t,
    attribute: hsa_amd_agent_memory_pool_info_t,
    answer: Answer,
) -> Result<()> {
    use hsa_amd_agent_memory_pool_info_t as Info;
    use hsa_amd_memory_pool_access_t as Access;
    let (agent, pool) = (agent_of(agent)?, Runtime::get()?.pool(pool.handle)?);
    // The card has no large BAR, so HIP keeps the host away from device memory.
    let is_linked = agent != pool.owner && agent != Agent::Cpu && pool.kind != PoolKind::Lds;
    // Without atomics on the link, HIP refuses to launch kernels that call `printf`.
    let link = is_linked.then(|| hsa_amd_memory_pool_link_info_t {
        atomic_support_32bit: true,
        atomic_support_64bit: true,
        link_type: hsa_amd_link_info_type_t::HSA_AMD_LINK_INFO_TYPE_PCIE,
        numa_distance: if pool.owner == Agent::Cpu { 20 } else { 40 },
        ..Default::default()
    });
    match attribute {
        Info::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS => answer.give(match link {
            Some(_) => Access::HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT,
            None if agent == pool.owner => Access::HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT,
            None => Access::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED,
        }),
        Info::HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS => answer.give(u32::from(is_linked)),
        Info::HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO => answer.give_slice(link.as_slice()),
        Info(other) => Err(Error::UnknownAttribute(other)),
    }
}
