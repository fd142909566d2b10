//! One function: its parameters, its scopes and its statements.

use std::collections::HashMap;

use ptx_parser::Span;
use ptx_parser::ast::{self, LabelRange, StateSpace, Statement};

use super::Globals;
use super::scopes::{Binding, Scope};
use super::threads::clusters;
use crate::diagnostic::{Fault, Result};
use crate::layout::Layout;
use crate::op::{Control, Memory, MemoryOp, Op, Order, Scope as MemoryScope, Space};
use crate::program::{Function, Instruction, Label, Operand, Place, Register, SlotId};
use crate::types::Type;

/// How deep scopes may nest. It bounds the cost of looking up a name.
const SCOPE_LIMIT: usize = 256;

/// The state of decoding one function.
pub(super) struct Decoder<'a, 'm> {
    pub globals: &'a mut Globals<'m>,
    pub function: Function,
    pub is_kernel: bool,
    /// The open scopes, the outermost first.
    pub scopes: Vec<Scope<'a>>,
    /// Where `ret` goes: results that are kept in registers are handed over there.
    pub epilogue: Label,
    pub carry: Register,
    /// For each long list of branch targets, the one branch through it and that one's index.
    pub tables: HashMap<*const LabelRange<'a>, (Label, Register)>,
    /// The guard and the text of the PTX instruction being decoded.
    pub guard: Option<Operand>,
    pub span: Span,
}

pub(super) fn function<'a>(
    globals: &'a mut Globals<'_>,
    syntax: &'a ast::Function<'a>,
) -> Result<Function> {
    globals.has_clusters |= clusters::asks_for_clusters(syntax);
    clusters::check_barriers(syntax.body.as_deref().unwrap_or_default())?;
    let mut function = Function { name: syntax.name.into(), ..Function::default() };
    let mut decoder = Decoder {
        globals,
        carry: function.new_register(Type::Pred),
        epilogue: function.new_label(),
        function,
        is_kernel: syntax.is_kernel,
        scopes: vec![Scope::default()],
        tables: HashMap::new(),
        guard: None,
        span: syntax.span,
    };
    let results = decoder.parameters(&syntax.returns)?;
    for (slot, first, lanes) in decoder.parameters(&syntax.parameters)? {
        decoder.load_registers(slot, first, lanes);
    }
    decoder.function.parameter_count = decoder.function.slots.len();
    decoder.statements(syntax.body.as_deref().unwrap_or_default())?;

    (decoder.guard, decoder.span) = (None, syntax.span);
    decoder.control(Control::Label(decoder.epilogue));
    for (slot, first, lanes) in results {
        decoder.store_registers(slot, first, lanes);
    }
    decoder.control(Control::Return);
    Ok(decoder.function)
}

impl<'a> Decoder<'a, '_> {
    /// Appends an instruction that stands for (part of) the one being decoded.
    pub fn push(&mut self, op: Op, results: Vec<Option<Register>>, inputs: Vec<Operand>) {
        let (guard, span) = (self.guard, self.span);
        self.function.body.push(Instruction { guard, op, results, inputs, span });
    }

    /// Appends `op`, and gives its one result in a new register.
    pub fn compute(&mut self, op: Op, inputs: Vec<Operand>) -> Operand {
        let result = self.function.new_register(op.signature().results[0]);
        self.push(op, vec![Some(result)], inputs);
        Operand::Register(result)
    }

    pub fn control(&mut self, control: Control) {
        self.push(Op::Control(control), Vec::new(), Vec::new());
    }

    /// Has `decode` append instructions that run only where `guard` holds.
    pub fn guarded<T>(&mut self, guard: Operand, decode: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.guard.replace(guard);
        let result = decode(self);
        self.guard = outer;
        result
    }

    /// Makes a branch of the instruction's guard, so that `decode` may use labels and guards of its
    /// own, or write the predicate.
    pub fn unguarded(&mut self, decode: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let opposite = match self.guard.take() {
            None => return decode(self),
            Some(Operand::Register(register)) => Operand::Not(register),
            Some(Operand::Not(register)) => Operand::Register(register),
            Some(_) => return Err(Fault::malformed("a guard must be a predicate")),
        };
        let after = self.function.new_label();
        self.guarded(opposite, |this| this.control(Control::Branch(after)));
        decode(self)?;
        self.control(Control::Label(after));
        Ok(())
    }

    /// Fills `lanes` registers in a row from a slot.
    pub fn load_registers(&mut self, slot: SlotId, first: Register, lanes: u32) {
        let (place, ty) = (Place::Slot(slot), self.function.registers[first.0]);
        for lane in 0..lanes {
            let op = self.access(
                MemoryOp::Load { read_only: false },
                place,
                (lane * ty.bytes()).into(),
                ty,
            );
            self.push(
                op,
                vec![Some(Register(first.0 + lane as usize))],
                vec![Operand::Address(place, 0)],
            );
        }
    }

    pub fn store_registers(&mut self, slot: SlotId, first: Register, lanes: u32) {
        let ty = self.function.registers[first.0];
        for lane in 0..lanes {
            let value = Operand::Register(Register(first.0 + lane as usize));
            self.store(Place::Slot(slot), (lane * ty.bytes()).into(), ty, value);
        }
    }

    pub fn load(&mut self, place: Place, ty: Type) -> Operand {
        self.load_at(place, 0, ty)
    }

    pub fn load_at(&mut self, place: Place, offset: i64, ty: Type) -> Operand {
        let op = self.access(MemoryOp::Load { read_only: true }, place, offset, ty);
        self.compute(op, vec![Operand::Address(place, 0)])
    }

    pub fn store(&mut self, place: Place, offset: i64, ty: Type, value: Operand) {
        let op = self.access(MemoryOp::Store, place, offset, ty);
        self.push(op, Vec::new(), vec![Operand::Address(place, 0), value]);
    }

    fn access(&self, op: MemoryOp, place: Place, offset: i64, ty: Type) -> Op {
        let (space, order, scope) = (self.space_of(place), Order::Weak, MemoryScope::Cta);
        Op::Memory(Memory { op, space, ty, lanes: 1, offset, order, scope })
    }

    /// Gives each parameter a slot. Returns those that the body sees as registers.
    fn parameters(
        &mut self,
        list: &'a [ast::Variable<'a>],
    ) -> Result<Vec<(SlotId, Register, u32)>> {
        let mut in_registers = Vec::new();
        for parameter in list {
            let layout = Layout::of(parameter)?;
            let space = if self.is_kernel { Space::Param } else { Space::Local };
            let slot = self.new_slot(space, layout);
            let binding = match (parameter.space, Type::from_name(parameter.ty)) {
                (StateSpace::Param, None) if self.is_kernel => self.handle_in(slot, parameter.ty),
                (StateSpace::Param, _) => Binding::Memory(Place::Slot(slot), layout.stride),
                (StateSpace::Reg, Some(ty)) if parameter.dimensions.is_empty() => {
                    let first = Register(self.function.registers.len());
                    self.function.registers.extend((0..parameter.lanes).map(|_| ty));
                    in_registers.push((slot, first, parameter.lanes));
                    Binding::Registers(first, parameter.lanes)
                }
                _ => {
                    let message = "a parameter must be `.param`, or a register and no array";
                    return Err(Fault::malformed(message).at(parameter.span));
                }
            };
            self.scopes[0].bind(parameter.name, binding).map_err(|f| f.at(parameter.span))?;
        }
        Ok(in_registers)
    }

    fn statements(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        let mut scopes = self.scopes_with_labels(statements)?.into_iter();
        self.scopes.extend(scopes.next());
        for statement in statements {
            match statement {
                Statement::OpenScope => self.scopes.extend(scopes.next()),
                Statement::CloseScope => drop(self.scopes.pop()),
                &Statement::Label(name, span) => {
                    (self.guard, self.span) = (None, span);
                    self.control(Control::Label(self.label(name)?));
                }
                Statement::Variable(variable) => {
                    let innermost = self.scopes.len() - 1;
                    self.scopes[innermost].declare(variable).map_err(|f| f.at(variable.span))?;
                }
                Statement::BranchTargets(..) | Statement::CallTargets(_) => {}
                &Statement::Unknown(span) => {
                    return Err(
                        Fault::unsupported("this syntax of a newer PTX is not known").at(span)
                    );
                }
                Statement::Instruction(instruction) => {
                    self.instruction(instruction).map_err(|fault| fault.at(instruction.span))?;
                }
            }
        }
        Ok(())
    }

    /// The body's scopes in the order in which they open, each with its labels bound.
    fn scopes_with_labels(&mut self, statements: &'a [Statement<'a>]) -> Result<Vec<Scope<'a>>> {
        let (mut scopes, mut enclosing, mut current) = (vec![Scope::default()], Vec::new(), 0);
        for statement in statements {
            match statement {
                Statement::OpenScope if enclosing.len() == SCOPE_LIMIT => {
                    let message = format!("scopes are nested more than {SCOPE_LIMIT} deep");
                    return Err(Fault::unsupported(message).at(self.span));
                }
                Statement::OpenScope => {
                    enclosing.push(std::mem::replace(&mut current, scopes.len()));
                    scopes.push(Scope::default());
                }
                Statement::CloseScope => current = enclosing.pop().unwrap_or_default(),
                &Statement::Label(name, span) => {
                    let label = Binding::Label(self.function.new_label());
                    scopes[current].bind(name, label).map_err(|fault| fault.at(span))?;
                }
                Statement::BranchTargets(name, labels) => {
                    scopes[current].bind(name, Binding::BranchTargets(labels))?;
                }
                Statement::CallTargets(name) => scopes[current].bind(name, Binding::CallTargets)?,
                Statement::Variable(_) | Statement::Instruction(_) | Statement::Unknown(_) => {}
            }
        }
        Ok(scopes)
    }
}
