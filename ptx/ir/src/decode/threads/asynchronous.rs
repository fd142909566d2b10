//! `cp.async` and `mbarrier`.
//!
//! A copy is a load and a store, so it is complete before anything can wait for it.

use ptx_parser::ast;

use crate::decode::body::Decoder;
use crate::decode::modifiers::Modifiers;
use crate::decode::operands::{Operands, Value, not_an_address, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::{
    BitOp, Compare, DataOp, IntegerOp, Logic, MbarrierOp, Memory, MemoryOp, Op, Order, Product,
    Relation, Scope, Space, SyncOp, ThreadsOp,
};
use crate::program::{Operand, Register};
use crate::types::Type::{self, B32, B64, Pred, S32, U32, U64};

const SHARED: &[(&str, ())] = &[("shared", ()), ("shared::cta", ())];

pub(super) fn known(bits: u64) -> Value {
    Value::Known(Operand::Immediate(bits))
}

impl<'a> Decoder<'a, '_> {
    pub fn async_copy(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        if m.flag("reduce") {
            return Err(m.refuse("reduce"));
        }
        m.required(&[("async", ())])?;
        if m.flag("bulk") {
            return self.bulk_copy(m, operands);
        }
        if m.flag("mbarrier") {
            return self.arrival_of_copies(m, operands);
        }
        let Some(count) = m.option(&[("commit_group", 0), ("wait_all", 0), ("wait_group", 1)])
        else {
            return self.copy(m, operands);
        };
        m.finish()?;
        match operands {
            _ if operands.len() != count => Err(wrong_count()),
            [groups] => self.whole_number(groups).map(drop),
            _ => Ok(()),
        }
    }

    /// Without `.noinc`, the arrival makes up for a rise in the count, and only its order is left.
    fn arrival_of_copies(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        m.required(&[("arrive", ())])?;
        m.option(SHARED);
        let counts = m.flag("noinc");
        m.ty(&[&[B64]])?;
        m.finish()?;
        let [object] = operands else { return Err(wrong_count()) };
        if counts {
            return self.on_mbarrier(
                MbarrierOp::Arrive { drop: false },
                vec![Value::Sink],
                object,
                &[known(1), known(0)],
            );
        }
        self.address_in(Space::Shared, object)?;
        self.emit(Op::Sync(SyncOp::Fence(Order::Release, Scope::Cta)), &[])
    }

    fn copy(&mut self, m: &mut Modifiers<'_>, mut operands: Operands<'a>) -> Result<()> {
        let sizes = m.required::<&[u64]>(&[("ca", &[4, 8, 16]), ("cg", &[16])])?;
        m.required(SHARED)?;
        m.required(&[("global", ())])?;
        m.option(&[("L2::64B", ()), ("L2::128B", ()), ("L2::256B", ())]);
        if m.flag("L2::cache_hint") {
            let (policy, rest) = operands.split_last().ok_or_else(wrong_count)?;
            self.input(policy, B64, false)?;
            operands = rest;
        }
        m.finish()?;
        let ([to, from, size], extent) = operands.split_first_chunk().ok_or_else(wrong_count)?;
        let size = self.whole_number(size)?;
        if !sizes.contains(&size) {
            return Err(Fault::malformed("a copy is of 16 bytes or, with `.ca`, of 4 or 8"));
        }
        let (to, from) =
            (self.address_in(Space::Shared, to)?, self.address_in(Space::Global, from)?);
        let words: Vec<_> = (0..size / 4).map(|_| self.function.new_register(B32)).collect();
        let access = |op, space, offset| {
            let (lanes, order, scope) = (words.len() as u32, Order::Weak, Scope::Gpu);
            Op::Memory(Memory { op, space, ty: B32, lanes, offset, order, scope })
        };
        let load = |this: &mut Self| {
            let op = access(MemoryOp::Load { read_only: false }, Space::Global, from.1);
            this.push(op, words.iter().copied().map(Some).collect(), vec![from.0]);
        };
        match extent {
            [] => load(self),
            [extent] => {
                let bytes = self.source_size(extent, size)?;
                self.load_partly(&words, bytes, load);
            }
            _ => return Err(wrong_count()),
        }
        let inputs =
            [to.0].into_iter().chain(words.iter().copied().map(Operand::Register)).collect();
        self.push(access(MemoryOp::Store, Space::Shared, to.1), Vec::new(), inputs);
        Ok(())
    }

    /// How many of the `size` bytes come from the source, as a number or `ignore-src` says.
    fn source_size(&mut self, syntax: &'a ast::Operand<'a>, size: u64) -> Result<Operand> {
        match self.scalar(syntax)? {
            Value::Known(ignored @ (Operand::Register(id) | Operand::Not(id)))
                if self.function.registers[id.0] == Pred =>
            {
                let choices = [Operand::Immediate(0), Operand::Immediate(size), ignored];
                Ok(self.temporary(Op::Data(DataOp::Selp, U32), &choices))
            }
            value => match self.typed(value, U32, false)? {
                Operand::Immediate(bytes) if bytes > size => {
                    Err(Fault::malformed("the source is larger than the copy"))
                }
                bytes => Ok(bytes),
            },
        }
    }

    /// The source is aligned to the size of the copy, so if any of it can be read, all can.
    fn load_partly(&mut self, words: &[Register], bytes: Operand, load: impl FnOnce(&mut Self)) {
        let guard = self.guard.take();
        let zero = Operand::Immediate(0);
        let (relation, combine) = (Relation::Ne, Some(Logic::And));
        let any =
            Compare { relation, if_unordered: false, ty: U32, ftz: false, combine, result: Pred };
        let any = self
            .temporary(Op::Compare(any), &[bytes, zero, guard.unwrap_or(Operand::Immediate(1))]);
        let results = words.iter().copied().map(Some).collect();
        self.push(
            Op::Data(DataOp::Move(words.len() as u32), B32),
            results,
            vec![zero; words.len()],
        );
        self.guard = Some(any);
        load(self);
        self.guard = None;
        for (index, &word) in (0u32..).zip(words) {
            let multiply_add =
                Op::Integer(IntegerOp::Mad { product: Product::Low, saturate: false }, S32);
            let before = Operand::Immediate((32 * index).wrapping_neg().into());
            let bits = self.temporary(multiply_add, &[bytes, Operand::Immediate(8), before]);
            let bits =
                self.temporary(Op::Integer(IntegerOp::Max { relu: false }, S32), &[bits, zero]);
            let keep = Op::Bits(BitOp::Szext { clamp: true }, U32);
            self.push(keep, vec![Some(word)], vec![Operand::Register(word), bits]);
        }
        self.guard = guard;
    }

    /// Appends `op`, and gives its first result.
    pub(super) fn temporary(&mut self, op: Op, inputs: &[Operand]) -> Operand {
        let types = op.signature().results;
        let register = self.function.new_register(types[0]);
        let results = (0..types.len()).map(|index| (index == 0).then_some(register)).collect();
        self.push(op, results, inputs.to_vec());
        Operand::Register(register)
    }

    pub fn mbarrier(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        #[rustfmt::skip]
        let names = [
            "init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count", "expect_tx",
            "complete_tx",
        ];
        let name = m.required(&names.map(|name| (name, name)))?;
        m.ty(&[&[B64]])?;
        if name == "pending_count" {
            m.finish()?;
            return self.emit(Op::Threads(ThreadsOp::PendingCount), operands);
        }
        let (arrives, waits) = (name.starts_with("arrive"), name.ends_with("wait"));
        m.option(SHARED);
        // Arrivals always release and tests acquire. A cluster is one block.
        let order = if waits { "acquire" } else { "release" };
        if !name.starts_with("in") && m.option(&[(order, ()), ("relaxed", ())]).is_some() {
            m.required(&[("cta", ()), ("cluster", ())])?;
        }
        let (parity, expects) = (waits && m.flag("parity"), arrives && m.flag("expect_tx"));
        let needs_count = expects || arrives && m.flag("noComplete");
        m.finish()?;

        let (results, rest) =
            operands.split_at_checked((arrives || waits).into()).ok_or_else(wrong_count)?;
        let (object, rest) = rest.split_first().ok_or_else(wrong_count)?;
        let (results, rest) = (self.split(results, false)?.1, self.split(rest, false)?.1);
        let arrive = MbarrierOp::Arrive { drop: name == "arrive_drop" };
        let (op, results, inputs) = match (name, &rest[..]) {
            ("inval", []) => return self.address_in(Space::Shared, object).map(drop),
            ("init", &[count]) => (MbarrierOp::Init, results, vec![count]),
            ("complete_tx", &[count]) => (MbarrierOp::CompleteTx, results, vec![count]),
            ("expect_tx", &[count]) => (arrive, vec![Value::Sink], vec![known(0), count]),
            (_, []) if arrives && !needs_count => (arrive, results, vec![known(1), known(0)]),
            (_, &[count]) if expects => (arrive, results, vec![known(1), count]),
            (_, &[count]) if arrives => (arrive, results, vec![count, known(0)]),
            ("test_wait" | "try_wait", &[phase]) | ("try_wait", &[phase, _]) => {
                (MbarrierOp::Test { parity }, results, vec![phase])
            }
            _ => return Err(wrong_count()),
        };
        self.on_mbarrier(op, results, object, &inputs)
    }

    pub(super) fn on_mbarrier(
        &mut self,
        op: MbarrierOp,
        results: Vec<Value>,
        object: &'a ast::Operand<'a>,
        inputs: &[Value],
    ) -> Result<()> {
        let (base, offset) = self.address_in(Space::Shared, object)?;
        let address: Type = match base {
            Operand::Register(id) => {
                Type::untyped(self.function.registers[id.0].bits()).ok_or_else(not_an_address)?
            }
            _ => U64,
        };
        let op = Op::Threads(ThreadsOp::Mbarrier { op, address, offset });
        self.emit_values(op, results, [&[Value::Known(base)], inputs].concat())
    }

    /// The base and the offset of `[a+4]`.
    pub(super) fn address_in(
        &mut self,
        space: Space,
        syntax: &'a ast::Operand<'a>,
    ) -> Result<(Operand, i64)> {
        let (base, offset) = match syntax {
            ast::Operand::Memory(parts) if parts.len() == 1 => self.displaced(&parts[0])?,
            ast::Operand::Element(..) => self.displaced(syntax)?,
            _ => return Err(not_an_address()),
        };
        match base {
            Operand::Address(place, _) if self.space_of(place) != space => {
                Err(Fault::malformed("a variable is not in the state space that its use needs"))
            }
            Operand::Register(id) if self.function.registers[id.0] == Pred => Err(not_an_address()),
            _ => Ok((base, offset)),
        }
    }

    fn whole_number(&mut self, syntax: &'a ast::Operand<'a>) -> Result<u64> {
        match self.input(syntax, U32, false)? {
            Operand::Immediate(number) => Ok(number),
            _ => Err(Fault::malformed("expected a constant")),
        }
    }
}
