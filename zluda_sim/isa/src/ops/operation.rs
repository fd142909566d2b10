//! Turns a function of one lane's values into a routine, and its types into a signature.

use crate::host::{Routine, Simd};
use crate::mode::{Mode, Precision};
use crate::step::Operands;
use crate::wave::{LANES, Row, Wave, join, sgpr};

/// How an operand is read or written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    U16,
    I16,
    F16,
    BF16,
    /// A half-precision number that is moved, not computed with.
    F16Bits,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    /// A bit per lane, or SCC.
    Flag,
    /// Not in the instruction: the mode, the lane's number, or a parameter.
    Implicit,
}

impl Type {
    /// Registers per value.
    pub fn words(self) -> u8 {
        match self {
            Type::U64 | Type::I64 | Type::F64 => 2,
            Type::Flag | Type::Implicit => 0,
            _ => 1,
        }
    }

    pub fn is_half(self) -> bool {
        matches!(self, Type::U16 | Type::I16 | Type::F16 | Type::BF16 | Type::F16Bits)
    }

    /// Which mode fields apply to it.
    pub fn precision(self) -> Option<Precision> {
        match self {
            Type::F32 => Some(Precision::Single),
            Type::F16 | Type::F64 => Some(Precision::HalfOrDouble),
            _ => None,
        }
    }

    fn halved(self) -> Type {
        match self {
            Type::U32 => Type::U16,
            Type::I32 => Type::I16,
            Type::F32 => Type::F16,
            other => other,
        }
    }
}

/// How an operation treats denormals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denormals {
    ByMode,
    /// Sources are never flushed; the result follows the mode.
    KeepSources,
    /// Single-precision ones are flushed in every mode.
    FlushSingle,
}

/// An instruction whose lanes are independent.
#[derive(Clone)]
pub struct Operation {
    pub routine: Routine,
    /// Replaces the routine when the mode does not round to nearest.
    pub directed: Option<Routine>,
    /// Replaces the routine under the clamp modifier.
    pub saturating: Option<Routine>,
    pub sources: Vec<Type>,
    /// [`Type::Flag`] if it has no result besides a flag.
    pub result: Type,
    pub writes_flag: bool,
    pub denormals: Denormals,
    /// Whether the third source is the destination.
    pub accumulates: bool,
    /// What a [`Parameter`] source reads.
    pub parameter: u32,
}

impl Operation {
    pub fn new<R: Output>(sources: &[Type], routine: Routine) -> Self {
        Operation {
            routine,
            directed: None,
            saturating: None,
            sources: sources.to_vec(),
            result: R::TYPE,
            writes_flag: R::HAS_FLAG,
            denormals: Denormals::ByMode,
            accumulates: false,
            parameter: 0,
        }
    }

    pub fn directed(self, other: Operation) -> Self {
        Operation { directed: Some(other.routine), ..self }
    }

    pub fn saturating(self, other: Operation) -> Self {
        Operation { saturating: Some(other.routine), ..self }
    }

    pub fn denormals(self, denormals: Denormals) -> Self {
        Operation { denormals, ..self }
    }

    pub fn accumulating(self) -> Self {
        Operation { accumulates: true, ..self }
    }

    pub fn parameter(self, parameter: u32) -> Self {
        Operation { parameter, ..self }
    }

    /// The same routine, for an instruction with these operand types.
    pub fn typed(self, sources: &[Type], result: Type) -> Self {
        Operation { sources: sources.to_vec(), result, ..self }
    }

    /// The same routine, with every 32-bit operand 16 bits wide.
    pub fn halved(self) -> Self {
        let sources = self.sources.iter().map(|source| source.halved()).collect();
        Operation { sources, result: self.result.halved(), ..self }
    }
}

/// A type that a vector operation can take as a parameter.
pub trait Source: Copy {
    const TYPE: Type;
    /// All its lanes.
    type Lanes<'a>;
    fn lanes<'a, Host: Simd>(wave: &'a Wave, on: &Operands, position: usize) -> Self::Lanes<'a>;
    fn lane(lanes: &Self::Lanes<'_>, lane: usize) -> Self;
}

/// A type that a scalar operation can take as a parameter. A constant is given as the zero register
/// together with a word of [`Operands::constants`].
pub trait ScalarSource: Source {
    fn scalar(wave: &Wave, on: &Operands, position: usize) -> Self;
}

/// A type that an operation can return.
pub trait Output: Copy {
    const TYPE: Type;
    const HAS_FLAG: bool = false;
    /// Its low word, its high word and its flag.
    fn split(self) -> (u32, u32, bool);
}

macro_rules! words {
    ($($rust:ty: $name:ident, $from:expr, $to:expr;)*) => {$(
        impl Source for $rust {
            const TYPE: Type = Type::$name;
            type Lanes<'a> = &'a Row;
            #[inline(always)]
            fn lanes<'a, Host: Simd>(wave: &'a Wave, on: &Operands, position: usize) -> &'a Row {
                wave.row(on.src[position])
            }
            #[inline(always)]
            fn lane(row: &&Row, lane: usize) -> Self {
                $from(row[lane])
            }
        }
        impl ScalarSource for $rust {
            #[inline(always)]
            fn scalar(wave: &Wave, on: &Operands, position: usize) -> Self {
                $from(wave.sgpr(on.src[position] as u8) | on.constants[position])
            }
        }
        impl Output for $rust {
            const TYPE: Type = Type::$name;
            #[inline(always)]
            fn split(self) -> (u32, u32, bool) {
                ($to(self), 0, false)
            }
        }
    )*};
}

words! {
    u32: U32, u32::from, u32::from;
    i32: I32, u32::cast_signed, i32::cast_unsigned;
    f32: F32, f32::from_bits, f32::to_bits;
}

macro_rules! double_words {
    ($($rust:ty: $name:ident, $from:expr, $to:expr;)*) => {$(
        impl Source for $rust {
            const TYPE: Type = Type::$name;
            type Lanes<'a> = [&'a Row; 2];
            #[inline(always)]
            fn lanes<'a, Host: Simd>(wave: &'a Wave, on: &Operands, position: usize) -> [&'a Row; 2] {
                [wave.row(on.src[position]), wave.row(on.src[position] + 1)]
            }
            #[inline(always)]
            fn lane([low, high]: &[&Row; 2], lane: usize) -> Self {
                $from(join(low[lane], high[lane]))
            }
        }
        impl ScalarSource for $rust {
            #[inline(always)]
            fn scalar(wave: &Wave, on: &Operands, position: usize) -> Self {
                $from(wave.sgpr_pair(on.src[position] as u8) | u64::from(on.constants[position]))
            }
        }
        impl Output for $rust {
            const TYPE: Type = Type::$name;
            #[inline(always)]
            fn split(self) -> (u32, u32, bool) {
                ($to(self) as u32, ($to(self) >> 32) as u32, false)
            }
        }
    )*};
}

double_words! {
    u64: U64, u64::from, u64::from;
    i64: I64, u64::cast_signed, i64::cast_unsigned;
    f64: F64, f64::from_bits, f64::to_bits;
}

impl Source for bool {
    const TYPE: Type = Type::Flag;
    type Lanes<'a> = Row;
    #[inline(always)]
    fn lanes<Host: Simd>(wave: &Wave, on: &Operands, _: usize) -> Row {
        Host::select(wave.sgpr(on.mask_in), &[1; LANES], &[0; LANES])
    }
    #[inline(always)]
    fn lane(row: &Row, lane: usize) -> bool {
        row[lane] != 0
    }
}

impl ScalarSource for bool {
    #[inline(always)]
    fn scalar(wave: &Wave, _: &Operands, _: usize) -> bool {
        wave.sgpr(sgpr::SCC) != 0
    }
}

impl Output for bool {
    const TYPE: Type = Type::Flag;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u32, u32, bool) {
        (0, 0, self)
    }
}

impl<T: Output> Output for (T, bool) {
    const TYPE: Type = T::TYPE;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u32, u32, bool) {
        let (low, high, _) = self.0.split();
        (low, high, self.1)
    }
}

/// The operation's [`Operation::parameter`].
#[derive(Clone, Copy)]
pub struct Parameter(pub u32);

/// The lane's number in its wave.
#[derive(Clone, Copy)]
pub struct Lane(pub u32);

macro_rules! implicit {
    ($($rust:ident: |$on:ident, $lane:pat_param| $value:expr;)*) => {$(
        impl Source for $rust {
            const TYPE: Type = Type::Implicit;
            type Lanes<'a> = Operands;
            #[inline(always)]
            fn lanes<Host: Simd>(_: &Wave, on: &Operands, _: usize) -> Operands {
                *on
            }
            #[inline(always)]
            fn lane($on: &Operands, $lane: usize) -> Self {
                $rust($value)
            }
        }
    )*};
}

implicit! {
    Mode: |on, _| on.constants[0];
    Parameter: |on, _| on.constants[1];
    Lane: |on, lane| u32::from(on.first_lane) + lane as u32;
}

/// A vector operation's results, before they are written.
#[derive(Default)]
pub struct Results {
    low: Row,
    high: Row,
    flags: Row,
}

impl Results {
    #[inline(always)]
    pub fn set(&mut self, lane: usize, value: impl Output) {
        let (low, high, flag) = value.split();
        (self.low[lane], self.high[lane]) = (low, high);
        self.flags[lane] = u32::from(flag).wrapping_neg();
    }

    /// Writes the active lanes. The flags of the others are cleared.
    #[inline(always)]
    pub fn write<Host: Simd, R: Output>(&self, wave: &mut Wave, on: &Operands) {
        let exec = wave.sgpr(on.exec);
        if R::TYPE.words() > 0 {
            wave.write::<Host>(on.dst, exec, &self.low);
        }
        if R::TYPE.words() > 1 {
            wave.write::<Host>(on.dst + 1, exec, &self.high);
        }
        if R::HAS_FLAG {
            wave.set_sgpr(on.mask_out, Host::sign_bits(&self.flags) & exec);
        }
    }
}

/// Runs `$body` for the lanes in `$lanes`, and writes the results.
macro_rules! for_lanes {
    ($host:ty, $wave:ident, $on:ident, $lanes:expr, ($($name:ident: $rust:ty),*) -> $result:ty $body:block) => {{
        use $crate::ops::operation::{Results, Source};
        #[inline(always)]
        fn one_lane($($name: $rust),*) -> $result $body
        let [$($name,)* ..] = [0, 1, 2, 3, 4];
        $(let $name = <$rust>::lanes::<$host>($wave, $on, $name);)*
        let mut results = Results::default();
        for lane in $lanes {
            results.set(lane, one_lane($(<$rust>::lane(&$name, lane)),*));
        }
        results.write::<$host, $result>($wave, $on);
        Ok(())
    }};
}
pub(super) use for_lanes;

/// A vector [`Operation`] that runs on the host's vector unit.
macro_rules! lanewise {
    (|$($name:ident: $rust:ty),*| -> $result:ty $body:block) => {
        $crate::ops::Operation::new::<$result>(
            &[$(<$rust as $crate::ops::operation::Source>::TYPE),*],
            $crate::host::vectorized!(|wave, on, _| $crate::ops::operation::for_lanes!(
                Host, wave, on, 0..$crate::wave::LANES, ($($name: $rust),*) -> $result $body
            )),
        )
    };
}
pub(super) use lanewise;

/// A vector [`Operation`] that runs lane by lane, because it is rare or cannot be vectorized.
macro_rules! serial {
    (|$($name:ident: $rust:ty),*| -> $result:ty $body:block) => {
        $crate::ops::Operation::new::<$result>(
            &[$(<$rust as $crate::ops::operation::Source>::TYPE),*],
            $crate::host::Routine::plain(|wave, on, _| $crate::ops::operation::for_lanes!(
                $crate::host::Baseline, wave, on, $crate::wave::lanes_of(wave.sgpr(on.exec)),
                ($($name: $rust),*) -> $result $body
            )),
        )
    };
}
pub(super) use serial;

/// A scalar [`Operation`]. A `bool` among its parameters or results is SCC.
macro_rules! scalar {
    (|$($name:ident: $rust:ty),*| -> $result:ty $body:block) => {
        $crate::ops::Operation::new::<$result>(
            &[$(<$rust as $crate::ops::operation::Source>::TYPE),*],
            $crate::host::Routine::plain(|wave, on, _| {
                use $crate::ops::operation::{ScalarSource, write_scalar};
                let [$($name,)* ..] = [0, 1, 2];
                $(let $name = <$rust>::scalar(wave, on, $name);)*
                write_scalar::<$result>(wave, on, $body);
                Ok(())
            }),
        )
    };
}
pub(super) use scalar;

#[inline(always)]
pub fn write_scalar<R: Output>(wave: &mut Wave, on: &Operands, value: R) {
    let (low, high, flag) = value.split();
    match R::TYPE.words() {
        0 => {}
        1 => wave.set_sgpr(on.dst as u8, low),
        _ => wave.set_sgpr_pair(on.dst as u8, join(low, high)),
    }
    if R::HAS_FLAG {
        wave.set_sgpr(sgpr::SCC, flag.into());
    }
}
