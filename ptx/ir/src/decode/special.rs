//! The special registers.

use super::Globals;
use crate::diagnostic::{Fault, Result};
use crate::layout::Layout;
use crate::op::Special;
use crate::program::{Operand, Place};

/// `%nwarpid` at compute capability 8.6.
const WARPS_PER_MULTIPROCESSOR: u64 = 48;

/// The shared memory that the driver sets aside for cooperative groups: five barriers and eight
/// bytes for each warp. Only a kernel that asks for it has it.
const GROUP_SCRATCH: Layout = Layout { size: 288, align: 16, stride: 1 };

/// The beginnings of the names of those that we do not provide.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "%smid", "%nsmid", "%gridid", "%pm", "%cluster", "%ncluster", "%is_explicit_cluster",
    "%reserved_smem_offset", "%aggr_smem_size", "%current_graph_exec",
];

/// The value of `name.member`, or `None` if PTX has no special register of that name.
pub(super) fn register(
    globals: &mut Globals<'_>,
    name: &str,
    member: Option<&str>,
) -> Option<Result<Operand>> {
    let axis = match member {
        Some("x") => Some(0),
        Some("y") => Some(1),
        Some("z") => Some(2),
        _ => None,
    };
    let lanemask = |below, own, above| Some(Special::Lanemask { below, own, above });
    let special = match (name, member) {
        ("%tid", _) => axis.map(Special::Tid),
        ("%ntid", _) => axis.map(Special::Ntid),
        ("%ctaid", _) => axis.map(Special::Ctaid),
        ("%nctaid", _) => axis.map(Special::Nctaid),
        ("%laneid", None) => Some(Special::Laneid),
        ("%warpid", None) => Some(Special::Warpid),
        ("%lanemask_eq", None) => lanemask(false, true, false),
        ("%lanemask_lt", None) => lanemask(true, false, false),
        ("%lanemask_le", None) => lanemask(true, true, false),
        ("%lanemask_gt", None) => lanemask(false, false, true),
        ("%lanemask_ge", None) => lanemask(false, true, true),
        ("%clock" | "%clock64", None) => Some(Special::Clock { high: false }),
        ("%clock_hi", None) => Some(Special::Clock { high: true }),
        ("%globaltimer" | "%globaltimer_lo", None) => Some(Special::Globaltimer { high: false }),
        ("%globaltimer_hi", None) => Some(Special::Globaltimer { high: true }),
        ("%dynamic_smem_size", None) => Some(Special::DynamicSmemSize),
        ("%total_smem_size", None) => Some(Special::TotalSmemSize),
        ("%nwarpid", None) => return Some(Ok(Operand::Immediate(WARPS_PER_MULTIPROCESSOR))),
        ("%reserved_smem_offset_1", None) => {
            let scratch = globals.shared(".groups", GROUP_SCRATCH, false);
            return Some(Ok(Operand::Address(Place::Static(scratch), 0)));
        }
        // Only a cooperative launch sets any of these.
        (_, None) if name.starts_with("%envreg") => return Some(Ok(Operand::Immediate(0))),
        _ if UNSUPPORTED.iter().any(|prefix| name.starts_with(prefix)) => None,
        _ => return None,
    };
    let refused = || Fault::unsupported(format!("this use of `{name}` is not supported"));
    Some(special.map(Operand::Special).ok_or_else(refused))
}
