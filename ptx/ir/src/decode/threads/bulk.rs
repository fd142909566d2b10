//! `cp.async.bulk` between global memory and the block's shared memory.
//!
//! The thread that starts a copy makes it, in a loop, so it is complete before anything can wait.

use crate::decode::body::Decoder;
use crate::decode::modifiers::Modifiers;
use crate::decode::operands::{Operands, Value, wrong_count};
use crate::diagnostic::Result;
use crate::op::{
    BitOp, Compare, Control, Convert, DataOp, IntegerOp, Logic, MbarrierOp, Memory, MemoryOp, Op,
    Order, Relation, Scope, Space,
};
use crate::program::Operand::{self, Immediate};
use crate::types::Type::{self, B8, B16, B32, B64, Pred, U16, U32, U64};

/// Sizes and addresses are multiples of this.
const CHUNK: u64 = 16;
const ADD: Op = Op::Integer(IntegerOp::Add { saturate: false }, U64);

/// One end of a copy: its state space, base and offset.
type End = (Space, Operand, i64);

impl<'a> Decoder<'a, '_> {
    pub fn bulk_copy(&mut self, m: &mut Modifiers<'_>, mut operands: Operands<'a>) -> Result<()> {
        if let Some(feature) = m.option(&["tensor", "multicast::cluster"].map(|it| (it, it))) {
            return Err(m.refuse(feature));
        }
        if m.flag("commit_group") || m.flag("wait_group") || m.flag("prefetch") {
            m.ignore(|word| matches!(word, "read" | "L2" | "global" | "L2::cache_hint"));
            return m.finish();
        }
        let is_load = m.flag("mbarrier::complete_tx::bytes");
        if !is_load {
            m.required(&[("bulk_group", ())])?;
        }
        if !m.flag("global") {
            return Err(m.refuse("shared::cluster"));
        }
        if is_load && m.flag("shared::cluster") {
            self.require_lone_block(m.opcode)?;
        } else {
            m.required(&[("shared::cta", ())])?;
        }
        let mut last = |this: &mut Self, is_there: bool, ty| -> Result<_> {
            let syntax = is_there.then(|| operands.split_off_last().ok_or_else(wrong_count));
            syntax.map(|syntax| this.input(syntax?, ty, false)).transpose()
        };
        let mask = last(self, !is_load && m.flag("cp_mask"), B16)?;
        last(self, m.flag("L2::cache_hint"), B64)?;
        m.finish()?;
        let (to, from, size, object) = match (is_load, operands) {
            (true, [to, from, size, object]) => (to, from, size, Some(object)),
            (false, [to, from, size]) => (to, from, size, None),
            _ => return Err(wrong_count()),
        };
        let spaces =
            if is_load { [Space::Shared, Space::Global] } else { [Space::Global, Space::Shared] };

        self.unguarded(|this| {
            let mut end = |space, syntax| -> Result<End> {
                let (base, offset) = this.address_in(space, syntax)?;
                Ok((space, this.widened(base)?, offset))
            };
            let (to, from) = (end(spaces[0], to)?, end(spaces[1], from)?);
            let size = this.input(size, U32, false)?;
            this.copy_loop(to, from, size, mask);
            object.map_or(Ok(()), |object| {
                this.on_mbarrier(MbarrierOp::CompleteTx, Vec::new(), object, &[Value::Known(size)])
            })
        })
    }

    /// With a `mask`, whose bits choose among the bytes of each chunk, it goes byte by byte.
    fn copy_loop(&mut self, to: End, from: End, size: Operand, mask: Option<Operand>) {
        let (ty, lanes, step) = if mask.is_some() { (B8, 1, 1) } else { (B32, 4, CHUNK) };
        let size = self.compute(Op::Convert(Convert::plain(U64, U32)), vec![size]);
        let counter = self.function.new_register(U64);
        let (done, [again, after]) =
            (Operand::Register(counter), [(); 2].map(|()| self.function.new_label()));
        self.push(Op::Data(DataOp::Move(1), B64), vec![Some(counter)], vec![Immediate(0)]);

        self.control(Control::Label(again));
        let is_over = self.compared(Relation::Ge, U64, done, size);
        self.guarded(is_over, |this| this.control(Control::Branch(after)));
        let [write_at, read_at] = [to, from].map(|end| self.compute(ADD, vec![end.1, done]));
        self.guard = mask.map(|mask| self.is_chosen(mask, done));
        let values = Vec::from_iter((0..lanes).map(|_| self.function.new_register(ty)));
        let read = access(MemoryOp::Load { read_only: false }, from, ty, lanes);
        self.push(read, values.iter().copied().map(Some).collect(), vec![read_at]);
        let inputs = [write_at].into_iter().chain(values.into_iter().map(Operand::Register));
        self.push(access(MemoryOp::Store, to, ty, lanes), Vec::new(), inputs.collect());
        self.guard = None;
        self.push(ADD, vec![Some(counter)], vec![done, Immediate(step)]);
        self.control(Control::Branch(again));
        self.control(Control::Label(after));
    }

    fn is_chosen(&mut self, mask: Operand, byte: Operand) -> Operand {
        let and = |ty| Op::Bits(BitOp::Logic(Logic::And), ty);
        let byte = self.compute(Op::Convert(Convert::plain(U32, U64)), vec![byte]);
        let place = self.compute(and(B32), vec![byte, Immediate(CHUNK - 1)]);
        let bit = self.compute(Op::Bits(BitOp::Shl, B16), vec![Immediate(1), place]);
        let bit = self.compute(and(B16), vec![mask, bit]);
        self.compared(Relation::Ne, U16, bit, Immediate(0))
    }

    fn compared(&mut self, relation: Relation, ty: Type, a: Operand, b: Operand) -> Operand {
        let test =
            Compare { relation, if_unordered: false, ty, ftz: false, combine: None, result: Pred };
        self.temporary(Op::Compare(test), &[a, b])
    }
}

pub(super) fn access(op: MemoryOp, (space, _, offset): End, ty: Type, lanes: u32) -> Op {
    Op::Memory(Memory { op, space, ty, lanes, offset, order: Order::Weak, scope: Scope::Gpu })
}
