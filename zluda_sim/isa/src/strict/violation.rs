//! The faults that only strict mode finds.

use crate::Offset;

/// Code that works only if the hardware happens to be quick, or not at all.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    /// A register is read or overwritten while a load may still write it.
    #[error("{file}{register} is used before `{wait}` has waited for the load at {}",
        Offset(*load))]
    Unwaited {
        /// `v` or `s`.
        file: char,
        /// The register's number.
        register: u8,
        /// The instruction that covers the load.
        wait: &'static str,
        /// The load's distance from the kernel's first instruction.
        load: i64,
    },
    /// A wave reads what another stored before a barrier, and did not wait for.
    #[error("{space} address {address:#x} is read after a barrier, but wave {wave} came to the \
        barrier without waiting for its store at {}", Offset(*store))]
    UnwaitedStore {
        /// `LDS` or `global`.
        space: &'static str,
        /// The first byte accessed.
        address: u64,
        /// The wave that stored.
        wave: u32,
        /// The store's distance from the kernel's first instruction.
        store: i64,
    },
    /// A wave reads what another stored before a barrier, through a cache that may predate it.
    #[error(
        "{address:#x} is read after a barrier without an invalidation, so the L0 cache may \
        hide what wave {wave} stored"
    )]
    StaleAfterBarrier {
        /// The first byte accessed.
        address: u64,
        /// The wave that stored.
        wave: u32,
    },
    /// A wave waits for a change that its caches hide.
    #[error(
        "the wave spins on a cached copy of {address:#x}, without `glc`, a scope or an invalidation"
    )]
    StaleSpin {
        /// The first byte accessed.
        address: u64,
    },
    /// The hardware's floating-point atomics do nothing on fine-grained memory.
    #[error("floating-point atomic on the fine-grained memory at {address:#x}, where it is lost")]
    FloatAtomic {
        /// The first byte accessed.
        address: u64,
    },
    /// A transcendental result is read before the hardware can forward it.
    #[error(
        "v{register} is read too soon after a transcendental instruction, without \
        `s_waitcnt_depctr` for `va_vdst(0)`"
    )]
    TranscendentalUse {
        /// The register's number.
        register: u8,
    },
    /// A WMMA instruction multiplies the result of the one before it.
    #[error("v{register} is the result of the WMMA just before, with no `v_nop` between them")]
    WmmaChain {
        /// The register's number.
        register: u8,
    },
    /// `v_permlane*` may see EXEC as it was before a `v_cmpx`.
    #[error("no vector instruction stands between `v_cmpx` and this one")]
    PermuteAfterCompare,
}
