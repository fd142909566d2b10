//! One function: its parameters, its scopes and its statements.

use ptx_parser::Span;
use ptx_parser::ast::{self, StateSpace, Statement};

use super::Globals;
use super::scopes::{Binding, Scope};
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
    /// The guard and the text of the PTX instruction being decoded.
    pub guard: Option<Operand>,
    pub span: Span,
}

pub(super) fn function<'a>(
    globals: &'a mut Globals<'_>,
    syntax: &'a ast::Function<'a>,
) -> Result<Function> {
    let mut function = Function { name: syntax.name.into(), ..Function::default() };
    let mut decoder = Decoder {
        globals,
        carry: function.new_register(Type::Pred),
        epilogue: function.new_label(),
        function,
        is_kernel: syntax.is_kernel,
        scopes: vec![Scope::default()],

        guard: None,
        span: syntax.span,
    };
    let results = decoder.parameters(&syntax.returns)?;
    for (slot, register) in decoder.parameters(&syntax.parameters)? {
        decoder.load_slot(slot, register);
    }
    decoder.function.parameter_count = decoder.function.slots.len();
    decoder.statements(syntax.body.as_deref().unwrap_or_default())?;

    (decoder.guard, decoder.span) = (None, syntax.span);
    decoder.control(Control::Label(decoder.epilogue));
    for (slot, register) in results {
        let ty = decoder.function.registers[register.0];
        decoder.store(Place::Slot(slot), ty, Operand::Register(register));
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

    pub fn control(&mut self, control: Control) {
        self.push(Op::Control(control), Vec::new(), Vec::new());
    }

    pub fn load_slot(&mut self, slot: SlotId, register: Register) {
        let (place, ty) = (Place::Slot(slot), self.function.registers[register.0]);
        let op = self.access(MemoryOp::Load { read_only: false }, place, ty);
        self.push(op, vec![Some(register)], vec![Operand::Address(place, 0)]);
    }

    pub fn store(&mut self, place: Place, ty: Type, value: Operand) {
        let op = self.access(MemoryOp::Store, place, ty);
        self.push(op, Vec::new(), vec![Operand::Address(place, 0), value]);
    }

    /// An access to a whole variable. One to a module's variable is for the host to see.
    fn access(&self, op: MemoryOp, place: Place, ty: Type) -> Op {
        let space = self.space_of(place);
        let order = if space == Space::Global { Order::Relaxed } else { Order::Weak };
        Op::Memory(Memory { op, space, ty, lanes: 1, offset: 0, order, scope: MemoryScope::Sys })
    }

    /// Gives each parameter a slot. Returns those that the body sees as registers.
    fn parameters(&mut self, list: &'a [ast::Variable<'a>]) -> Result<Vec<(SlotId, Register)>> {
        let mut in_registers = Vec::new();
        for parameter in list {
            let layout = Layout::of(parameter)?;
            let space = if self.is_kernel { Space::Param } else { Space::Local };
            let slot = self.new_slot(space, layout);
            let binding = match (parameter.space, Type::from_name(parameter.ty)) {
                (StateSpace::Param, _) => Binding::Memory(Place::Slot(slot), layout.stride),
                (StateSpace::Reg, Some(ty)) if layout.size == ty.bytes().into() => {
                    let register = self.function.new_register(ty);
                    in_registers.push((slot, register));
                    Binding::Registers(register, 1)
                }
                _ => {
                    let message = "a parameter that is neither `.param` nor a scalar register";
                    return Err(Fault::unsupported(message).at(parameter.span));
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
