//! From emitted IR to optimised IR: LLVM's passes, and ours between them.
//!
//! The PTX's producer has optimised it once. What is left is to undo what PTX cannot say, such as
//! pointers, to use what is known of the launch, and to choose forms that suit a Radeon.

mod addresses;
mod device_memory;
mod fusion;
mod local_arrays;
mod node;
mod pointers;

use ptx_ir::Diagnostic;

use crate::builder::Builder;
use crate::emit::shuffle;
use crate::machine::Machine;
use node::Node;

pub(crate) use device_memory::{is_on_device, mark_on_device};

const TO_VALUES: &str = "function(sroa<modify-cfg>)";
const INLINE: &str = "function(instsimplify,simplifycfg),\
    cgscc(inline,function-attrs,argpromotion,function(sroa<modify-cfg>,instsimplify,simplifycfg)),\
    deadargelim,globaldce";
const SIMPLIFY: &str = "function(early-cse,adce)";
const DROP_UNUSED: &str = "function(adce)";
const OPTIMISE: &str = "function(simplifycfg,infer-address-spaces,sroa<modify-cfg>,instcombine<no-verify-fixpoint>,\
    correlated-propagation,simplifycfg,reassociate,\
    loop-mssa(loop-rotate,licm<allowspeculation>),loop(indvars,loop-deletion,loop-unroll-full),\
    amdgpu-promote-alloca-to-vector,sroa<modify-cfg>,gvn,sccp,lower-constant-intrinsics,bdce,instcombine<no-verify-fixpoint>,dse,adce,\
    simplifycfg,slp-vectorizer,infer-alignment,instcombine<no-verify-fixpoint>,\
    div-rem-pairs,simplifycfg),globaldce,amdgpu-attributor";

pub(crate) fn run<'a>(b: &'a Builder<'a>, machine: &Machine) -> Result<(), Diagnostic> {
    machine.run_passes(b.module, TO_VALUES)?;
    bodies(b).for_each(|body| fusion::run(b, &body));
    if bodies(b).nth(1).is_some() {
        machine.run_passes(b.module, INLINE)?;
    }
    machine.run_passes(b.module, SIMPLIFY)?;
    for body in bodies(b) {
        for (call, mode) in
            body.iter().filter_map(|&it| Some((it, shuffle::mode_of(it.callee()?)?)))
        {
            call.build_before(b);
            let [value, argument, control] = [0, 1, 2].map(|index| call.operand(index).value(b));
            call.replace(shuffle::fetch(mode, value, argument, control));
        }
    }
    bodies(b).for_each(|body| device_memory::run(b, &body));
    bodies(b).for_each(|body| pointers::run(b, &body));
    machine.run_passes(b.module, DROP_UNUSED)?;
    bodies(b).for_each(|body| local_arrays::run(b, &body, true));
    machine.run_passes(b.module, OPTIMISE)?;
    bodies(b).for_each(|body| local_arrays::run(b, &body, false));
    bodies(b).for_each(|body| addresses::run(b, &body));
    Ok(())
}

/// The instructions of each function that has any.
fn bodies<'a>(b: &'a Builder<'a>) -> impl Iterator<Item = Vec<Node<'a>>> {
    b.module.get_functions().map(Node::all_of).filter(|body| !body.is_empty())
}
