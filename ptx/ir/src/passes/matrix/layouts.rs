//! Splits products into changes of layout and native products, and makes as few changes as it can.
//!
//! One walk down the body tracks which value each register holds, and which values have a native
//! copy. So a factor is converted once, or loaded natively in the first place, and a sum stays
//! native along a chain and around a loop. Every result is still converted back to its PTX
//! registers; LLVM drops the conversions that nothing reads.
//!
//! A change of layout needs all 32 lanes. It is put only where they must be together if its result
//! is used: at a product, at a load of a matrix, and at the only way into or out of a loop.

use std::collections::HashMap;

use super::flow::{Arrival, Flow, Loop};
use crate::op::matrix::{MatrixOp, Mma, Side};
use crate::op::{Control, DataOp, Op};
use crate::program::{Function, Instruction, Operand, Register};
use crate::types::Type;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Constant(u64),
    /// The result of this number, of the instruction at a position.
    Result(usize, usize),
    /// What the register holds on arrival at a position.
    Found(usize, Register),
}

/// A matrix that may have a native copy.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Factor(Side, Vec<Value>),
    /// With its rows of blocks, and its type.
    Sum(Vec<Value>, u32, u8),
}

impl Key {
    fn sum(mma: Mma, values: Vec<Value>) -> Self {
        Self::Sum(values, mma.rows, mma.addend as u8)
    }
}

enum Fact {
    Value(Register),
    Native(Key),
}

/// A loop that the walk is in.
struct Open {
    shape: Loop,
    /// What the registers that it writes hold before it.
    initial: HashMap<Register, Value>,
    sums: Vec<Candidate>,
}

/// A sum that comes from the head of a loop, and so perhaps from the round before.
struct Candidate {
    mma: Mma,
    registers: Vec<Register>,
    native: Vec<Register>,
    /// The position, and the place among the additions there, of the instruction that converts it.
    conversion: (usize, usize),
}

struct Walk<'a> {
    function: &'a mut Function,
    body: &'a [Instruction],
    position: usize,
    /// What to put before each instruction of the body.
    additions: Vec<Vec<Option<Instruction>>>,
    /// The registers that never hold anything else.
    constants: HashMap<Register, Option<u64>>,
    values: HashMap<Register, Value>,
    /// With the position at which each became known.
    natives: HashMap<Key, (usize, Vec<Register>)>,
    learnt: Vec<(usize, Fact)>,
    loops: Vec<Open>,
}

pub(super) fn convert_once(function: &mut Function) {
    let mut flow = Flow::of(function);
    let body = std::mem::take(&mut function.body);
    let (values, natives, learnt, loops) = Default::default();
    let (additions, constants) = (vec![Vec::new(); body.len() + 1], constants(&body));
    let mut walk = Walk {
        function,
        body: &body,
        position: 0,
        additions,
        constants,
        values,
        natives,
        learnt,
        loops,
    };
    for (position, instruction) in body.iter().enumerate() {
        walk.position = position;
        match (&instruction.op, splittable(instruction)) {
            (&Op::Control(Control::Label(label)), _) => walk.arrive(flow.arrival(&body, label)),
            (_, Some(mma)) => walk.multiply(mma, instruction),
            _ => walk.execute(instruction),
        }
        while let Some(open) = walk.loops.pop_if(|open| open.shape.end <= position) {
            walk.close(open);
        }
    }
    let additions = walk.additions;
    for (added, instruction) in additions.into_iter().zip(body) {
        function.body.extend(added.into_iter().flatten());
        function.body.extend(splittable(&instruction).is_none().then_some(instruction));
    }
}

fn splittable(instruction: &Instruction) -> Option<Mma> {
    let Op::Matrix(MatrixOp::Mma(mma)) = instruction.op else { return None };
    let is_simple = instruction.guard.is_none() && mma.sparse.is_none();
    (is_simple && mma.may_be_native() && mma.addend == mma.result).then_some(mma)
}

fn constants(body: &[Instruction]) -> HashMap<Register, Option<u64>> {
    let mut constants = HashMap::new();
    for Instruction { op, results, inputs, .. } in body {
        let constant = match (op, &inputs[..]) {
            (Op::Data(DataOp::Move(1), _), &[Operand::Immediate(bits)]) => Some(bits),
            _ => None,
        };
        for &register in results.iter().flatten() {
            constants.entry(register).and_modify(|known| *known = None).or_insert(constant);
        }
    }
    constants
}

fn read(registers: &[Register]) -> Vec<Operand> {
    registers.iter().copied().map(Operand::Register).collect()
}

fn copy(count: usize) -> Op {
    Op::Data(DataOp::Move(count as u32), Type::B32)
}

impl Walk<'_> {
    fn value(&mut self, register: Register) -> Value {
        if let Some(&Some(bits)) = self.constants.get(&register) {
            return Value::Constant(bits);
        }
        if !self.values.contains_key(&register) {
            self.assign(register, Value::Found(self.position, register));
        }
        self.values[&register]
    }

    fn values_of(&mut self, operands: &[Operand]) -> Option<Vec<Value>> {
        let value = |operand: &Operand| match *operand {
            Operand::Register(register) => Some(self.value(register)),
            Operand::Immediate(bits) => Some(Value::Constant(bits)),
            _ => None,
        };
        operands.iter().map(value).collect()
    }

    fn assign(&mut self, register: Register, value: Value) {
        self.values.insert(register, value);
        self.learnt.push((self.position, Fact::Value(register)));
    }

    fn remember(&mut self, key: Key, native: &[Register]) {
        self.natives.insert(key.clone(), (self.position, native.to_vec()));
        self.learnt.push((self.position, Fact::Native(key)));
    }

    fn forget_from(&mut self, position: usize) {
        while let Some((_, fact)) = self.learnt.pop_if(|(since, _)| *since >= position) {
            match fact {
                Fact::Value(register) => drop(self.values.remove(&register)),
                Fact::Native(key) => drop(self.natives.remove(&key)),
            }
        }
    }

    /// Puts an instruction before the one at `position`.
    fn insert(&mut self, position: usize, op: Op, results: &[Register], inputs: Vec<Operand>) {
        let (results, span) =
            (results.iter().copied().map(Some).collect(), self.body[self.position].span);
        self.additions[position].push(Some(Instruction { guard: None, op, results, inputs, span }));
    }

    /// The same, with new registers for its results.
    fn compute(&mut self, position: usize, op: MatrixOp, inputs: Vec<Operand>) -> Vec<Register> {
        let types = op.signature().results;
        let results: Vec<_> = types.into_iter().map(|ty| self.function.new_register(ty)).collect();
        self.insert(position, Op::Matrix(op), &results, inputs);
        results
    }

    fn execute(&mut self, instruction: &Instruction) {
        let is_copy = matches!(instruction.op, Op::Data(DataOp::Move(_), _));
        let copied = (is_copy && instruction.guard.is_none())
            .then(|| self.values_of(&instruction.inputs))
            .flatten();
        for (index, result) in instruction.results.iter().enumerate() {
            let own = Value::Result(self.position, index);
            if let &Some(register) = result {
                self.assign(register, copied.as_ref().map_or(own, |values| values[index]));
            }
        }
    }

    fn multiply(&mut self, mma: Mma, instruction: &Instruction) {
        let [left, right, addend, _] = mma.operands(&instruction.inputs);
        let (here, steps, mut inputs) = (self.position, mma.steps as usize, Vec::new());
        for blocks in left.chunks(mma.rows as usize) {
            inputs.extend(self.factor(Side::A, blocks));
        }
        for step in 0..steps {
            let blocks: Vec<_> = right.iter().skip(step).step_by(steps).copied().collect();
            inputs.extend(self.factor(Side::B, &blocks));
        }
        inputs.extend(match self.values_of(addend) {
            Some(values) => self.sum(mma, here, addend, values),
            None => self.compute(here, MatrixOp::SumToNative(mma), addend.to_vec()),
        });
        let native = self.compute(here, MatrixOp::NativeMma(mma), read(&inputs));
        let (op, inputs) = (Op::Matrix(MatrixOp::SumFromNative(mma)), read(&native));
        self.additions[here].push(Some(Instruction { op, inputs, ..instruction.clone() }));
        self.execute(instruction);
        let results = (0..addend.len()).map(|index| Value::Result(here, index));
        self.remember(Key::sum(mma, results.collect()), &native);
    }

    /// One step of a factor, in the native layout.
    fn factor(&mut self, side: Side, blocks: &[Operand]) -> Vec<Register> {
        let convert = MatrixOp::FactorToNative(side, blocks.len() as u32);
        let Some(values) = self.values_of(blocks) else {
            return self.compute(self.position, convert, blocks.to_vec());
        };
        let (ends, key) = ((values[0], values[values.len() - 1]), Key::Factor(side, values));
        if let Some((_, native)) = self.natives.get(&key) {
            return native.clone();
        }
        let native = if let (Value::Result(load, first), Value::Result(other, second)) = ends
            && let Instruction { guard: None, op, inputs, .. } = &self.body[load]
            && let &Op::Matrix(MatrixOp::Load(access)) = op
            && (load == other && access.can_load_native())
        {
            let op = MatrixOp::LoadNative(access, side, [first as u32, second as u32]);
            self.compute(load, op, inputs.clone())
        } else {
            self.compute(self.position, convert, blocks.to_vec())
        };
        self.remember(key, &native);
        native
    }

    /// The native copy of a sum that `operands` hold just before `position`.
    fn sum(
        &mut self,
        mma: Mma,
        position: usize,
        operands: &[Operand],
        values: Vec<Value>,
    ) -> Vec<Register> {
        let known = self.natives.get(&Key::sum(mma, values.clone()));
        if let Some((_, native)) = known.filter(|(since, _)| *since < position) {
            return native.clone();
        }
        let input = |(&operand, &value): (&Operand, &Value)| match value {
            Value::Constant(bits) => Operand::Immediate(bits),
            _ => operand,
        };
        let conversion = (position, self.additions[position].len());
        let inputs = operands.iter().zip(&values).map(input).collect();
        let native = self.compute(position, MatrixOp::SumToNative(mma), inputs);
        if let Some(open) = self.loops.last_mut() {
            let from_head = |value: &Value| match *value {
                Value::Found(at, register) if at == open.shape.head => Some(register),
                _ => None,
            };
            if let Some(registers) = values.iter().map(from_head).collect() {
                open.sums.push(Candidate { mma, registers, native: native.clone(), conversion });
            }
        }
        native
    }

    fn arrive(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Unknown => self.forget_from(0),
            Arrival::Forward(earliest) => self.forget_from(earliest),
            Arrival::Loop(earliest, shape) => {
                self.forget_from(earliest);
                let known = |register: &Register| Some((*register, *self.values.get(register)?));
                let initial = shape.written.iter().filter_map(known).collect();
                for &register in &shape.written {
                    self.assign(register, Value::Found(shape.head, register));
                }
                if shape.is_simple {
                    self.loops.push(Open { shape, initial, sums: Vec::new() });
                }
            }
        }
    }

    /// At a loop's last branch: carries round it each sum that is native here too.
    fn close(&mut self, Open { shape, initial, sums }: Open) {
        let (mut carriers, mut carried) = (Vec::new(), Vec::new());
        for Candidate { mma, registers, native, conversion } in sums {
            let values: Vec<_> = registers.iter().map(|&register| self.value(register)).collect();
            let Some((_, last)) = self.natives.get(&Key::sum(mma, values.clone())).cloned() else {
                continue;
            };
            self.additions[conversion.0][conversion.1] = None;
            // A value that is not known gets a name that nothing else has.
            let before =
                |r: &Register| initial.get(r).copied().unwrap_or(Value::Found(usize::MAX, *r));
            let before = registers.iter().map(before).collect();
            let first = self.sum(mma, shape.head, &read(&registers), before);
            self.insert(shape.head, copy(native.len()), &native, read(&first));
            if shape.leaves_at_end && matches!(values[0], Value::Result(at, _) if at > shape.head) {
                self.convert_after(&shape, mma, &last, &values);
            }
            carriers.extend(native);
            carried.extend(last);
        }
        if !carried.is_empty() {
            self.insert(shape.end, copy(carried.len()), &carriers, read(&carried));
        }
    }

    /// Converts a sum again after its loop, so that nothing may need the conversion inside.
    fn convert_after(&mut self, shape: &Loop, mma: Mma, native: &[Register], values: &[Value]) {
        let converted = self.compute(shape.end + 1, MatrixOp::SumFromNative(mma), read(native));
        for &register in &shape.written {
            let held = self.values.get(&register);
            if let Some(index) = values.iter().position(|value| Some(value) == held) {
                self.insert(shape.end + 1, copy(1), &[register], read(&converted[index..=index]));
            }
        }
    }
}
