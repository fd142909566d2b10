//! Keeps optimised IR clear of the faults in LLVM 22's back end. `tests/ptx/llvm_faults.ptx` and
//! the generated kernels show whether a later LLVM still needs each workaround.

use crate::gpu::{Generation, Gpu};
use std::collections::HashSet;
use std::ffi::CStr;
use std::iter;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::support::LLVMString;
use inkwell::targets::TargetMachine;
use inkwell::types::{BasicTypeEnum, IntType};
use inkwell::values::{
    AsValueRef, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue,
    InstructionOpcode as Opcode, InstructionValue, IntValue, PhiValue,
};
use inkwell::{AddressSpace, FloatPredicate};

use super::cycles;
use crate::builder::built;

/// When it treats the halves of a register as registers, the back end can lose a uniform half that
/// is packed with a varying one.
pub(super) const FEATURES: &str = "-real-true16";

/// Before gfx11, scratch is a buffer that interleaves the lanes' words, and the manual forbids an access
/// that spans two of them. LLVM 22 makes such accesses if any memory may be accessed unaligned.
pub(super) fn features_of(gpu: &Gpu) -> &'static str {
    if gpu.generation < Generation::Rdna3 { ",-unaligned-access-mode" } else { "" }
}

/// A 24-bit product needs no mask on its operands. But if a 64-bit sum follows, it is turned into a
/// `v_mad_u64_u32`, which does. Without the IR pass that makes these products early, sums come first.
pub(super) const OPTION: &CStr = c"-amdgpu-codegenprepare-mul24=false";

/// The back end would give each loop one entry itself, but `fix-irreducible` loses the values on an
/// edge if its block branches to two entries of one loop. No block does once edges are split.
const UNTANGLE: &str = "lower-switch,break-crit-edges,fix-irreducible,loop-simplify";

pub(super) fn apply(module: &Module<'_>, machine: &TargetMachine) -> Result<(), LLVMString> {
    let mut functions: Vec<_> = module.get_functions().collect();
    functions.retain(|function| function.count_basic_blocks() > 0);
    for function in functions {
        let cycles = cycles::of(function);
        if !cycles.latches.is_empty() {
            let passes = if cycles.is_irreducible { UNTANGLE } else { "loop-simplify" };
            function.run_passes(passes, machine, PassBuilderOptions::create())?;
            cycles::of(function).latches.into_iter().for_each(|latch| keep_latch(module, latch));
        }
        let blocks = function.get_basic_block_iter();
        for instruction in Vec::from_iter(blocks.flat_map(|block| block.get_instructions())) {
            match instruction.get_opcode() {
                Opcode::Phi => pin_incoming_values(module, instruction),
                Opcode::SDiv | Opcode::SRem | Opcode::UDiv | Opcode::URem => {
                    hide_dividend(module, instruction);
                }
                Opcode::AShr => hide_byte_shift(module, instruction),
                Opcode::Select if instruction.get_type().is_float_type() => {
                    keep_choice(module, instruction)
                }
                Opcode::Xor | Opcode::Or | Opcode::Select => hide_full_halves(module, instruction),
                Opcode::InsertElement => hide_constant_in_pair(module, instruction),
                Opcode::Call => quiet_operands(module, instruction),
                Opcode::FCmp => split_ballots(module, instruction),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Where a loop has two ways back, lanes that take the first overwrite the predicates of those that
/// wait to take the second. `loop-simplify` leaves one way, but the back end removes an empty latch.
fn keep_latch<'c>(module: &Module<'c>, latch: BasicBlock<'c>) {
    let last = latch.get_terminator().expect("a block has a terminator");
    if last.get_num_operands() == 1 {
        opaque(module, module.get_context().bool_type().const_all_ones(), last);
    }
}

/// `structurizecfg` hoists a free instruction that feeds a phi, and may then pass its value along the
/// wrong edge. It leaves a `select` alone, and this one is gone before it costs anything.
fn pin_incoming_values<'c>(module: &Module<'c>, phi: InstructionValue<'c>) {
    use Opcode::*;
    #[rustfmt::skip]
    const FREE: [Opcode; 15] = [
        Trunc, ZExt, SExt, BitCast, PtrToInt, IntToPtr, AddrSpaceCast, GetElementPtr, Freeze, FNeg,
        ExtractElement, InsertElement, ShuffleVector, ExtractValue, Call,
    ];
    let context = module.get_context();
    let incoming = PhiValue::try_from(phi).expect("it is a phi").get_incomings();
    for (index, (value, block)) in (0..).zip(incoming) {
        let last = block.get_terminator().expect("a block has a terminator");
        let is_free =
            value.as_instruction_value().is_some_and(|it| FREE.contains(&it.get_opcode()));
        if is_free && last.get_num_operands() == 1 {
            let always = opaque(module, context.bool_type().const_all_ones(), last);
            let builder = before(module, last);
            phi.set_operand(
                index,
                built(builder.build_select(always, value, value.get_type().const_zero(), "")),
            );
        }
    }
}

/// A ballot of "ordered and not equal" is selected as one of "not equal", which NaNs pass.
fn split_ballots<'c>(module: &Module<'c>, comparison: InstructionValue<'c>) {
    if comparison.get_fcmp_predicate() != Some(FloatPredicate::ONE) {
        return;
    }
    for call in Vec::from_iter(users(comparison).filter(|&it| calls(it, "llvm.amdgcn.ballot"))) {
        let (whole, builder) = (IntValue::try_from(call).expect("a mask"), before(module, call));
        let ballot = intrinsic(module, "llvm.amdgcn.ballot", &[whole.get_type().into()]);
        let [left, right] = [0, 1].map(|index| operand(comparison, index).into_float_value());
        let [less, greater] = [FloatPredicate::OLT, FloatPredicate::OGT].map(|relation| {
            let holds = built(builder.build_float_compare(relation, left, right, ""));
            integer_result(built(builder.build_call(ballot, &[holds.into()], "")))
        });
        whole.replace_all_uses_with(built(builder.build_or(less, greater, "")));
    }
}

/// Operands that are known to fit in 24 bits are divided as floats, and the quotient can come out
/// one too large. With 16 bits there is precision to spare.
fn hide_dividend<'c>(module: &Module<'c>, division: InstructionValue<'c>) {
    if width(division) > Some(16) && !operand(division, 1).into_int_value().is_const() {
        division.set_operand(0, opaque(module, operand(division, 0).into_int_value(), division));
    }
}

/// When an `or` of bytes is turned into a `v_perm_b32`, the sign bytes of an arithmetic shift are
/// taken for zeros.
fn hide_byte_shift<'c>(module: &Module<'c>, shift: InstructionValue<'c>) {
    if constant(operand(shift, 1)).is_some_and(|bits| bits % 8 == 0) && reaches_an_or(shift) {
        shift.set_operand(1, hidden(module, operand(shift, 1).into_int_value(), shift));
    }
}

/// If half of a 64-bit `or`'s operand turns out late to be all ones, the other operand is kept in
/// its place.
fn hide_full_halves<'c>(module: &Module<'c>, value: InstructionValue<'c>) {
    if width(value) != Some(64) || !users(value).any(|user| user.get_opcode() == Opcode::Or) {
        return;
    }
    let has_full_half = |bits: u64| [bits as u32, (bits >> 32) as u32].contains(&u32::MAX);
    for index in 0..value.get_num_operands() {
        if constant(operand(value, index)).is_some_and(has_full_half) {
            value.set_operand(index, hidden(module, operand(value, index).into_int_value(), value));
        }
    }
}

/// A pair of 16-bit values whose upper one is the constant -0 gets +0 there. A pair of words with one
/// that is all ones meets the fault of [`hide_full_halves`].
fn hide_constant_in_pair<'c>(module: &Module<'c>, insertion: InstructionValue<'c>) {
    let (context, builder) = (module.get_context(), before(module, insertion));
    let (pair, element) = (operand(insertion, 0).into_vector_value(), operand(insertion, 1));
    let ty = element.get_type();
    let (awkward, lanes) = if [context.i16_type().into(), context.f16_type().into()].contains(&ty) {
        (context.i16_type().const_int(0x8000, false), 1..2)
    } else if [context.i32_type().into(), context.f32_type().into()].contains(&ty) {
        (context.i32_type().const_all_ones(), 0..2)
    } else {
        return;
    };
    // The builder folds what it makes of constants, and equal constants are one value.
    let known = built(builder.build_bit_cast(awkward, ty, ""));
    let unknown = || built(builder.build_bit_cast(hidden(module, awkward, insertion), ty, ""));
    for lane in lanes.filter(|_| pair.get_type().get_size() == 2) {
        let index = context.i32_type().const_int(lane, false);
        if constant(operand(insertion, 2)) == Some(lane) {
            if element == known {
                insertion.set_operand(1, unknown());
            }
        } else if pair.is_const() && built(builder.build_extract_element(pair, index, "")) == known
        {
            insertion
                .set_operand(0, built(builder.build_insert_element(pair, unknown(), index, "")));
        }
    }
}

/// A choice of the lesser or greater of two floats is made a minimum or maximum, which tells the
/// zeros apart and may flush a subnormal.
fn keep_choice<'c>(module: &Module<'c>, select: InstructionValue<'c>) {
    let condition = operand(select, 0);
    let is_chosen = |value| [1, 2].iter().any(|&arm| operand(select, arm) == value);
    if let Some(test) = condition.as_instruction_value()
        && test.get_opcode() == Opcode::FCmp
        && [0, 1].iter().any(|&side| is_chosen(operand(test, side)))
    {
        select.set_operand(0, opaque(module, condition.into_int_value(), select));
    }
}

/// Two minima or maxima become one instruction of three operands, before the step that would have
/// made signalling NaNs quiet.
fn quiet_operands<'c>(module: &Module<'c>, call: InstructionValue<'c>) {
    let is_extreme = |it| calls(it, "llvm.minimumnum") || calls(it, "llvm.maximumnum");
    let is_inner = |index| operand(call, index).as_instruction_value().is_some_and(is_extreme);
    if !is_extreme(call) || !(is_inner(0) || is_inner(1) || users(call).any(is_extreme)) {
        return;
    }
    for index in [0, 1].into_iter().filter(|&it| !is_inner(it) && !operand(call, it).is_const()) {
        let value = operand(call, index);
        let quiet = intrinsic(module, "llvm.canonicalize", &[value.get_type()]);
        let quieted = built(before(module, call).build_call(quiet, &[value.into()], ""));
        call.set_operand(index, quieted.try_as_basic_value().unwrap_basic());
    }
}

/// Whether whole bytes of a value may come to an `or`, or to what the back end can make one of.
fn reaches_an_or(value: InstructionValue<'_>) -> bool {
    use Opcode::*;
    let (mut seen, mut waiting) = (HashSet::new(), vec![value]);
    while let Some(value) = waiting.pop() {
        for user in users(value) {
            match user.get_opcode() {
                Or | InsertElement | Call => return true,
                And | Shl | LShr | AShr | Trunc | ZExt | SExt | BitCast | ExtractElement
                | Freeze => {
                    waiting.extend(seen.insert(user).then_some(user));
                }
                _ => {}
            }
        }
    }
    false
}

/// A copy of `value` that passes can neither move nor see through, and that costs no instruction.
fn opaque<'c>(
    module: &Module<'c>,
    value: IntValue<'c>,
    place: InstructionValue<'c>,
) -> IntValue<'c> {
    let context = module.get_context();
    let pointer = context.ptr_type(AddressSpace::default());
    let annotation =
        intrinsic(module, "llvm.annotation", &[value.get_type().into(), pointer.into()]);
    let (text, line) = (pointer.const_null().into(), context.i32_type().const_zero().into());
    integer_result(built(before(module, place).build_call(
        annotation,
        &[value.into(), text, text, line],
        "",
    )))
}

/// A constant that even instruction selection does not know, where [`opaque`] copies are gone. It
/// costs a scalar move for each word. LLVM would cut a wider operand of assembly down to one word.
fn hidden<'c>(
    module: &Module<'c>,
    value: IntValue<'c>,
    place: InstructionValue<'c>,
) -> IntValue<'c> {
    let (context, builder, ty) = (module.get_context(), before(module, place), value.get_type());
    let bits = value.get_zero_extended_constant().expect("it is a constant of up to 64 bits");
    let copy = context.i32_type().fn_type(&[context.i32_type().into()], false);
    let code = context.create_inline_asm(copy, "".into(), "=s,0".into(), false, false, None, false);
    let no_memory = context.create_enum_attribute(Attribute::get_named_enum_kind_id("memory"), 0);
    let word = |bits: u64| {
        let word = context.i32_type().const_int(bits & u64::from(u32::MAX), false);
        let call = built(builder.build_indirect_call(copy, code, &[word.into()], ""));
        call.add_attribute(AttributeLoc::Function, no_memory);
        built(builder.build_int_cast_sign_flag(integer_result(call), ty, false, ""))
    };
    if bits >> 32 == 0 {
        return word(bits);
    }
    let upper = built(builder.build_left_shift(word(bits >> 32), ty.const_int(32, false), ""));
    built(builder.build_or(upper, word(bits), ""))
}

fn intrinsic<'c>(
    module: &Module<'c>,
    name: &str,
    types: &[BasicTypeEnum<'c>],
) -> FunctionValue<'c> {
    Intrinsic::find(name).and_then(|it| it.get_declaration(module, types)).expect("LLVM has it")
}

fn calls(instruction: InstructionValue<'_>, intrinsic: &str) -> bool {
    let callee = CallSiteValue::try_from(instruction).ok().and_then(|it| it.get_called_fn_value());
    callee.is_some_and(|it| it.get_name().to_bytes().starts_with(intrinsic.as_bytes()))
}

fn constant(value: BasicValueEnum<'_>) -> Option<u64> {
    IntValue::try_from(value).ok()?.get_zero_extended_constant()
}

fn before<'c>(module: &Module<'c>, instruction: InstructionValue<'c>) -> Builder<'c> {
    let builder = module.get_context().create_builder();
    builder.position_before(&instruction);
    builder
}

fn users(value: InstructionValue<'_>) -> impl Iterator<Item = InstructionValue<'_>> {
    let uses = iter::successors(value.get_first_use(), |it| it.get_next_use());
    // SAFETY: whatever uses an instruction is an instruction.
    uses.map(|it| unsafe { InstructionValue::new(it.get_user().as_value_ref()) })
}

fn operand(instruction: InstructionValue<'_>, index: u32) -> BasicValueEnum<'_> {
    instruction.get_operand(index).expect("it has that many").unwrap_value()
}

fn integer_result(call: CallSiteValue<'_>) -> IntValue<'_> {
    call.try_as_basic_value().unwrap_basic().into_int_value()
}

fn width(instruction: InstructionValue<'_>) -> Option<u32> {
    IntType::try_from(instruction.get_type()).ok().map(|ty| ty.get_bit_width())
}
