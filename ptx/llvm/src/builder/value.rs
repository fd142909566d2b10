//! LLVM values with operators. Each operator emits one instruction, for integers or for floats as
//! its left operand is. A literal on the right takes the type of the left; `>>` shifts in zeros.

use std::ops;

use inkwell::types::BasicTypeEnum;
use inkwell::values::{
    BasicValue, BasicValueEnum, FastMathFlags, InstructionOpcode as Opcode, IntValue,
};
use inkwell::{FloatPredicate, IntPredicate};

use super::{Builder, built};

#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub builder: &'a Builder<'a>,
    pub raw: BasicValueEnum<'a>,
}

/// A value, or a literal that can become one.
pub(crate) trait Operand<'a> {
    fn like(self, other: Value<'a>) -> Value<'a>;
}

impl<'a> Operand<'a> for Value<'a> {
    fn like(self, _: Value<'a>) -> Value<'a> {
        self
    }
}

impl<'a> Operand<'a> for i64 {
    fn like(self, other: Value<'a>) -> Value<'a> {
        other.builder.int(other.width(), self as u64)
    }
}

impl<'a> Operand<'a> for f64 {
    fn like(self, other: Value<'a>) -> Value<'a> {
        other.builder.value(other.ty().into_float_type().const_float(self))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $integer:ident $float:ident,)*) => {$(
        impl<'a, T: Operand<'a>> ops::$name<T> for Value<'a> {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.binary(if self.is_float() { Opcode::$float } else { Opcode::$integer }, right)
            }
        }
    )*};
}

operators! {
    Add add Add FAdd,
    Sub sub Sub FSub,
    Mul mul Mul FMul,
    Div div UDiv FDiv,
    BitAnd bitand And And,
    BitOr bitor Or Or,
    BitXor bitxor Xor Xor,
    Shl shl Shl Shl,
    Shr shr LShr LShr,
}

impl ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.builder.value(built(self.builder.llvm.build_not(self.int(), "")))
    }
}

impl ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        let Builder { llvm, .. } = self.builder;
        match self.raw {
            BasicValueEnum::FloatValue(x) => self.builder.value(built(llvm.build_float_neg(x, ""))),
            BasicValueEnum::VectorValue(x) if self.is_float() => {
                self.builder.value(built(llvm.build_float_neg(x, "")))
            }
            _ => self.constant(0) - self,
        }
    }
}

fn width_of(ty: BasicTypeEnum<'_>) -> u32 {
    match ty {
        BasicTypeEnum::FloatType(ty) => ty.get_bit_width(),
        BasicTypeEnum::VectorType(ty) => ty.get_size() * width_of(ty.get_element_type()),
        _ => ty.into_int_type().get_bit_width(),
    }
}

/// How an intrinsic's name spells a type.
fn suffix(ty: BasicTypeEnum<'_>) -> String {
    match ty {
        BasicTypeEnum::FloatType(_) => format!("f{}", width_of(ty)),
        BasicTypeEnum::VectorType(ty) => {
            format!("v{}{}", ty.get_size(), suffix(ty.get_element_type()))
        }
        _ => format!("i{}", width_of(ty)),
    }
}

impl<'a> Value<'a> {
    pub fn ty(self) -> BasicTypeEnum<'a> {
        self.raw.get_type()
    }

    pub fn int(self) -> IntValue<'a> {
        self.raw.into_int_value()
    }

    pub fn width(self) -> u32 {
        width_of(self.ty())
    }

    fn is_float(self) -> bool {
        match self.ty() {
            BasicTypeEnum::VectorType(ty) => ty.get_element_type().is_float_type(),
            ty => ty.is_float_type(),
        }
    }

    /// A constant of this value's type.
    pub fn constant(self, literal: impl Operand<'a>) -> Self {
        literal.like(self)
    }

    /// The number, if this is a floating-point constant.
    pub fn known_float(self) -> Option<f64> {
        self.raw.is_float_value().then(|| self.raw.into_float_value().get_constant())?.map(|c| c.0)
    }

    pub fn binary(self, opcode: Opcode, right: impl Operand<'a>) -> Self {
        let right = right.like(self);
        self.builder.value(built(self.builder.llvm.build_binop(opcode, self.raw, right.raw, "")))
    }

    /// Shifts right, with copies of the sign if `signed`.
    pub fn shift_right(self, amount: impl Operand<'a>, signed: bool) -> Self {
        self.binary(if signed { Opcode::AShr } else { Opcode::LShr }, amount)
    }

    fn compare(self, predicate: IntPredicate, right: impl Operand<'a>) -> Self {
        let (left, right) = (self.int(), right.like(self).int());
        self.builder.value(built(self.builder.llvm.build_int_compare(predicate, left, right, "")))
    }

    pub fn compare_floats(self, predicate: FloatPredicate, right: impl Operand<'a>) -> Self {
        let (left, right) = (self.raw.into_float_value(), right.like(self).raw.into_float_value());
        self.builder.value(built(self.builder.llvm.build_float_compare(predicate, left, right, "")))
    }

    pub fn equals(self, right: impl Operand<'a>) -> Self {
        self.compare(IntPredicate::EQ, right)
    }

    /// Unsigned `<`.
    pub fn below(self, right: impl Operand<'a>) -> Self {
        self.compare(IntPredicate::ULT, right)
    }

    /// Signed `<`, or for floats `<` that is false for NaN.
    pub fn less(self, right: impl Operand<'a>) -> Self {
        if self.is_float() {
            return self.compare_floats(FloatPredicate::OLT, right);
        }
        self.compare(IntPredicate::SLT, right)
    }

    pub fn is_nan(self) -> Self {
        self.compare_floats(FloatPredicate::UNO, self)
    }

    /// `if self { yes } else { no }`
    pub fn select(self, yes: Self, no: impl Operand<'a>) -> Self {
        let no = no.like(yes);
        self.builder.value(built(self.builder.llvm.build_select(self.int(), yes.raw, no.raw, "")))
    }

    pub fn cast(self, opcode: Opcode, ty: BasicTypeEnum<'a>) -> Self {
        if self.ty() == ty {
            return self;
        }
        self.builder.value(built(self.builder.llvm.build_cast(opcode, self.raw, ty, "")))
    }

    /// The same bits in another type.
    pub fn reinterpret(self, ty: BasicTypeEnum<'a>) -> Self {
        self.cast(Opcode::BitCast, ty)
    }

    /// The same bits as an integer.
    pub fn bits(self) -> Self {
        self.reinterpret(self.builder.int_type(self.width()))
    }

    /// Truncates or extends an integer.
    pub fn resize(self, bits: u32, signed: bool) -> Self {
        let extend = if signed { Opcode::SExt } else { Opcode::ZExt };
        let opcode = if bits < self.width() { Opcode::Trunc } else { extend };
        self.cast(opcode, self.builder.int_type(bits))
    }

    /// Truncates an integer, or extends it with zeros.
    pub fn fit(self, bits: u32) -> Self {
        self.resize(bits, false)
    }

    pub fn element(self, index: u32) -> Self {
        let (vector, index) = (self.raw.into_vector_value(), self.builder.u32(index).int());
        self.builder.value(built(self.builder.llvm.build_extract_element(vector, index, "")))
    }

    /// A field of a structure.
    pub fn field(self, index: u32) -> Self {
        let structure = self.raw.into_struct_value();
        self.builder.value(built(self.builder.llvm.build_extract_value(structure, index, "")))
    }

    /// Calls an intrinsic that is overloaded on, and returns, this first argument's type.
    pub fn apply(self, name: &str, rest: &[Self]) -> Self {
        self.apply_as(name, self.ty(), rest)
    }

    /// The same for one that returns another type.
    pub fn apply_as(self, name: &str, result: BasicTypeEnum<'a>, rest: &[Self]) -> Self {
        let name = format!("{name}.{}", suffix(self.ty()));
        self.builder.intrinsic(&name, result, &[&[self], rest].concat())
    }

    pub fn min(self, right: impl Operand<'a>, signed: bool) -> Self {
        self.apply(if signed { "smin" } else { "umin" }, &[right.like(self)])
    }

    pub fn max(self, right: impl Operand<'a>, signed: bool) -> Self {
        self.apply(if signed { "smax" } else { "umax" }, &[right.like(self)])
    }

    /// The magnitude. The most negative integer stays as it is.
    pub fn abs(self) -> Self {
        if self.is_float() {
            return self.apply("fabs", &[]);
        }
        self.apply("abs", &[self.builder.bool(false)])
    }

    pub fn leading_zeros(self) -> Self {
        self.apply("ctlz", &[self.builder.bool(false)])
    }

    pub fn trailing_zeros(self) -> Self {
        self.apply("cttz", &[self.builder.bool(false)])
    }

    /// Whether LLVM finds it to be a constant.
    pub fn is_constant(self) -> Self {
        self.apply_as("is.constant", self.builder.int_type(1), &[])
    }

    /// The same value in a vector register, with its origin hidden from LLVM. A constant stays one.
    pub fn opaque(self) -> Self {
        let hidden = self.builder.assembly(String::new(), "=v,0".into(), &[self]);
        self.is_constant().select(self, hidden)
    }

    /// Promises that the load or call that made this integer gives no more than `most`.
    pub fn at_most(self, most: u32) -> Self {
        let range = [0, i64::from(most) + 1].map(|it| self.constant(it).raw.into());
        self.with_metadata("range", &range)
    }

    /// The same float, but not a constant unless it is written as one. LLVM would compute an
    /// approximation of it exactly, and so one form of a kernel would differ from another.
    pub fn unfolded(self) -> Self {
        if self.known_float().is_some() {
            return self;
        }
        let hidden = self.builder.assembly(String::new(), "=v,0".into(), &[self]);
        self.is_constant().select(hidden, self)
    }

    /// Lets the multiplication or addition that made this value fuse with another.
    pub fn fusable(self) -> Self {
        if let Some(instruction) = self.raw.as_instruction_value() {
            instruction.set_fast_math_flags(FastMathFlags::AllowContract).expect("it is a float");
        }
        self
    }

    /// Lets the division or square root that made this value be wrong by `ulps`.
    pub fn within_ulps(self, ulps: f64) -> Self {
        let limit = self.builder.context.f32_type().const_float(ulps);
        self.with_metadata("fpmath", &[limit.into()])
    }

    /// Attaches metadata to the instruction that made this value, unless it folded to a constant.
    pub fn with_metadata(
        self,
        kind: &str,
        contents: &[inkwell::values::BasicMetadataValueEnum<'a>],
    ) -> Self {
        let Builder { context, .. } = self.builder;
        if let Some(instruction) = self.raw.as_instruction_value() {
            let node = context.metadata_node(contents);
            instruction.set_metadata(node, context.get_kind_id(kind)).expect("it is a node");
        }
        self
    }
}
