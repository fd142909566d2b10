//! Lets the lanes of a warp run independently, in those functions that need it.
//!
//! A wave runs in lock step. That is wrong for PTX if lanes meet from different instructions
//! (`meetings`), or if one spins on what another has yet to do (`spins`). Where the analysis finds
//! either, `dispatch` rewrites the region around it. Any other function is left as it is.

mod callees;
mod code;
mod columns;
mod dispatch;
mod divergence;
mod flow;
mod meetings;
mod named_barriers;
mod spins;
mod split;
mod spread;
#[cfg(test)]
mod tests;

use callees::{Callees, callee};
use dispatch::Region;
use divergence::Divergence;
use flow::Flow;
use spread::Spreads;

use crate::diagnostic::Fault;
use crate::op::{AddressOp, Op, Space, Special};
use crate::program::{Function, Operand, Program};

pub(super) fn run(program: &mut Program) {
    let callees = Callees::of(program);
    let (mut seen, mut waiting) = (vec![false; program.functions.len()], vec![0]);
    while let Some(index) = waiting.pop() {
        if std::mem::replace(&mut seen[index], true) || !callees.may_wait(index) {
            continue;
        }
        let flat = callees.flatten(program, index);
        waiting.extend(flat.body.iter().filter_map(|it| callee(&it.op)));
        let (scheduled, warning) = schedule(program, &callees, &flat, index == 0);
        program.warnings.extend(warning);
        if let Some(scheduled) = scheduled {
            program.functions[index] = scheduled;
        }
    }
    named_barriers::set_up(program);
}

/// The function as it must be, if that is not as it was, and what may still go wrong in it.
fn schedule(
    program: &Program,
    callees: &Callees,
    function: &Function,
    is_kernel: bool,
) -> (Option<Function>, Option<Fault>) {
    let flow = &Flow::new(function);
    let meetings = &meetings::find(flow, callees);
    let mut polling = vec![false; flow.blocks.len()];
    for blocks in flow.loops().map(|it| it.blocks.clone()) {
        let polls =
            |(_, it)| spins::may_poll(it) || callee(&it.op).is_some_and(|it| callees.polls[it]);
        polling[blocks.start] = flow.sites(blocks.clone()).any(polls);
    }
    let wanted = flow.leading_to(|block| polling[block] || meetings[block].is_some(), |_| true);
    let divergence = &Divergence::new(flow, spreads(program, flow), &wanted);
    let spinning = spins::find(divergence, callees, &polling);
    let starving = spins::starving(program, divergence, meetings, &spinning, is_kernel);
    let scattered = meetings::scattered(divergence, meetings);

    if let Ok(f) = std::env::var("FILE")
        && starving.len() + scattered.blocks.len() > 0
    {
        let t = std::fs::read(&f).unwrap();
        let line =
            |s: ptx_parser::Span| t[..s.start as usize].iter().filter(|c| **c == 10).count() + 1;
        let show = |l: &[usize]| {
            if l.len() < 2 {
                format!("{l:?}")
            } else {
                format!(
                    "n={} branch {} axes {:x} at {} {:?}",
                    l.len() / 2,
                    line(flow.code(l[0]).last().unwrap().span),
                    divergence.axes[l[0]],
                    line(flow.code(l[1]).last().unwrap().span),
                    meetings[l[1]].map(|m| (&m.instruction.op, line(m.instruction.span)))
                )
            }
        };
        println!(
            "{f} {:.60} SPIN {} MEET {}",
            function.name,
            show(&starving),
            show(&scattered.blocks)
        );
    } // DEBUG
    let may_wait = |block: usize| {
        flow.blocks[block].successors.is_empty()
            || meetings[block]
                .is_some_and(|it| it.holds_the_warp && it.kinds & scattered.kinds == 0)
    };
    let region = Region::around(flow, [&starving[..], &scattered.blocks].concat(), may_wait);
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
    let scheduled =
        region.map(|region| dispatch::rewrite(divergence, &region, meetings, &spinning));
    (scheduled, warning.map(|(span, message)| Fault::warning(message).at(span)))
}

const SPIN_IN_A_CALLEE: &str = "a thread may wait here for another, in a function that is recursive \
    or too large to inline; it hangs if that thread is in its own warp and outside this call";
const MEETING_IN_A_CALLEE: &str = "lanes may come apart to this call of a function that is recursive \
    or too large to inline; its warp operations and barriers see only the lanes that call it together";

fn spreads<'a>(program: &Program, flow: &'a Flow<'a>) -> Spreads<'a> {
    let all = || program.functions.iter().flat_map(|function| &function.body);
    let reads_rows =
        all().flat_map(|it| &it.inputs).any(|it| matches!(it, Operand::Special(Special::Tid(1..))));
    let has_whole_warps = program.kernel.required_threads.is_some_and(|[x, ..]| x % 32 == 0);
    let exposes_locals =
        all().any(|it| matches!(it.op, Op::Address(AddressOp::ToGeneric, Space::Local, _)));
    Spreads::new(flow, reads_rows && !has_whole_warps, exposes_locals)
}
