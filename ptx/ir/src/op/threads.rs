//! Barriers that the hardware does not have: those with a count of threads, and `mbarrier`.

use super::{Op, SyncOp, Tally};
use crate::program::Operand;
use crate::signature::Signature;
use crate::types::Type::{self, B64, Pred, U32};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadsOp {
    /// `barrier` with a count. It reads the address of the block's [`BARRIER_STATE_BYTES`], the
    /// barrier's number, the count and, to reduce, a predicate.
    CountedBarrier(Arrival),
    /// `barrier.sync` or `barrier.red` of the whole block, without `.aligned`. Unlike
    /// [`SyncOp::Barrier`] and [`SyncOp::BarrierReduce`], it passes on stores to global memory from
    /// threads that wait at another instruction.
    UnalignedBarrier(Option<Tally>),
    /// Prepares the state of the counted barriers, at the start of a kernel.
    ClearBarriers,
    /// An operation on the object at `offset` bytes from the first input, an `address` in shared
    /// memory. Only its low 32 bits count, so it may be generic.
    Mbarrier { op: MbarrierOp, address: Type, offset: i64 },
    /// `mbarrier.pending_count`
    PendingCount,
}

/// The member mask of `shfl` and `vote` without `.sync`, in which the active lanes take part and none
/// is waited for. No mask in PTX has the upper bits.
pub(crate) const ACTIVE_LANES: Operand = Operand::Immediate(u64::MAX);

/// The shared memory that a block's counted barriers take.
pub const BARRIER_STATE_BYTES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Sync,
    Arrive,
    Reduce(Tally),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierOp {
    Init,
    /// Reads how many arrive, and how many transactions to expect.
    Arrive {
        drop: bool,
    },
    CompleteTx,
    /// `test_wait` and `try_wait`.
    Test {
        parity: bool,
    },
}

impl ThreadsOp {
    pub(crate) fn signature(self) -> Signature {
        let (results, inputs) = match self {
            Self::CountedBarrier(Arrival::Reduce(Tally::Popc)) => {
                (vec![U32], vec![U32, U32, U32, Pred])
            }
            Self::CountedBarrier(Arrival::Reduce(_)) => (vec![Pred], vec![U32, U32, U32, Pred]),
            Self::CountedBarrier(_) => (vec![], vec![U32; 3]),
            Self::UnalignedBarrier(tally) => {
                return Op::Sync(SyncOp::block_barrier(tally)).signature();
            }
            Self::ClearBarriers => (vec![], vec![U32]),
            Self::Mbarrier { op, address, .. } => match op {
                MbarrierOp::Init | MbarrierOp::CompleteTx => (vec![], vec![address, U32]),
                MbarrierOp::Arrive { .. } => (vec![B64], vec![address, U32, U32]),
                MbarrierOp::Test { parity } => {
                    (vec![Pred], vec![address, if parity { U32 } else { B64 }])
                }
            },
            Self::PendingCount => (vec![U32], vec![B64]),
        };
        Signature { results, inputs }
    }
}

impl SyncOp {
    pub fn block_barrier(tally: Option<Tally>) -> Self {
        tally.map_or(Self::Barrier, Self::BarrierReduce)
    }
}

impl Op {
    /// Whether it is a barrier between warps.
    pub(crate) fn is_barrier(&self) -> bool {
        matches!(
            self,
            Self::Sync(SyncOp::Barrier | SyncOp::BarrierReduce(_))
                | Self::Threads(ThreadsOp::CountedBarrier(_) | ThreadsOp::UnalignedBarrier(_))
        )
    }
}
