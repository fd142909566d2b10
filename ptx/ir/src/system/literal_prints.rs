//! Reads the format of a `printf` at compile time, where it and every `%s` is a literal.
//!
//! Such a call only stores its arguments. Their buffer then needs no address, so it stays in
//! registers, and a kernel with a `printf` or an `assert` on a cold path gets no stack and no flat
//! accesses by that.

use std::collections::{HashMap, HashSet};

use super::format::{self, ARGUMENT_LIMIT, Argument};
use super::instruction;
use crate::interface::Interface;
use crate::op::{
    AddressOp, Control, DataOp, IntegerOp, Memory, MemoryOp, Op, Order, Scope, Space, SystemOp,
};
use crate::program::{Function, Instruction, Operand, Place, Program, Register, SlotId};
use crate::types::Type;

const PRINT: Op = Op::Control(Control::System(SystemOp::Print));

pub(super) fn run(program: &mut Program, interface: &Interface) {
    let prints = |function: &Function| function.body.iter().any(|it| it.op == PRINT);
    if !program.functions.iter().any(prints) {
        return;
    }
    let literals: HashMap<_, _> =
        interface.variables.iter().filter_map(|it| Some((&it.name, it.literal()?))).collect();
    let texts: Vec<_> = program.statics.iter().map(|it| literals.get(&it.name).copied()).collect();
    for function in program.functions.iter_mut().filter(|it| prints(it)) {
        let mut writes = vec![0_usize; function.registers.len()];
        function
            .body
            .iter()
            .flat_map(|it| it.results.iter().flatten())
            .for_each(|it| writes[it.0] += 1);
        let mut known =
            Known { texts: &texts, writes, registers: HashMap::new(), stored: HashMap::new() };
        for mut instruction in std::mem::take(&mut function.body) {
            if instruction.op != PRINT || known.rewrite(&instruction, function).is_none() {
                known.follow(&mut instruction, function);
                function.body.push(instruction);
            }
        }
        remove_unused(function);
    }
}

/// An address that is the same whenever it is computed.
#[derive(Clone, Copy)]
struct Address {
    place: Place,
    offset: i64,
    /// Whether it is the generic address of a slot.
    converted: bool,
}

struct Known<'t> {
    /// The text of each static that is a literal.
    texts: &'t [Option<&'t [u8]>],
    /// How many instructions write each register.
    writes: Vec<usize>,
    registers: HashMap<Register, Address>,
    /// The addresses that have been stored in slots since the last label, by offset.
    stored: HashMap<SlotId, HashMap<i64, Address>>,
}

impl Known<'_> {
    fn address(&self, operand: Operand) -> Option<Address> {
        match operand {
            Operand::Address(place, offset) => Some(Address { place, offset, converted: false }),
            Operand::Register(register) => self.registers.get(&register).copied(),
            _ => None,
        }
    }

    fn text(&self, address: Address) -> Option<&[u8]> {
        let Place::Static(id) = address.place else { return None };
        self.texts[id.0]?.get(usize::try_from(address.offset).ok()?..).map(format::until_nul)
    }

    /// Notes what `instruction` does, and makes it name the slot that it accesses.
    fn follow(&mut self, instruction: &mut Instruction, function: &Function) {
        let first = instruction.inputs.first().and_then(|&it| self.address(it));
        let result = match (&instruction.op, first) {
            (Op::Memory(_), _) => self.access(instruction, first, function),
            (Op::Data(DataOp::Move(1), ty), _) if ty.bits() == 64 => first,
            (Op::Integer(IntegerOp::Add { .. }, ty), Some(first)) if ty.bits() == 64 => {
                let Operand::Immediate(bytes) = instruction.inputs[1] else { return };
                Some(Address { offset: first.offset.wrapping_add(bytes as i64), ..first })
            }
            (Op::Address(op, space, Type::U64), Some(first)) => match (op, space, first.place) {
                (AddressOp::ToGeneric, Space::Global | Space::Const, Place::Static(_)) => {
                    Some(first)
                }
                (AddressOp::ToGeneric, Space::Local, Place::Slot(_)) if !first.converted => {
                    Some(Address { converted: true, ..first })
                }
                (AddressOp::FromGeneric, Space::Local, _) if first.converted => {
                    Some(Address { converted: false, ..first })
                }
                _ => None,
            },
            (Op::Control(Control::Label(_) | Control::Call(..)), _) => return self.stored.clear(),
            _ => None,
        };
        if let (Some(address), &[Some(register)]) = (result, &instruction.results[..])
            && self.writes[register.0] == 1
        {
            self.registers.insert(register, address);
        }
    }

    /// Gives the address that a load reads from memory.
    fn access(
        &mut self,
        instruction: &mut Instruction,
        base: Option<Address>,
        function: &Function,
    ) -> Option<Address> {
        let Op::Memory(access) = &mut instruction.op else { return None };
        let (slot, offset) = match base {
            Some(Address { place: Place::Slot(slot), offset, converted })
                if function.slots[slot.0].space == Space::Local
                    && access.space == if converted { Space::Generic } else { Space::Local }
                    && !matches!(access.op, MemoryOp::Atomic(_)) =>
            {
                (slot, offset.wrapping_add(access.offset))
            }
            _ => {
                let may_be_local = matches!(access.space, Space::Local | Space::Generic);
                if may_be_local && !matches!(access.op, MemoryOp::Load { .. }) {
                    self.stored.clear();
                }
                return None;
            }
        };
        (access.space, access.offset) = (Space::Local, offset);
        instruction.inputs[0] = Operand::Address(Place::Slot(slot), 0);
        let size = i64::from(access.ty.bytes());
        if access.op != MemoryOp::Store {
            return self.stored.get(&slot)?.get(&offset).copied().filter(|_| size == 8);
        }
        for (lane, &value) in (0..).zip(&instruction.inputs[1..]) {
            let value = self.address(value).filter(|_| size == 8 && instruction.guard.is_none());
            let (stored, offset) =
                (self.stored.entry(slot).or_default(), offset.wrapping_add(lane * size));
            for near in -7..size {
                stored.remove(&offset.wrapping_add(near));
            }
            stored.extend(value.map(|value| (offset, value)));
        }
        None
    }

    /// Appends the literal form of `print`, if it has one.
    fn rewrite(&self, print: &Instruction, function: &mut Function) -> Option<()> {
        let &[fifo, format, buffer] = &print.inputs[..] else { return None };
        let literal = |address: Address| {
            self.text(address).map(|_| Operand::Address(address.place, address.offset))
        };
        let (format, span) = (self.address(format)?, print.span);
        let (mut inputs, mut loads, mut end) = (vec![fifo, literal(format)?], Vec::new(), 0_u64);
        for argument in format::pieces(self.text(format)?).flat_map(|piece| piece.arguments()) {
            let Address { place: Place::Slot(slot), offset, converted: true } =
                self.address(buffer)?
            else {
                return None;
            };
            end = end.next_multiple_of(argument.bytes()) + argument.bytes();
            let end = u64::try_from(offset).ok()?.checked_add(end)?;
            if end > function.slots[slot.0].layout.size || inputs.len() == 2 + ARGUMENT_LIMIT {
                return None;
            }
            let offset = (end - argument.bytes()) as i64;
            if argument == Argument::String {
                inputs.push(literal(*self.stored.get(&slot)?.get(&offset)?)?);
                continue;
            }
            let ty = if argument == Argument::Narrow { Type::U32 } else { Type::U64 };
            let (op, register) =
                (MemoryOp::Load { read_only: false }, function.new_register(Type::U64));
            let (space, order, scope) = (Space::Local, Order::Weak, Scope::Cta);
            let op = Op::Memory(Memory { op, space, ty, lanes: 1, offset, order, scope });
            let (results, place) = (vec![Some(register)], Operand::Address(Place::Slot(slot), 0));
            loads.push(Instruction { guard: None, op, results, inputs: vec![place], span });
            inputs.push(Operand::Register(register));
        }
        let count = inputs.len() as u32 - 2;
        let (op, result) =
            (Op::Data(DataOp::Move(1), Type::S32), vec![Operand::Immediate(count.into())]);
        function.body.extend(loads.into_iter().chain([
            instruction(SystemOp::PrintLiteral(count), None, inputs, span),
            Instruction { op, inputs: result, ..print.clone() },
        ]));
        Some(())
    }
}

/// A register or a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Register(Register),
    Slot(SlotId),
}

/// Removes what computed and passed the buffers' addresses, with all else of its kind that is unused.
fn remove_unused(function: &mut Function) {
    let written = |instruction: &Instruction| match (&instruction.op, &instruction.results[..]) {
        (Op::Memory(access), results) if access.space == Space::Local => {
            match (access.op, results, instruction.inputs[0]) {
                (MemoryOp::Load { .. }, &[Some(register)], _) => Some(Cell::Register(register)),
                (MemoryOp::Store, _, Operand::Address(Place::Slot(slot), _)) => {
                    (slot.0 >= function.parameter_count).then_some(Cell::Slot(slot))
                }
                _ => None,
            }
        }
        (Op::Data(..) | Op::Integer(..) | Op::Address(..), &[Some(register)]) => {
            Some(Cell::Register(register))
        }
        _ => None,
    };
    let (mut writers, mut needed) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for (index, instruction) in function.body.iter().enumerate() {
        match written(instruction) {
            Some(cell) => writers.entry(cell).or_default().push(index),
            None => needed.push(index),
        }
    }
    while let Some(index) = needed.pop() {
        let Instruction { guard, op, inputs, .. } = &function.body[index];
        let lent = if let Op::Control(Control::Call(_, lent)) = op { &lent[..] } else { &[] };
        let read = inputs.iter().chain(guard).filter_map(|input| match *input {
            Operand::Register(register) | Operand::Not(register) => Some(Cell::Register(register)),
            Operand::Address(Place::Slot(slot), _) => Some(Cell::Slot(slot)),
            _ => None,
        });
        let read = read.chain(lent.iter().copied().map(Cell::Slot));
        needed.extend(read.filter_map(|cell| writers.remove(&cell)).flatten());
    }
    let unused: HashSet<_> = writers.into_values().flatten().collect();
    let mut indices = 0..;
    function.body.retain(|_| indices.next().is_some_and(|index| !unused.contains(&index)));
}
