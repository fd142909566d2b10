//! Lets the lanes of a warp run independently, in those functions that need it.
//!
//! A wave runs in lock step. That is wrong for PTX if lanes meet from different instructions
//! (`meetings`), or if one spins on what another has yet to do (`spins`). Where the analysis finds
//! either, `dispatch` rewrites the region around it. Any other function is left as it is.

mod barriers;
mod callees;
mod code;
mod columns;
mod dispatch;
mod divergence;
mod effort;
mod failures;
mod flow;
mod meetings;
mod spins;
mod split;
mod spread;
#[cfg(test)]
mod tests;

use callees::Callees;
use dispatch::Region;
use divergence::Divergence;
use flow::Flow;
pub(super) use flow::reach;
use spins::Flags;
use spread::Spreads;

use crate::diagnostic::Fault;
use crate::op::{AddressOp, Op, Space, Special};
use crate::program::{Function, Instruction, Operand, Program};

const SPIN_IN_A_CALLEE: &str = "a thread may wait here for another, in a function that cannot be \
    inlined; it hangs if that thread is in its own warp and outside this call";
const MEETING_IN_A_CALLEE: &str = "lanes may come apart to this call of a function that cannot be \
    inlined; its warp operations and barriers see only the lanes that call it together";
const TOO_INTRICATE: &str = "this function's branches are too intricate to follow, so its warps run in \
    lock step; lanes must not wait for others of their warp that have gone another way";

pub(super) fn run(program: &mut Program) {
    let mut callees = Callees::of(program);
    let (mut seen, mut pending) = (vec![false; program.functions.len()], vec![0]);
    let traits = Traits::of(program);
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut seen[index], true) || !callees.waiting.contains(&index) {
            continue;
        }
        let flat = callees.flatten(program, index);
        pending.extend(flat.body.iter().filter_map(Instruction::callee));
        let outcome = Flow::new(&flat).and_then(|flow| {
            let outcome = schedule(&traits, &callees, &flow, index == 0);
            flow.effort.is_left().then_some(outcome)
        });
        let (scheduled, warning) = outcome
            .unwrap_or_else(|| (None, Some(Fault::warning(TOO_INTRICATE).at(flat.body[0].span))));
        program.warnings.extend(warning);
        if let Some(scheduled) = scheduled {
            program.functions[index] = scheduled;
        }
    }
    failures::give_up_waiting(program, &callees);
    barriers::publish_global_stores(program);
    barriers::clear_counted(program);
}

/// The function as it must be, if that is not as it was, and what may still go wrong in it.
fn schedule(
    traits: &Traits,
    callees: &Callees,
    flow: &Flow<'_>,
    is_kernel: bool,
) -> (Option<Function>, Option<Fault>) {
    let meetings = &meetings::find(flow, callees);
    let polling = flow.loops_with(|block| flow.code(block).iter().any(|it| callees.polls(it)));
    let waits = flow.all().filter(|&block| polling[block] || meetings[block].is_some());
    let spreads = Spreads::new(flow, traits.has_rows, traits.exposes_locals);
    let divergence = &Divergence::new(flow, spreads, &flow.leading_to(waits, |_| true));
    let spinning = spins::find(divergence, callees, &polling, traits.flags);
    let starving_but_for =
        |flags| spins::starving(divergence, meetings, &spinning, flags, is_kernel);
    let scattered = meetings::scattered(divergence, meetings);
    let mut starving = starving_but_for(traits.flags);
    // `early_exits` cannot tell a failure in a rewritten function, so there it takes its turn.
    if !(starving.is_empty() && scattered.blocks.is_empty()) {
        starving = starving_but_for(Flags::default());
    }

    let may_wait = |block: usize| {
        flow.blocks[block].successors.is_empty()
            || meetings[block]
                .is_some_and(|it| it.holds_the_warp && it.kinds & scattered.kinds == 0)
    };
    let region = Region::around(flow, &starving | &scattered.blocks, may_wait);
    let is_inside = |block: usize| region.as_ref().is_some_and(|it| it.inside[block]);
    let spins_inside = spinning.iter().any(|&it| is_inside(it));
    let unsure_call = flow.all().find_map(|block| {
        let is_unsure = scattered.blocks.contains(&block) || spins_inside && is_inside(block);
        meetings[block].filter(|it| it.mask.is_none() && is_unsure).map(|it| it.instruction.span)
    });
    let warning = match (spinning.first().filter(|_| !is_kernel), unsure_call) {
        (Some(&header), _) => Some((flow.code(header)[0].span, SPIN_IN_A_CALLEE)),
        (_, span) => span.map(|span| (span, MEETING_IN_A_CALLEE)),
    };
    let scheduled = region.map(|region| dispatch::rewrite(flow, &region, meetings, &spinning));
    (scheduled, warning.map(|(span, message)| Fault::warning(message).at(span)))
}

/// What the analysis of a function needs to know of the whole program.
struct Traits {
    /// Whether it matters that a warp may hold parts of several rows.
    has_rows: bool,
    /// Whether a generic address may be that of a thread's own memory.
    exposes_locals: bool,
    flags: Flags,
}

impl Traits {
    fn of(program: &Program) -> Self {
        let all = || program.functions.iter().flat_map(|function| &function.body);
        let is_row = |it: &Operand| matches!(it, Operand::Special(Special::Tid(1..)));
        let has_whole_warps = program.kernel.required_threads.is_some_and(|[x, ..]| x % 32 == 0);
        Self {
            has_rows: !has_whole_warps && all().flat_map(|it| &it.inputs).any(is_row),
            exposes_locals: all()
                .any(|it| matches!(it.op, Op::Address(AddressOp::ToGeneric, Space::Local, _))),
            flags: Flags::of(program),
        }
    }
}
