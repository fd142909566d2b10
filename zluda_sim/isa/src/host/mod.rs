//! The host's vector instructions.
//!
//! A vector routine is plain Rust over 32 lanes, compiled once for each [`Tier`]. What compilers do
//! not find by themselves is in [`Simd`]. Code for a tier runs only on a CPU that has it: an
//! [`Entry`] comes only from a `Tier`, a `Tier` only from asking the CPU, and nothing outside this
//! module can name the types that use the wider instructions.

mod simd;

use crate::step::{Context, Operands, Outcome};
use crate::wave::Wave;
use simd::{Avx2, Avx512};

pub use simd::{Baseline, Simd, lanes_where};

/// A set of instructions that this CPU has.
#[derive(Debug, Clone, Copy)]
pub struct Tier(usize);

impl Tier {
    /// Plain x86-64, then AVX2 and AVX-512 if they are there.
    pub fn available() -> impl Iterator<Item = Tier> {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        let avx2 = has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt");
        let avx512 = avx2 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
        (0..=usize::from(avx2) + usize::from(avx512)).map(Tier)
    }

    pub fn best() -> Tier {
        Tier::available().last().unwrap_or(Tier(0))
    }
}

type Function = unsafe fn(&mut Wave, &Operands, &mut Context) -> Outcome;

/// What a step does, compiled for every tier.
#[derive(Clone, Copy)]
pub struct Routine([Function; 3]);

/// A routine's code for this CPU.
#[derive(Clone, Copy)]
pub struct Entry(Function);

/// The source of a [`Routine`]. `run` and all that it calls should be `#[inline(always)]`.
pub trait Vectorized {
    fn run<Host: Simd>(wave: &mut Wave, operands: &Operands, context: &mut Context) -> Outcome;
}

/// A [`Routine`] from a closure, in which `Host` is the tier's [`Simd`].
macro_rules! vectorized {
    (|$wave:pat_param, $operands:pat_param, $context:pat_param| $body:expr) => {{
        struct This;
        impl $crate::host::Vectorized for This {
            #[inline(always)]
            fn run<Host: $crate::host::Simd>(
                $wave: &mut $crate::wave::Wave,
                $operands: &$crate::step::Operands,
                $context: &mut $crate::step::Context,
            ) -> $crate::step::Outcome {
                $body
            }
        }
        $crate::host::Routine::vectorized::<This>()
    }};
}
pub(crate) use vectorized;

impl Routine {
    /// A routine that gains nothing from vector instructions.
    pub const fn plain(function: fn(&mut Wave, &Operands, &mut Context) -> Outcome) -> Self {
        Routine([function; 3])
    }

    pub const fn vectorized<V: Vectorized>() -> Self {
        Routine([V::run::<Baseline>, with_avx2::<V>, with_avx512::<V>])
    }

    pub fn entry(self, tier: Tier) -> Entry {
        Entry(self.0[tier.0])
    }
}

impl Entry {
    #[inline(always)]
    pub fn call(self, wave: &mut Wave, operands: &Operands, context: &mut Context) -> Outcome {
        // SAFETY: the function needs only its tier's instructions, which the CPU has.
        unsafe { self.0(wave, operands, context) }
    }
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<V: Vectorized>(wave: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
    V::run::<Avx2>(wave, on, context)
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
fn with_avx512<V: Vectorized>(wave: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
    V::run::<Avx512>(wave, on, context)
}

/// Gives this thread IEEE arithmetic. Threads inherit their creator's floating-point mode, and a
/// program linked with `-ffast-math` flushes denormals. The old mode returns on drop.
pub struct IeeeArithmetic(u32);

impl IeeeArithmetic {
    pub fn enter() -> Self {
        const DEFAULT_MXCSR: u32 = 0x1f80;
        let mut saved = 0;
        // SAFETY: both pointers are to words, and the new mode is the one that Rust assumes.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut saved, in(reg) &DEFAULT_MXCSR);
        }
        IeeeArithmetic(saved)
    }
}

impl Drop for IeeeArithmetic {
    fn drop(&mut self) {
        // SAFETY: this is the mode that the thread came with.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &self.0) };
    }
}
