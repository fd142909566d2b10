//! What a kernel that asks for no clusters may do with them: each block is then a cluster of one.

use ptx_parser::ast::{self, Statement};

use super::asynchronous::known;
use super::bulk::access;
use crate::decode::body::Decoder;
use crate::decode::modifiers::Modifiers;
use crate::decode::operands::{Operands, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::{DataOp, MbarrierOp, MemoryOp, Op, Space, SyncOp, ThreadsOp};
use crate::program::Operand::Immediate;
use crate::types::Type::{self, B32, Pred};

const RESPONSE_BYTES: u64 = 16;

pub(in crate::decode) fn asks_for_clusters(kernel: &ast::Function<'_>) -> bool {
    let names = ["reqnctapercluster", "explicitcluster", "blocksareclusters"];
    kernel.directives.iter().any(|directive| names.contains(&directive.name))
}

/// The block's barrier can stand in only for an arrival that its wait follows at once.
pub(in crate::decode) fn check_barriers(statements: &[Statement<'_>]) -> Result<()> {
    let mut arrival = None;
    for statement in statements {
        let instruction = match statement {
            Statement::Instruction(instruction) => Some(instruction),
            Statement::Label(..) => None,
            _ => continue,
        };
        let half =
            instruction.filter(|it| it.opcode == "barrier" && it.modifiers.contains(&"cluster"));
        let waits = half.is_some_and(|it| it.modifiers.contains(&"wait"));
        let is_guarded = half.is_some_and(|it| it.guard.is_some());
        if let Some(span) = arrival.or(half.map(|it| it.span))
            && (is_guarded || waits != arrival.is_some())
        {
            return Err(split_barrier().at(span));
        }
        arrival = half.filter(|_| !waits).map(|it| it.span);
    }
    arrival.map_or(Ok(()), |span| Err(split_barrier().at(span)))
}

fn split_barrier() -> Fault {
    Fault::unsupported("`barrier.cluster` that arrives and waits apart is not supported")
}

impl<'a> Decoder<'a, '_> {
    pub fn require_lone_block(&self, name: &str) -> Result<()> {
        let refusal = || format!("`{name}` in a cluster of several blocks is not supported");
        if self.globals.has_clusters { Err(Fault::unsupported(refusal())) } else { Ok(()) }
    }

    pub(super) fn cluster_barrier(
        &mut self,
        m: &mut Modifiers<'_>,
        is_aligned: bool,
        operands: Operands<'a>,
    ) -> Result<()> {
        self.require_lone_block(m.opcode)?;
        let waits = m.required(&[("arrive", false), ("wait", true)])?;
        m.option(&[("release", ()), ("relaxed", ()), ("acquire", ())]);
        m.finish()?;
        match (waits, is_aligned) {
            (false, _) => Ok(()),
            (true, true) => self.emit(Op::Sync(SyncOp::Barrier), operands),
            (true, false) => self.emit(Op::Threads(ThreadsOp::UnalignedBarrier(None)), operands),
        }
    }

    /// `clusterlaunchcontrol`. A request to take over a block that has not begun may always fail, and
    /// here it does: each block runs for itself.
    pub fn launch_control(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        self.require_lone_block(m.opcode)?;
        let [first, second] = operands else { return Err(wrong_count()) };
        if m.required(&[("try_cancel", true), ("query_cancel", false)])? {
            let words = ["async", "shared::cta", "mbarrier::complete_tx::bytes", "b128"];
            m.ignore(|word| words.contains(&word) || word == "multicast::cluster::all");
            m.finish()?;
            let (base, offset) = self.address_in(Space::Shared, first)?;
            let respond = access(MemoryOp::Store, (Space::Shared, base, offset), B32, 4);
            self.push(respond, Vec::new(), [&[base][..], &[Immediate(0); 4]].concat());
            return self.on_mbarrier(
                MbarrierOp::CompleteTx,
                Vec::new(),
                second,
                &[known(RESPONSE_BYTES)],
            );
        }
        // Nothing was cancelled, and PTX does not define a block's number then.
        m.ignore(|word| word == "is_canceled" || word.starts_with("get_first_ctaid"));
        let (lanes, ty) = (m.lanes(), m.ty(&[&[Pred, B32]])?);
        let response = m.ty(&[&[Type::B128]])?;
        m.finish()?;
        self.input(second, response, false)?;
        let results = self.vector(first)?;
        self.emit_values(Op::Data(DataOp::Move(lanes), ty), results, vec![known(0); lanes as usize])
    }
}
