//! Appends instructions to a function.

use ptx_parser::Span;

use crate::op::{BitOp, Compare, Control, DataOp, Logic, Op, Relation};
use crate::program::{Function, Instruction, Label, Operand, Register};
use crate::types::Type;

pub(super) struct Code {
    pub function: Function,
    /// The text that new instructions are put down to.
    pub span: Span,
}

impl Code {
    pub fn new(function: Function, span: Span) -> Self {
        Self { function, span }
    }

    pub fn instruction(&self, op: Op) -> Instruction {
        Instruction { guard: None, op, results: Vec::new(), inputs: Vec::new(), span: self.span }
    }

    pub fn push(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        let (results, inputs) = (results.iter().copied().map(Some).collect(), inputs.to_vec());
        self.function.body.push(Instruction { results, inputs, ..self.instruction(op) });
    }

    /// Appends `op`, and gives its first result.
    pub fn value(&mut self, op: Op, inputs: &[Operand]) -> Operand {
        let types = op.signature().results;
        let results: Vec<_> = types.into_iter().map(|ty| self.function.new_register(ty)).collect();
        self.push(op, &results, inputs);
        Operand::Register(results[0])
    }

    pub fn set(&mut self, register: Register, value: Operand) {
        let ty = self.function.registers[register.0];
        self.push(Op::Data(DataOp::Move(1), ty), &[register], &[value]);
    }

    pub fn logic(&mut self, op: Logic, ty: Type, left: Operand, right: Operand) -> Operand {
        self.value(Op::Bits(BitOp::Logic(op), ty), &[left, right])
    }

    pub fn compare(&mut self, left: Operand, relation: Relation, right: Operand) -> Operand {
        let (ty, result) = (Type::U32, Type::Pred);
        let op = Compare { relation, if_unordered: false, ty, ftz: false, combine: None, result };
        self.value(Op::Compare(op), &[left, right])
    }

    pub fn label(&mut self) -> Label {
        self.function.new_label()
    }

    pub fn place(&mut self, label: Label) {
        self.push(Op::Control(Control::Label(label)), &[], &[]);
    }

    pub fn place_new(&mut self) -> Label {
        let label = self.label();
        self.place(label);
        label
    }

    pub fn branch(&mut self, guard: Option<Operand>, to: Label) {
        let branch = self.instruction(Op::Control(Control::Branch(to)));
        self.function.body.push(Instruction { guard, ..branch });
    }

    pub fn skip_unless(&mut self, condition: Operand, to: Label) {
        let opposite = self.value(Op::Bits(BitOp::Not, Type::Pred), &[condition]);
        self.branch(Some(opposite), to);
    }
}
