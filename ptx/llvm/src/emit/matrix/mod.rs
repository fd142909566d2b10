//! Matrix instructions. `ptx_ir::op::matrix` describes the layouts and names their parts.
//!
//! PTX has all 32 lanes run these together, so every lane can be read.

mod lanes;
mod memory;
mod plain;
mod quad_pairs;
mod sparse;
mod wmma;

use ptx_ir::Type;
use ptx_ir::op::Rounding;
use ptx_ir::op::matrix::{MatrixOp, Mma, NATIVE_STEP, NATIVE_SUM, Side};

use super::rounding::{narrow, widen};
use crate::builder::{Builder, Value};
use wmma::Wmma;

/// Without WMMA the native layout is NVIDIA's.
pub(super) fn emit<'a>(b: &'a Builder<'a>, op: MatrixOp, x: &[Value<'a>]) -> Vec<Value<'a>> {
    let x: &[_] = &x.iter().map(|value| value.bits()).collect::<Vec<_>>();
    let padded = |mut values: Vec<_>, count| {
        values.resize(count, b.u32(0));
        values
    };
    match (op, Wmma::of(b)) {
        (MatrixOp::Mma(mma), _) => whole(b, mma, x),
        (MatrixOp::QuadPairs(op), _) => quad_pairs::multiply(b, op, x),
        (MatrixOp::Transpose, _) => vec![lanes::transpose(x[0])],
        (MatrixOp::Load(access), _) => memory::load(b, access, x),
        (MatrixOp::Store(access), _) => {
            memory::store(b, access, x);
            Vec::new()
        }
        (MatrixOp::FactorToNative(side, _), Some(unit)) => {
            padded(unit.factor(side, x), NATIVE_STEP)
        }
        (MatrixOp::FactorToNative(..), None) => padded(x.to_vec(), NATIVE_STEP),
        (MatrixOp::LoadNative(access, side, blocks), Some(unit)) => {
            padded(memory::load_lines(b, access, x, blocks, unit.share(side)), NATIVE_STEP)
        }
        (MatrixOp::LoadNative(access, _, blocks), None) => {
            let loaded = blocks.map(|block| memory::load_register(b, access, x, block));
            padded(loaded.to_vec(), NATIVE_STEP)
        }
        (MatrixOp::SumToNative(mma), Some(unit)) => unit.sum(mma, &addend(mma, x)),
        (MatrixOp::SumToNative(_), None) => padded(x.to_vec(), NATIVE_SUM),
        (MatrixOp::NativeMma(mma), unit) => {
            let (factors, sum) = x.split_at(x.len() - NATIVE_SUM);
            let steps: Vec<_> = factors.chunks(NATIVE_STEP).collect();
            let (left, right) = steps.split_at(mma.steps as usize);
            if let Some(unit) = unit {
                return unit.multiply(mma, left, right, sum);
            }
            let left = left.iter().flat_map(|step| &step[..mma.rows as usize]);
            let right = (0..mma.columns as usize).flat_map(|n| right.iter().map(move |s| &s[n]));
            let sum = &sum[..mma.sum(mma.addend).len()];
            let inputs: Vec<_> = left.chain(right).chain(sum).copied().collect();
            padded(whole(b, mma, &inputs), NATIVE_SUM)
        }
        (MatrixOp::SumFromNative(mma), Some(unit)) => pack(&unit.elements(mma, x), mma.result),
        (MatrixOp::SumFromNative(mma), None) => x[..mma.sum(mma.result).len()].to_vec(),
    }
}

/// A product from NVIDIA's layout to NVIDIA's layout.
fn whole<'a>(b: &'a Builder<'a>, mma: Mma, x: &[Value<'a>]) -> Vec<Value<'a>> {
    let [left, right, sum, metadata] = mma.operands(x);
    let sum = addend(mma, sum);
    let (left, masks) = match mma.sparse {
        Some(selector) => sparse::expand(mma, left, metadata[0], selector),
        None => (left.to_vec(), None),
    };
    let plainly = || plain::multiply(b, mma, &left, masks.as_deref(), right, &sum);
    let finish = |elements: Vec<Value<'a>>| {
        let truncated = |bits| narrow(single(bits), mma.result, Rounding::Zero).bits();
        let fit = |bits| if mma.truncates { truncated(bits) } else { bits };
        pack(&elements.into_iter().map(fit).collect::<Vec<_>>(), mma.result)
    };
    let Some(unit) = Wmma::of(b).filter(|_| mma.may_be_native()) else {
        return finish(plainly());
    };
    let left_steps: Vec<_> =
        left.chunks(mma.rows as usize).map(|blocks| unit.factor(Side::A, blocks)).collect();
    let steps = mma.steps as usize;
    let blocks = |step| right.iter().skip(step).step_by(steps).copied().collect::<Vec<_>>();
    let right_steps: Vec<_> = (0..steps).map(|step| unit.factor(Side::B, &blocks(step))).collect();
    let native = unit.multiply(mma, &left_steps, &right_steps, &unit.sum(mma, &sum));
    let mut elements = unit.elements(mma, &native);
    if masks.is_some() {
        elements = sparse::unless_infinite(mma, right, elements, plainly);
    }
    finish(elements)
}

/// The type in which a product is summed.
fn sum_type(mma: Mma) -> Type {
    if mma.addend == mma.result { mma.addend } else { Type::F32 }
}

/// The bits of C's elements, in the type of the sum.
fn addend<'a>(mma: Mma, registers: &[Value<'a>]) -> Vec<Value<'a>> {
    let (b, ty) = (registers[0].builder, sum_type(mma));
    // Tensor cores never make -0, where IEEE's rules would keep C's among products that are all -0.
    let unsigned_zero = |register: Value<'a>| match mma.addend {
        Type::F16 => {
            register.reinterpret(b.ty(Type::F16x2)) + b.u32(0).reinterpret(b.ty(Type::F16x2))
        }
        Type::F32 => (register.reinterpret(b.ty(Type::F32)) + 0.0).fusable(),
        _ => register,
    };
    let registers: Vec<_> = registers.iter().map(|&word| unsigned_zero(word).bits()).collect();
    let convert = |element| if ty == mma.addend { element } else { single(element).bits() };
    unpack(&registers, mma.addend).into_iter().map(convert).collect()
}

/// The `f32` for the bits of an `f16` or an `f32`.
fn single(bits: Value<'_>) -> Value<'_> {
    let ty = if bits.width() == 16 { Type::F16 } else { Type::F32 };
    widen(bits.reinterpret(bits.builder.ty(ty)), ty, Type::F32)
}

fn halves(word: Value<'_>) -> [Value<'_>; 2] {
    [word.fit(16), (word >> 16).fit(16)]
}

fn unpack<'a>(registers: &[Value<'a>], element: Type) -> Vec<Value<'a>> {
    match element {
        Type::F16 => registers.iter().flat_map(|&word| halves(word)).collect(),
        _ => registers.to_vec(),
    }
}

/// The bits of a sum, rounded if they are those of an `f32` and `ty` is `f16`.
fn rounded(bits: Value<'_>, ty: Type) -> Value<'_> {
    if bits.width() == ty.bits() {
        bits
    } else {
        narrow(single(bits), ty, Rounding::Nearest).bits()
    }
}

/// The registers of a result with these elements.
fn pack<'a>(elements: &[Value<'a>], ty: Type) -> Vec<Value<'a>> {
    let elements: Vec<_> = elements.iter().map(|&bits| rounded(bits, ty)).collect();
    match ty {
        Type::F16 => elements.chunks(2).map(|pair| pair[0].builder.vector(pair).bits()).collect(),
        _ => elements,
    }
}
