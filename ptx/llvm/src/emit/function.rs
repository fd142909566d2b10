//! One function's body: registers, operands, control flow, and which file emits each instruction.
//!
//! Every register is a stack slot, and LLVM's first passes turn those into SSA values.

use inkwell::basic_block::BasicBlock;
use inkwell::values::BasicValue;
use ptx_ir::Type;
use ptx_ir::op::{AddressOp, Control, Op, Space};
use ptx_ir::program::{Function, Instruction, Operand, Place, Register};

use super::special::GridPiece;
use super::system::Stack;
use super::{
    Shared, bits, bytes, compare, convert, float, integer, memory, spaces, special, sync, system,
    video, warp,
};
use crate::builder::{Atomicity, Builder, Value, built, raw_arguments};

struct Body<'a, 's> {
    shared: &'s Shared<'a>,
    b: &'a Builder<'a>,
    function: &'a Function,
    is_kernel: bool,
    registers: Vec<Value<'a>>,
    slots: Vec<Value<'a>>,
    labels: Vec<BasicBlock<'a>>,
    grid_piece: Option<GridPiece<'a>>,
    stack: Stack<'a>,
}

pub(super) fn define(shared: &Shared<'_>, index: usize) {
    let (b, function) = (shared.b, &shared.program.functions[index]);
    let declared = shared.functions[index];
    b.llvm.position_at_end(b.context.append_basic_block(declared, ""));

    let mut slots: Vec<_> = declared.get_param_iter().map(|parameter| b.value(parameter)).collect();
    let extra = slots.split_off(function.parameter_count);
    for slot in &function.slots[function.parameter_count..] {
        let memory = built(b.llvm.build_alloca(bytes(b, slot.layout.size), ""));
        let alloca = memory.as_instruction_value().expect("an alloca is never folded");
        alloca.set_alignment(slot.layout.align as u32).expect("an alignment is a power of two");
        slots.push(b.value(memory));
    }
    let new_register = |&ty| b.value(built(b.llvm.build_alloca(b.ty(ty), "")));
    let new_label = |_| b.context.append_basic_block(declared, "");
    let body = Body {
        shared,
        b,
        function,
        is_kernel: index == 0,
        registers: function.registers.iter().map(new_register).collect(),
        slots,
        labels: (0..function.label_count).map(new_label).collect(),
        grid_piece: shared.split_grid.then(|| GridPiece { first: extra[0], total: extra[1] }),
        stack: match index {
            _ if !shared.takes_stack => Stack::UNTAKEN,
            0 => Stack::of_kernel(b),
            _ => Stack::of_callee(extra[extra.len() - 1]),
        },
    };
    if let Some(spill) = &shared.spill {
        if body.is_kernel {
            spill.take_slot(&extra[extra.len() - super::spill::ARGUMENTS..]);
        }
        spill.enter();
    }
    for instruction in &function.body {
        match instruction.guard {
            Some(guard) => b.when(body.read(guard, Type::Pred), || body.instruction(instruction)),
            None => body.instruction(instruction),
        }
    }
    built(b.llvm.build_unreachable());
}

impl<'a> Body<'a, '_> {
    fn instruction(&self, instruction: &Instruction) {
        let (b, flushes_f32) = (self.b, self.shared.program.flushes_f32);
        let typed = instruction.inputs.iter().zip(instruction.op.signature().inputs);
        let inputs: &[_] = &typed.map(|(&input, ty)| self.read(input, ty)).collect::<Vec<_>>();
        let results = match instruction.op {
            Op::Integer(op, ty) => integer::emit(b, op, ty, inputs),
            Op::Bits(op, ty) => vec![bits::emit(b, op, ty, inputs)],
            Op::Video(ref op) => vec![video::emit(op, inputs)],
            Op::Float(op) => vec![float::emit(b, op, inputs, flushes_f32)],
            Op::Compare(op) => compare::emit(b, op, inputs, flushes_f32),
            Op::Convert(op) => vec![convert::emit(b, op, inputs)],
            Op::Data(op, ty) => convert::data(b, op, ty, inputs),
            Op::Memory(access) => {
                // Going through the variable's own pointer lets LLVM keep it in registers.
                let base = match instruction.inputs[0] {
                    Operand::Address(place, offset) => self.pointer(place, offset),
                    _ => inputs[0].pointer(access.space),
                };
                memory::emit(b, access, base.offset(access.offset), &inputs[1..], flushes_f32)
            }
            Op::Address(AddressOp::IsIn, space, _) => {
                vec![spaces::contains(self.shared, space, inputs[0])]
            }
            Op::Address(op, space, _) => {
                vec![spaces::convert(b, op == AddressOp::ToGeneric, space, inputs[0])]
            }
            Op::Sync(op) => sync::emit(b, op, inputs, self.shared.tally).into_iter().collect(),
            Op::Matrix(op) => super::matrix::emit(b, op, inputs),
            Op::Threads(op) => {
                super::threads::emit(b, op, inputs, self.shared.tally).into_iter().collect()
            }
            Op::Texture(op) => super::texture::emit(b, op, inputs),
            Op::Warp(op, ty) => warp::emit(b, op, ty, inputs),
            Op::Control(Control::System(op)) => {
                Vec::from_iter(system::emit(b, op, inputs, self.stack))
            }
            Op::Control(ref control) => return self.control(control, inputs),
        };
        assert_eq!(results.len(), instruction.results.len(), "results of {:?}", instruction.op);
        for (&register, value) in instruction.results.iter().zip(results) {
            if let Some(register) = register {
                let ty = b.ty(self.function.registers[register.index()]);
                self.registers[register.index()].store(value.reinterpret(ty), Atomicity::Plain);
            }
        }
    }

    fn read(&self, operand: Operand, ty: Type) -> Value<'a> {
        let value = match operand {
            Operand::Register(register) => self.register(register),
            Operand::Not(register) => !self.register(register),
            Operand::Immediate(bits) => self.b.int(ty.bits(), bits),
            Operand::Special(name) => {
                let spilled = self.shared.spill.as_ref().and_then(|it| it.size(name));
                spilled
                    .unwrap_or_else(|| special::read(self.b, name, self.grid_piece))
                    .fit(ty.bits())
            }
            Operand::Address(place, offset) => {
                let spilled = self.spilled(place).map(|it| it + offset);
                spilled.unwrap_or_else(|| self.pointer(place, offset).address()).fit(ty.bits())
            }
        };
        value.reinterpret(self.b.ty(ty))
    }

    fn register(&self, register: Register) -> Value<'a> {
        let ty = self.b.ty(self.function.registers[register.index()]);
        self.registers[register.index()].load(ty, Atomicity::Plain)
    }

    /// The address of a shared variable that is kept in global memory.
    fn spilled(&self, place: Place) -> Option<Value<'a>> {
        let Place::Static(id) = place else { return None };
        self.shared.spill.as_ref()?.address(id.index())
    }

    fn pointer(&self, place: Place, offset: i64) -> Value<'a> {
        if let Some(address) = self.spilled(place) {
            return address.pointer(Space::Shared).offset(offset);
        }
        match place {
            Place::Static(id) => self.shared.statics[id.index()].offset(offset),
            Place::Slot(id) => self.slots[id.index()].offset(offset),
        }
    }

    /// Always leaves the builder in a block that is open, even if nothing can reach it.
    fn control(&self, control: &Control, inputs: &[Value<'a>]) {
        let b = self.b;
        match control {
            Control::Label(label) => b.continue_in(self.labels[label.index()]),
            Control::Branch(label) => {
                built(b.llvm.build_unconditional_branch(self.labels[label.index()]));
                b.llvm.position_at_end(b.block());
            }
            Control::BranchIndexed(labels) => {
                let targets = labels.iter().map(|label| self.labels[label.index()]);
                let cases: Vec<_> = (0..).map(|index| b.u32(index).int()).zip(targets).collect();
                built(b.llvm.build_switch(inputs[0].int(), cases[0].1, &cases[1..]));
                b.llvm.position_at_end(b.block());
            }
            Control::Call(callee, lent) => {
                let mut arguments: Vec<_> = lent.iter().map(|id| self.slots[id.index()]).collect();
                arguments
                    .extend(self.grid_piece.iter().flat_map(|piece| [piece.first, piece.total]));
                arguments.extend(self.stack.argument());
                let callee = self.shared.functions[callee.index()];
                let call = built(b.llvm.build_call(callee, &raw_arguments(&arguments), ""));
                let mut exited = b.value(call.try_as_basic_value().unwrap_basic());
                if self.shared.may_await_failure {
                    exited = system::as_if_going_on(exited);
                }
                b.when(exited, || self.leave(true));
            }
            Control::System(_) => unreachable!("it has results, like other instructions"),
            Control::Return => self.leave(false),
            // Ending the wave would end the other lanes too, so the thread unwinds instead.
            Control::Exit => self.leave(true),
        }
    }

    fn leave(&self, exited: bool) {
        let (b, exited) = (self.b, self.b.bool(exited).raw);
        if let Some(spill) = self.shared.spill.as_ref().filter(|_| self.is_kernel) {
            spill.leave();
        }
        built(b.llvm.build_return(if self.is_kernel { None } else { Some(&exited) }));
        b.llvm.position_at_end(b.block());
    }
}
