//! The syntax tree. Names borrow from the source, and directives and modifiers lose their dot.
//!
//! Debug information (`.file`, `.loc`, `.section`) and `.pragma` are checked and left out.
//! A function that is declared inside another's body is an item of its own, after that one.

use std::rc::Rc;

use crate::Span;
pub use crate::initializer::{Elements, List};

/// The directives that open a module.
#[derive(Clone, Debug, PartialEq)]
pub struct Header<'a> {
    /// `.version`, as major and minor.
    pub version: (u32, u32),
    /// The words of `.target`, such as `sm_86` and `debug`.
    pub target: Vec<&'a str>,
    /// `.address_size`, if given.
    pub address_size: Option<u64>,
    /// From `.target` to the end of the header.
    pub span: Span,
}

/// Something declared at module scope.
#[derive(Clone, Debug, PartialEq)]
pub enum Item<'a> {
    /// One declaration, of one or more variables.
    Variables(Vec<Variable<'a>>),
    /// A kernel or a function, with or without a body.
    Function(Function<'a>),
    /// `.alias name, target;`
    Alias {
        /// The new name.
        name: &'a str,
        /// The function that it stands for.
        target: &'a str,
    },
}

/// How a name is shared between modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the directive of that name")]
pub enum Linkage {
    Extern,
    Visible,
    Weak,
    Common,
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the directive of that name")]
pub enum StateSpace {
    Reg,
    Sreg,
    Const,
    Global,
    Local,
    Param,
    Shared,
    Tex,
}

/// One declared variable, register or parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable<'a> {
    /// Its name; with a `count`, the prefix of their names.
    pub name: &'a str,
    /// Its linking directive.
    pub linkage: Option<Linkage>,
    /// Its state space.
    pub space: StateSpace,
    /// `.align`: that of the variable itself, not that which follows `.ptr`.
    pub align: Option<u64>,
    /// Whether it has `.attribute(.managed)`.
    pub managed: bool,
    /// The N of `.vN`, or 1.
    pub lanes: u32,
    /// The element type, such as `u32` or `texref`.
    pub ty: &'a str,
    /// The N of `name<N>`.
    pub count: Option<u64>,
    /// Array dimensions, outermost first; `None` for `[]`.
    pub dimensions: Vec<Option<u64>>,
    /// What follows `=`.
    pub initializer: Option<Initializer<'a>>,
    /// From the start of the declaration to the end of this name's dimensions.
    pub span: Span,
}

/// A variable's initial value.
#[derive(Clone, Debug, PartialEq)]
pub enum Initializer<'a> {
    /// A number.
    Constant(Constant),
    /// The address of a variable or function, plain or within `generic()`.
    Address {
        /// Whose address.
        name: &'a str,
        /// Bytes added to it.
        offset: i64,
        /// With a mask such as `0xFF00(name)`, which byte of the address.
        byte: Option<u8>,
    },
    /// `{a, b}`
    List(List<'a>),
    /// `field = value`, in a texture's, sampler's or surface's list.
    Field(&'a str, Box<Initializer<'a>>),
}

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    /// Of type `.s64`.
    Signed(i64),
    /// Of type `.u64`.
    Unsigned(u64),
    /// A `0f` literal, which keeps its exact bits.
    Single(u32),
    /// Any other floating-point value.
    Double(f64),
}

/// An `.entry` or a `.func`.
#[derive(Clone, Debug, PartialEq)]
pub struct Function<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its linking directive.
    pub linkage: Option<Linkage>,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// Return parameters.
    pub returns: Vec<Variable<'a>>,
    /// Input parameters.
    pub parameters: Vec<Variable<'a>>,
    /// Directives after the parameters, such as `.maxntid 256, 1, 1`.
    pub directives: Vec<Directive<'a>>,
    /// The statements between the outer braces; `None` for a declaration.
    pub body: Option<Vec<Statement<'a>>>,
    /// From the first directive to the name.
    pub span: Span,
}

/// A directive that tunes a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Directive<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its numbers.
    pub values: Vec<u64>,
    /// Its text.
    pub span: Span,
}

/// One element of a function's body. Scopes are marks in a flat list, and always balance.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement<'a> {
    /// `{`
    OpenScope,
    /// `}`
    CloseScope,
    /// `name:`
    Label(&'a str, Span),
    /// One declared variable.
    Variable(Box<Variable<'a>>),
    /// `name: .branchtargets a, b;`
    BranchTargets(&'a str, Vec<LabelRange<'a>>),
    /// `name: .callprototype ...;` or `name: .calltargets ...;`
    CallTargets(&'a str),
    /// An instruction.
    Instruction(Instruction<'a>),
    /// The whole body of a function that does not parse, in a module whose PTX is newer than the
    /// grammar. The span is that of the first token that is not understood.
    Unknown(Span),
}

/// A label, or `prefix<count>` for several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LabelRange<'a> {
    /// The label or prefix.
    pub name: &'a str,
    /// The N of `name<N>`.
    pub count: Option<u64>,
}

/// `@guard opcode.modifiers operands;`
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction<'a> {
    /// The predicate that it runs under.
    pub guard: Option<Box<Operand<'a>>>,
    /// The name before the first dot.
    pub opcode: &'a str,
    /// The rest of the name, types included, in order.
    pub modifiers: Rc<[&'a str]>,
    /// Destinations, then sources.
    pub operands: Box<[Operand<'a>]>,
    /// All of it.
    pub span: Span,
}

/// An instruction's operand.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A constant expression.
    Constant(Constant),
    /// A register, variable, label or function.
    Name(&'a str),
    /// `name.x`, `name.b0`
    Member(&'a str, &'a str),
    /// `name+4`
    Offset(&'a str, i64),
    /// `name[index]`
    Element(&'a str, Box<Operand<'a>>),
    /// `!name`
    Not(&'a str),
    /// `-name`, in video instructions.
    Negated(Box<Operand<'a>>),
    /// `_`
    Sink,
    /// `a|b`
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `[address]`, or `[texture, sampler, coordinates]`
    Memory(Vec<Operand<'a>>),
}
