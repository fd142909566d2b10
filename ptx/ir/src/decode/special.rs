//! The special registers.

use super::body::Decoder;
use super::later;
use super::operands::lane;
use crate::diagnostic::{Fault, Result};
use crate::layout::Layout;
use crate::op::{IntegerOp, Op, Product, Special};
use crate::program::{Operand, Place};
use crate::system::Service;
use crate::types::Type::U32;

/// `%nwarpid` at compute capability 8.6.
const WARPS_PER_MULTIPROCESSOR: u64 = 48;

/// The shared memory that the driver sets aside for cooperative groups: five barriers and eight
/// bytes for each warp. Only a kernel that asks for it has it.
const GROUP_SCRATCH: Layout = Layout { size: 288, align: 16, stride: 1 };

/// The members of a register that is a vector. The last is always zero.
pub(super) const MEMBERS: [&str; 4] = ["x", "y", "z", "w"];

/// The register `name` by axis, if it is a vector.
pub(super) fn vector(name: &str) -> Option<fn(u8) -> Operand> {
    match name {
        "%tid" => Some(|axis| Operand::Special(Special::Tid(axis))),
        "%ntid" => Some(|axis| Operand::Special(Special::Ntid(axis))),
        // Each block is a cluster of one.
        "%ctaid" | "%clusterid" => Some(|axis| Operand::Special(Special::Ctaid(axis))),
        "%nctaid" | "%nclusterid" => Some(|axis| Operand::Special(Special::Nctaid(axis))),
        "%cluster_ctaid" => Some(|_| Operand::Immediate(0)),
        "%cluster_nctaid" => Some(|_| Operand::Immediate(1)),
        _ => None,
    }
}

/// Whether `name` is `prefix` with a number below `count`.
fn is_numbered(name: &str, prefix: &str, count: u8) -> bool {
    name.strip_prefix(prefix)
        .and_then(|number| number.parse::<u8>().ok())
        .is_some_and(|n| n < count)
}

impl Decoder<'_, '_> {
    /// The value of `name.member`, or `None` if PTX has no special register of that name.
    pub fn special(&mut self, name: &str, member: Option<&str>) -> Result<Option<Operand>> {
        if later::REGISTERS.contains(&name) {
            return Err(Fault::unsupported(format!("`{name}` is not supported")));
        }
        if name.starts_with('%') && name.contains("cluster") {
            self.require_lone_block(name)?;
        }
        if let Some(register) = vector(name) {
            return match member.and_then(lane) {
                Some(axis @ 0..3) => Ok(Some(register(axis as u8))),
                Some(_) => Ok(Some(Operand::Immediate(0))),
                None => Err(Fault::malformed(format!("`{name}` needs `.x`, `.y`, `.z` or `.w`"))),
            };
        }
        let lanemask =
            |below, own, above| Operand::Special(Special::Lanemask { below, own, above });
        Ok(Some(match name {
            _ if member.is_some() => return Ok(None),
            "%cluster_ctarank" | "%is_explicit_cluster" => Operand::Immediate(0),
            "%cluster_nctarank" => Operand::Immediate(1),
            "%laneid" => Operand::Special(Special::Laneid),
            "%warpid" => Operand::Special(Special::Warpid),
            "%nwarpid" => Operand::Immediate(WARPS_PER_MULTIPROCESSOR),
            "%smid" => self.multiprocessor()?,
            "%nsmid" => self.multiprocessors()?,
            "%gridid" => Operand::Special(Special::Gridid),
            "%lanemask_eq" => lanemask(false, true, false),
            "%lanemask_lt" => lanemask(true, false, false),
            "%lanemask_le" => lanemask(true, true, false),
            "%lanemask_gt" => lanemask(false, false, true),
            "%lanemask_ge" => lanemask(false, true, true),
            "%clock" | "%clock64" => Operand::Special(Special::Clock { high: false }),
            "%clock_hi" => Operand::Special(Special::Clock { high: true }),
            "%globaltimer" | "%globaltimer_lo" => {
                Operand::Special(Special::Globaltimer { high: false })
            }
            "%globaltimer_hi" => Operand::Special(Special::Globaltimer { high: true }),
            "%dynamic_smem_size" => Operand::Special(Special::DynamicSmemSize),
            "%total_smem_size" => Operand::Special(Special::TotalSmemSize),
            "%reserved_smem_offset_begin"
            | "%reserved_smem_offset_0"
            | "%reserved_smem_offset_1" => self.group_scratch(0),
            "%reserved_smem_offset_end" => self.group_scratch(GROUP_SCRATCH.size),
            "%reserved_smem_offset_cap" => Operand::Immediate(GROUP_SCRATCH.size),
            // It is set only in a graph that the device has launched.
            "%current_graph_exec" => Operand::Immediate(0),
            "%envreg1" => self.grid_address(true)?,
            "%envreg2" => self.grid_address(false)?,
            _ if is_numbered(name, "%envreg", 32) => Operand::Immediate(0),
            // Only a profiler starts these counters.
            _ if is_numbered(name.trim_end_matches("_64"), "%pm", 8) => Operand::Immediate(0),
            _ => return Ok(None),
        }))
    }

    fn group_scratch(&mut self, offset: u64) -> Operand {
        let scratch = self.globals.shared(".groups", GROUP_SCRATCH, false);
        Operand::Address(Place::Static(scratch), offset as i64)
    }

    fn grid_address(&mut self, high: bool) -> Result<Operand> {
        let word = self.globals.variable(Service::Grid.name())?;
        Ok(self.load_at(Place::Static(word), if high { 4 } else { 0 }, U32))
    }

    fn multiprocessors(&mut self) -> Result<Operand> {
        let word = self.globals.variable(Service::Multiprocessors.name())?;
        let count = self.load(Place::Static(word), U32);
        let at_least = Op::Integer(IntegerOp::Max { relu: false }, U32);
        Ok(self.compute(at_least, vec![count, Operand::Immediate(1)]))
    }

    /// Programs index arrays of `%nsmid` elements by `%smid`, and a Radeon's own numbers have gaps.
    /// So blocks are dealt out to the numbers in turn.
    fn multiprocessor(&mut self) -> Result<Operand> {
        let mad = Op::Integer(IntegerOp::Mad { product: Product::Low, saturate: false }, U32);
        let mut block = Operand::Special(Special::Ctaid(2));
        for axis in [1, 0] {
            let [size, id] = [Special::Nctaid(axis), Special::Ctaid(axis)].map(Operand::Special);
            block = self.compute(mad.clone(), vec![block, size, id]);
        }
        let count = self.multiprocessors()?;
        Ok(self.compute(Op::Integer(IntegerOp::Rem, U32), vec![block, count]))
    }
}
