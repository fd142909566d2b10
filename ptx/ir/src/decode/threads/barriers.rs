//! `bar` and `barrier`, and the fences between proxies.

use crate::decode::body::Decoder;
use crate::decode::modifiers::Modifiers;
use crate::decode::operands::{Operands, Value, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::layout::Layout;
use crate::op::{Arrival, BARRIER_STATE_BYTES, Op, Order, Scope, SyncOp, Tally, ThreadsOp};
use crate::program::{Operand, Place};
use crate::types::Type::{Pred, U32};

const TALLIES: &[(&str, Tally)] = &[("popc", Tally::Popc), ("and", Tally::And), ("or", Tally::Or)];
const STATE: Layout = Layout { size: BARRIER_STATE_BYTES, align: 16, stride: 1 };

impl<'a> Decoder<'a, '_> {
    pub fn barrier(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        if m.opcode == "bar" && m.flag("warp") {
            m.required(&[("sync", ())])?;
            m.finish()?;
            return self.emit(Op::Sync(SyncOp::WarpBarrier), operands);
        }
        m.flag("cta");
        let is_aligned = m.opcode == "bar" || m.flag("aligned");
        if m.flag("cluster") {
            return self.cluster_barrier(m, is_aligned, operands);
        }
        let actions =
            [("sync", Some(Arrival::Sync)), ("arrive", Some(Arrival::Arrive)), ("red", None)];
        let (arrival, tally) = match m.required(&actions)? {
            Some(arrival) => (arrival, None),
            None => {
                let tally = m.required(TALLIES)?;
                m.ty(&[&[if tally == Tally::Popc { U32 } else { Pred }]])?;
                (Arrival::Reduce(tally), Some(tally))
            }
        };
        // NVIDIA's assembler takes `.all`, and makes the same code with it.
        m.ignore(|word| word == "all" && arrival == Arrival::Sync);
        m.finish()?;
        let (results, mut inputs) = self.split(operands, tally.is_some())?;
        let predicate = Vec::from_iter(tally.and_then(|_| inputs.pop()));
        let (number, count) = match inputs[..] {
            [number] => (self.typed(number, U32, false)?, Operand::Immediate(0)),
            [number, count] => (self.typed(number, U32, false)?, self.typed(count, U32, false)?),
            _ => return Err(wrong_count()),
        };
        match (number, count) {
            (Operand::Immediate(16..), _) => {
                Err(Fault::malformed("a barrier's number is below 16"))
            }
            (_, Operand::Immediate(count)) if count % 32 != 0 => {
                Err(Fault::malformed("a barrier's count of threads is a multiple of 32"))
            }
            (_, Operand::Immediate(0)) if arrival == Arrival::Arrive => {
                Err(Fault::malformed("`.arrive` needs a count of threads"))
            }
            // It does not matter at which barrier the whole block meets: NVIDIA's GPUs fault if
            // another warp gives that barrier a count.
            (_, Operand::Immediate(0)) => {
                let op = match is_aligned {
                    true => Op::Sync(SyncOp::block_barrier(tally)),
                    false => Op::Threads(ThreadsOp::UnalignedBarrier(tally)),
                };
                self.emit_values(op, results, predicate)
            }
            _ => {
                let state = Place::Static(self.globals.shared(".barriers", STATE, false));
                let inputs = [Operand::Address(state, 0), number, count].map(Value::Known);
                let op = Op::Threads(ThreadsOp::CountedBarrier(arrival));
                self.emit_values(op, results, [&inputs[..], &predicate].concat())
            }
        }
    }
}

/// The rest of `fence.proxy` and `membar.proxy`. All accesses here are of one kind, so it is enough
/// that those at two addresses of one place stay in order.
pub(in crate::decode) fn proxy_fence(m: &mut Modifiers<'_>) -> Result<Op> {
    let is_async = m.option(&[("alias", false), ("async", true)]);
    let refusal = || m.finish().err().unwrap_or_else(|| m.refuse("proxy"));
    let scope = match is_async.ok_or_else(refusal)? {
        true => {
            let spaces = [
                ("global", Scope::Gpu),
                ("shared::cta", Scope::Cta),
                ("shared::cluster", Scope::Cta),
            ];
            m.option(&spaces).unwrap_or(Scope::Gpu)
        }
        false => Scope::Gpu,
    };
    Ok(Op::Sync(SyncOp::Fence(Order::AcqRel, scope)))
}
