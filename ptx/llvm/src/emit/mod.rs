//! A validated program to LLVM IR: its variables and functions here, their bodies in `function`,
//! and each family of instructions in a file of its own.
//!
//! Whatever PTX defines must not be undefined in LLVM: shifts are clamped, divisors checked, and
//! no arithmetic is marked as unable to overflow.

mod approximate;
mod bits;
mod compare;
mod convert;
mod float;
mod function;
mod integer;
mod matrix;
mod memory;
mod rounding;
mod scalar_video;
pub(crate) mod shuffle;
mod spaces;
mod special;
mod spill;
mod sync;
mod system;
mod texture;
mod threads;
mod video;
mod warp;

use inkwell::GlobalVisibility;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Linkage;
use inkwell::types::{AnyType, ArrayType, BasicMetadataTypeEnum};
use inkwell::values::FunctionValue;
use ptx_ir::Validated;
use ptx_ir::op::Space;
use ptx_ir::program::{Function, Program, Static};

use crate::Options;
use crate::builder::{Builder, Value};
use crate::gpu::MAX_BLOCK_THREADS;

const KERNEL_CALLING_CONVENTION: u32 = 91;

/// What all the functions of one program share.
struct Shared<'a> {
    b: &'a Builder<'a>,
    program: &'a Program,
    functions: Vec<FunctionValue<'a>>,
    statics: Vec<Value<'a>>,
    /// The word of shared memory in which `bar.red` counts.
    tally: Value<'a>,
    /// Whether every function has the two arguments of [`crate::Options::split_grid`].
    split_grid: bool,
    spill: Option<spill::Spill<'a>>,
    /// Whether every function but the kernel has the argument of [`system::Stack`].
    takes_stack: bool,
    may_await_failure: bool,
}

/// Adds a kernel to the module, with its own copy of each function and shared variable.
pub(crate) fn program<'a>(b: &'a Builder<'a>, program: &'a Validated, options: &Options) {
    let Options { split_grid, spills_shared, .. } = *options;
    let takes_stack = system::Stack::is_taken_from(program);
    let declare = |(index, function)| {
        let words = 2 * usize::from(split_grid)
            + usize::from(takes_stack && index > 0)
            + if spills_shared && index == 0 { spill::ARGUMENTS } else { 0 };
        declare(b, program, function, index == 0, words)
    };
    let shared = Shared {
        b,
        program,
        functions: program.functions.iter().enumerate().map(declare).collect(),
        statics: program.statics.iter().map(|variable| declare_static(b, variable)).collect(),
        tally: define_shared(b, "shared.tally", 4, 4),
        split_grid,
        spill: spills_shared.then(|| spill::Spill::new(b, program)),
        takes_stack,
        may_await_failure: system::may_await_failure(program),
    };
    for index in 0..program.functions.len() {
        function::define(&shared, index);
    }
}

fn bytes<'a>(b: &Builder<'a>, size: u64) -> ArrayType<'a> {
    b.context.i8_type().array_type(u32::try_from(size).unwrap_or(u32::MAX))
}

fn define_shared<'a>(b: &'a Builder<'a>, name: &str, size: u64, align: u64) -> Value<'a> {
    let ty = bytes(b, size.max(1));
    let global = b.module.add_global(ty, Some(b.address_space(Space::Shared)), name);
    global.set_linkage(Linkage::Internal);
    global.set_initializer(&ty.get_undef());
    // Wide accesses need aligned addresses, and this much takes no padding.
    global.set_alignment(align.max(1 << size.trailing_zeros().min(4)) as u32);
    b.value(global)
}

/// Names of our own have a dot, which no PTX name has.
fn declare_static<'a>(b: &'a Builder<'a>, variable: &Static) -> Value<'a> {
    let Static { name, space, layout, dynamic } = variable;
    let external = |name: &str, size| {
        let global = b.module.add_global(bytes(b, size), Some(b.address_space(*space)), name);
        global.set_alignment(layout.align as u32);
        global
    };
    match space {
        Space::Shared if *dynamic => b.value(external("shared.dynamic", 0)),
        Space::Shared => define_shared(b, &format!("shared.{name}"), layout.size, layout.align),
        _ => b.value(b.module.get_global(name).unwrap_or_else(|| external(name, layout.size))),
    }
}

/// Parameters are pointers: into the argument buffer, or to slots of the caller's. Then come
/// `words` of our own. A function other than the kernel returns whether the thread has exited.
fn declare<'a>(
    b: &Builder<'a>,
    program: &Program,
    function: &Function,
    is_kernel: bool,
    words: usize,
) -> FunctionValue<'a> {
    let parameters = &function.slots[..function.parameter_count];
    let mut types: Vec<BasicMetadataTypeEnum<'a>> =
        parameters.iter().map(|slot| b.pointer_type(slot.space).into()).collect();
    types.resize(types.len() + words, b.context.i32_type().into());
    let declared = if is_kernel {
        b.module.add_function(&function.name, b.context.void_type().fn_type(&types, false), None)
    } else {
        let (name, ty) = (&function.name, b.context.bool_type().fn_type(&types, false));
        b.module.add_function(&format!("function.{name}"), ty, Some(Linkage::Internal))
    };
    let set = |key, value: &str| {
        declared
            .add_attribute(AttributeLoc::Function, b.context.create_string_attribute(key, value));
    };
    for name in ["convergent", "nounwind"] {
        declared.add_attribute(AttributeLoc::Function, b.attribute(name, 0));
    }
    set("uniform-work-group-size", "true");
    if program.flushes_f32 {
        set("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
    if is_kernel {
        declared.set_call_conventions(KERNEL_CALLING_CONVENTION);
        declared.as_global_value().set_visibility(GlobalVisibility::Protected);
        let shape = program.kernel.required_threads.or(program.kernel.max_threads);
        let threads = shape.map_or(u64::MAX, |shape| shape.into_iter().map(u64::from).product());
        let exact = b.launch.block.map(|block| block.into_iter().map(u64::from).product());
        let [least, most] = exact.map_or([1, threads.min(MAX_BLOCK_THREADS)], |it| [it; 2]);
        set("amdgpu-flat-work-group-size", &format!("{least},{most}"));
        if let Some(block) = b.launch.block {
            let sizes = block.map(|size| b.context.i32_type().const_int(size.into(), false).into());
            let kind = b.context.get_kind_id("reqd_work_group_size");
            declared.as_global_value().set_metadata(b.context.metadata_node(&sizes), kind);
        }
        let offsets = program.kernel.parameters.iter().map(|it| it.offset);
        b.parameters.borrow_mut().extend(declared.get_param_iter().zip(offsets));
        for (index, slot) in (0..).zip(parameters) {
            let by_reference = b.context.create_type_attribute(
                Attribute::get_named_enum_kind_id("byref"),
                bytes(b, slot.layout.size).as_any_type_enum(),
            );
            declared.add_attribute(AttributeLoc::Param(index), by_reference);
            declared
                .add_attribute(AttributeLoc::Param(index), b.attribute("align", slot.layout.align));
        }
    }
    declared
}
