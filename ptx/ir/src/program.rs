//! The typed IR: one kernel, with every function and variable that it can reach.
//!
//! Registers are mutable, as in PTX, and a body is a flat list with labels. Names are resolved to
//! ids, vectors are lists of scalars, and the carry flag is an ordinary predicate register.
//! `validate.rs` lists what is true of every program that leaves this crate.

use std::fmt;

use ptx_parser::Span;

use crate::interface::Kernel;
use crate::layout::Layout;
use crate::op::{Control, Op, Space, Special};
use crate::types::Type;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) usize);

        impl $name {
            /// The position that it stands for.
            pub fn index(self) -> usize {
                self.0
            }
        }
    )*};
}

ids! {
    /// An index into [`Function::registers`].
    Register,
    /// An index into [`Function::slots`].
    SlotId,
    /// A number below [`Function::label_count`].
    Label,
    /// An index into [`Program::functions`].
    FunctionId,
    /// An index into [`Program::statics`].
    StaticId,
}

/// A kernel and all that it needs.
#[derive(Clone, Debug)]
pub struct Program {
    /// The kernel's signature.
    pub kernel: Kernel,
    /// The kernel's own body, then the functions that it may call.
    pub functions: Vec<Function>,
    /// The variables that outlive a call.
    pub statics: Vec<Static>,
    /// Whether the whole kernel may run with `f32` subnormals flushed to zero.
    pub flushes_f32: bool,
    /// What may not go as on an NVIDIA GPU.
    pub(crate) warnings: Vec<crate::diagnostic::Fault>,
}

/// A variable in global, constant or shared memory.
#[derive(Clone, Debug)]
pub struct Static {
    /// Its name in the interface or, if shared, in the source.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// Its size and alignment.
    pub layout: Layout,
    /// Whether it is the shared memory whose size the launch gives. A program has at most one.
    pub dynamic: bool,
}

/// A kernel's or a function's code.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its PTX name.
    pub name: String,
    /// Its parameters, then its local memory.
    pub slots: Vec<Slot>,
    /// How many of the slots are parameters. A caller lends its own slots for them: first those
    /// for the results, then the arguments.
    pub parameter_count: usize,
    /// The type of each register.
    pub registers: Vec<Type>,
    /// How many labels it has.
    pub label_count: usize,
    /// Its instructions.
    pub body: Vec<Instruction>,
}

impl Function {
    pub(crate) fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    pub(crate) fn new_register(&mut self, ty: Type) -> Register {
        self.registers.push(ty);
        Register(self.registers.len() - 1)
    }
}

/// Memory that belongs to one call of a function.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// [`Space::Param`] for a kernel's parameter, else [`Space::Local`].
    pub space: Space,
    /// Its size and alignment.
    pub layout: Layout,
}

/// One operation, with operands as its [`Op::signature`] lists them.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// The predicate that must be true for it to run.
    pub guard: Option<Operand>,
    /// What it does.
    pub op: Op,
    /// Where its results go; `None` discards one.
    pub results: Vec<Option<Register>>,
    /// What it reads.
    pub inputs: Vec<Operand>,
    /// The PTX instruction that it comes from.
    pub span: Span,
}

impl Instruction {
    /// The registers among its inputs, then that of its guard.
    pub(crate) fn reads(&self) -> impl Iterator<Item = Register> {
        self.inputs.iter().chain(&self.guard).filter_map(|input| input.register())
    }

    pub(crate) fn writes(&self) -> impl Iterator<Item = Register> {
        self.results.iter().flatten().copied()
    }

    /// The labels that it may branch to.
    pub(crate) fn targets(&self) -> &[Label] {
        match &self.op {
            Op::Control(Control::Branch(label)) => std::slice::from_ref(label),
            Op::Control(Control::BranchIndexed(labels)) => labels,
            _ => &[],
        }
    }

    /// The index of the function that it calls.
    pub(crate) fn callee(&self) -> Option<usize> {
        match self.op {
            Op::Control(Control::Call(callee, _)) => Some(callee.0),
            _ => None,
        }
    }
}

/// A value that an instruction reads. Only a register has a width of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register's bits.
    Register(Register),
    /// The opposite of a predicate.
    Not(Register),
    /// These bits.
    Immediate(u64),
    /// A special register.
    Special(Special),
    /// An address within the variable's own state space, plus some bytes.
    Address(Place, i64),
}

impl Operand {
    /// The register that it reads.
    pub(crate) fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) | Self::Not(register) => Some(register),
            Self::Immediate(_) | Self::Special(_) | Self::Address(..) => None,
        }
    }
}

/// A variable in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// One of the program's.
    Static(StaticId),
    /// One of the function's.
    Slot(SlotId),
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Static { name, space, layout, .. }) in self.statics.iter().enumerate() {
            writeln!(f, "static{index} {name}: {space:?}, {} bytes", layout.size)?;
        }
        self.functions.iter().try_for_each(|function| write!(f, "{function}"))
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {}", self.name)?;
        for (index, Slot { space, layout }) in self.slots.iter().enumerate() {
            writeln!(f, "  slot{index}: {space:?}, {} bytes", layout.size)?;
        }
        for Instruction { guard, op, results, inputs, .. } in &self.body {
            f.write_str("  ")?;
            if let Some(guard) = guard {
                write!(f, "@{guard} ")?;
            }
            for result in results {
                match result.and_then(|id| Some((id.0, self.registers.get(id.0)?))) {
                    Some((index, ty)) => write!(f, "r{index}:{ty} ")?,
                    None => f.write_str("_ ")?,
                }
            }
            write!(f, "{}{op:?}", if results.is_empty() { "" } else { "= " })?;
            inputs.iter().try_for_each(|input| write!(f, " {input}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(id) => write!(f, "r{}", id.0),
            Self::Not(id) => write!(f, "!r{}", id.0),
            Self::Immediate(bits) => write!(f, "{bits:#x}"),
            Self::Special(special) => write!(f, "%{special:?}"),
            Self::Address(Place::Static(id), offset) => write!(f, "static{}{offset:+}", id.0),
            Self::Address(Place::Slot(id), offset) => write!(f, "slot{}{offset:+}", id.0),
        }
    }
}
