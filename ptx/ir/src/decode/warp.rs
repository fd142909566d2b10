//! Instructions by which threads work together: warp operations, barriers and fences.

use super::body::Decoder;
use super::memory::{ACQ_REL, ACQUIRE, RELEASE, SCOPES};
use super::modifiers::{LOGIC, Modifiers};
use super::operands::{Operands, Value};
use crate::diagnostic::{Fault, Result};
use crate::op::{ACTIVE_LANES, Op, Order, Reduction, Scope, Shuffle, SyncOp, Vote, WarpOp};
use crate::types::Type::{B32, B64, Pred, S32, U32};

const SHUFFLES: &[(&str, Shuffle)] =
    &[("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Bfly), ("idx", Shuffle::Idx)];
const VOTES: &[(&str, Vote)] =
    &[("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Uni), ("ballot", Vote::Ballot)];
const REDUCTIONS: &[(&str, Reduction)] =
    &[("add", Reduction::Add), ("min", Reduction::Min), ("max", Reduction::Max)];

/// `membar`, `fence` and `nanosleep`.
pub(super) fn pause(m: &mut Modifiers<'_>) -> Result<Op> {
    if m.flag("proxy") {
        return super::threads::proxy_fence(m);
    }
    Ok(Op::Sync(match m.opcode {
        "nanosleep" => m.ty(&[&[U32]]).map(|_| SyncOp::Nanosleep)?,
        "membar" => {
            let levels = [("cta", Scope::Cta), ("gl", Scope::Gpu), ("sys", Scope::Sys)];
            SyncOp::Fence(Order::Sequential, m.required(&levels)?)
        }
        _ => {
            m.flag("mbarrier_init");
            let order = m.option(&[("sc", Order::Sequential), ACQ_REL, ACQUIRE, RELEASE]);
            SyncOp::Fence(order.unwrap_or(Order::AcqRel), m.required(SCOPES)?)
        }
    }))
}

impl<'a> Decoder<'a, '_> {
    pub fn warp(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let (op, ty) = match m.opcode {
            "shfl" => (WarpOp::Shfl(m.required(SHUFFLES)?), m.ty(&[&[B32]])?),
            "vote" => {
                let vote = m.required(VOTES)?;
                (WarpOp::Vote(vote), m.ty(&[&[if vote == Vote::Ballot { B32 } else { Pred }]])?)
            }
            "activemask" => (WarpOp::Activemask, m.ty(&[&[B32]])?),
            "match" => {
                let op = m.required(&[("any", WarpOp::MatchAny), ("all", WarpOp::MatchAll)])?;
                (op, m.ty(&[&[B32, B64]])?)
            }
            "redux" => match m.option(LOGIC) {
                Some(logic) => (WarpOp::Redux(Reduction::Logic(logic)), m.ty(&[&[B32]])?),
                None => (WarpOp::Redux(m.required(REDUCTIONS)?), m.ty(&[&[U32, S32]])?),
            },
            "elect" => (WarpOp::Elect, B32),
            _ => return Err(Fault::misrouted()),
        };
        // The forms from before ISA 6.0 name no members: every active lane takes part.
        let is_legacy = !m.flag("sync") && matches!(op, WarpOp::Shfl(_) | WarpOp::Vote(_));
        m.finish()?;
        let (results, mut inputs) = self.split(operands, true)?;
        inputs.extend(is_legacy.then_some(Value::Known(ACTIVE_LANES)));
        self.emit_values(Op::Warp(op, ty), results, inputs)
    }
}
