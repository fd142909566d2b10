//! Makes threads that leave a kernel early finish their work before the others reach a barrier.
//!
//! On NVIDIA's GPUs a barrier waits for a thread until it exits, so programs can write
//! `if (outside) { tile[i] = 0; return; } __syncthreads();`. A wave runs the two sides of a branch
//! in either order, and a way out of a loop only after the loop. So such a branch becomes
//! `if (outside) { tile[i] = 0; } __syncwarp(); if (outside) return;`, with a copy of the code
//! on the way out.
//!
//! The same is done for a thread that fails while others go on to a loop that waits, as that loop
//! ends only once the failure has been stored.

use std::collections::{BTreeSet, HashMap};

use crate::op::{Control, DataOp, Memory, MemoryOp, Op, Space, Special, SyncOp, SystemOp};
use crate::program::{Function, Instruction, Label, Operand, Program};
use crate::system::Service;
use crate::types::Type;

/// How many instructions the pass may look at and copy, as a multiple of a function's own.
const GROWTH_LIMIT: usize = 8;

pub(super) fn run(program: &mut Program) {
    let callees_wait =
        program.functions[1..].iter().flat_map(|f| &f.body).any(|i| is_barrier(&i.op));
    let waits =
        |op: &Op| is_barrier(op) || callees_wait && matches!(op, Op::Control(Control::Call(..)));
    let callees_poll = program.functions[1..].iter().flat_map(|f| &f.body).any(|i| is_poll(&i.op));
    let polls =
        |op: &Op| is_poll(op) || callees_poll && matches!(op, Op::Control(Control::Call(..)));
    let stop = Service::Stop.find(program);
    for (index, function) in program.functions.iter_mut().enumerate() {
        // A callee's `ret` does not leave the kernel.
        hoist(function, |op| index == 0 && waits(op), polls, stop);
    }
}

fn hoist(
    function: &mut Function,
    waits: impl Fn(&Op) -> bool,
    polls: impl Fn(&Op) -> bool,
    stop: Option<Operand>,
) {
    if !function.body.iter().any(|it| waits(&it.op) || polls(&it.op)) {
        return;
    }
    let varying = varying_registers(function);
    let body = std::mem::take(&mut function.body);
    let successors = successors(&body);
    let predecessors = reversed(&successors);
    let leading_to = |test: &dyn Fn(usize) -> bool| {
        reachable(&predecessors, (0..body.len()).filter(|&index| test(index)))
    };
    let may_wait = leading_to(&|index| waits(&body[index].op));
    let may_poll = leading_to(&|index| polls(&body[index].op));
    let may_succeed = leading_to(&|index| match body[index].op {
        Op::Control(Control::Exit) => index == 0 || body[index - 1].inputs.first() != stop.as_ref(),
        ref op => *op == Op::Control(Control::Return),
    });
    let leaves = |side: &usize, other: &usize, guard: Operand| {
        let varies = guard.register().is_some_and(|register| varying.contains(&register.0));
        varies && may_wait.contains(other) && !may_wait.contains(side)
            || may_poll.contains(other) && !may_poll.contains(side) && !may_succeed.contains(side)
    };
    let mut budget = GROWTH_LIMIT * body.len();

    for (index, instruction) in body.iter().enumerate() {
        let mut instruction = instruction.clone();
        if let (Op::Control(Control::Branch(_)), Some(guard)) = (&instruction.op, instruction.guard)
            && let [taken, next] = successors[index][..]
            && (leaves(&taken, &next, guard) || leaves(&next, &taken, guard))
            && budget > 0
        {
            let leaves_if_taken = leaves(&taken, &next, guard);
            let entry = if leaves_if_taken { taken } else { next };
            let way_out = reachable(&successors, [entry]);
            budget = budget.saturating_sub(way_out.len());
            let ops = || way_out.iter().map(|&index| &body[index].op);
            if ops().any(writes_for_others) && !ops().any(may_need_other_lanes) {
                let exit = EarlyExit { body: &body, branch: &instruction, way_out, entry };
                exit.append_to(function, if leaves_if_taken { guard } else { opposite(guard) });
                if leaves_if_taken {
                    continue;
                }
                instruction.guard = None;
            }
        }
        function.body.push(instruction);
    }
}

fn is_barrier(op: &Op) -> bool {
    op.is_barrier()
}

fn is_poll(op: &Op) -> bool {
    *op == Op::Control(Control::System(SystemOp::IsStopping))
}

fn writes_for_others(op: &Op) -> bool {
    matches!(op, Op::Memory(Memory { op: MemoryOp::Store | MemoryOp::Atomic(_), space, .. }) if *space != Space::Local)
        || *op == Op::Texture(crate::op::texture::TextureOp::StoreFormatted)
}

/// Lanes that come by different ways must meet at these, so they cannot be copied.
fn may_need_other_lanes(op: &Op) -> bool {
    matches!(
        op,
        Op::Warp(..)
            | Op::Matrix(_)
            | Op::Sync(SyncOp::WarpBarrier)
            | Op::Control(Control::Call(..))
    )
}

fn opposite(guard: Operand) -> Operand {
    match guard {
        Operand::Register(register) => Operand::Not(register),
        Operand::Not(register) => Operand::Register(register),
        other => other,
    }
}

/// The registers that are computed from something that differs between threads. A branch on any
/// other, such as the end of an ordinary loop around a barrier, is left alone.
fn varying_registers(function: &Function) -> BTreeSet<usize> {
    use Special::{Laneid, Lanemask, Tid};
    let (mut feeds, mut sources) = (vec![Vec::new(); function.registers.len()], Vec::new());
    for Instruction { guard, op, results, inputs, .. } in &function.body {
        let results = || results.iter().flatten().map(|register| register.0);
        for register in inputs.iter().chain(guard).filter_map(|input| input.register()) {
            feeds[register.0].extend(results());
        }
        let is_own = |input| matches!(input, &Operand::Special(Tid(_) | Laneid | Lanemask { .. }));
        if inputs.iter().any(is_own)
            || matches!(op, Op::Memory(m) if m.space == Space::Local || matches!(m.op, MemoryOp::Atomic(_)))
        {
            sources.extend(results());
        }
    }
    reachable(&feeds, sources)
}

/// For each instruction, those that can run next: the targets of a branch, then the one below.
fn successors(body: &[Instruction]) -> Vec<Vec<usize>> {
    let places: HashMap<_, _> = (body.iter().enumerate())
        .filter_map(|(index, instruction)| Some((placed_label(instruction)?, index)))
        .collect();
    let of = |(index, instruction): (usize, &Instruction)| {
        let targets = match &instruction.op {
            Op::Control(Control::Branch(label)) => std::slice::from_ref(label),
            Op::Control(Control::BranchIndexed(labels)) => labels,
            Op::Control(Control::Return | Control::Exit) => &[],
            _ => return vec![index + 1],
        };
        let below = instruction.guard.map(|_| index + 1);
        targets.iter().map(|label| places[label]).chain(below).collect()
    };
    body.iter().enumerate().map(of).collect()
}

fn placed_label(instruction: &Instruction) -> Option<Label> {
    match instruction.op {
        Op::Control(Control::Label(label)) => Some(label),
        _ => None,
    }
}

fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}

fn reachable(edges: &[Vec<usize>], starts: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    super::threads::reach(starts, |node| edges[node].iter().copied())
}

/// One side of a branch, from which no barrier can be reached.
struct EarlyExit<'a> {
    body: &'a [Instruction],
    branch: &'a Instruction,
    /// The instructions that can run on that side, and the first to do so.
    way_out: BTreeSet<usize>,
    entry: usize,
}

impl EarlyExit<'_> {
    /// Appends code after which the threads for which `condition` holds are gone.
    fn append_to(&self, function: &mut Function, condition: Operand) {
        let labels = self.way_out.iter().filter_map(|&index| placed_label(&self.body[index]));
        let copies: HashMap<_, _> = labels.map(|label| (label, function.new_label())).collect();
        let (start, join) = (function.new_label(), function.new_label());
        let leaving = function.new_register(Type::Pred);
        let plain = |op, results, inputs| Instruction {
            guard: None,
            op,
            results,
            inputs,
            span: self.branch.span,
        };
        let control =
            |guard, control| Instruction { guard, ..plain(Op::Control(control), vec![], vec![]) };

        function.body.extend([
            plain(Op::Data(DataOp::Move(1), Type::Pred), vec![Some(leaving)], vec![condition]),
            control(Some(Operand::Not(leaving)), Control::Branch(join)),
            control(None, Control::Branch(start)),
        ]);
        for &index in &self.way_out {
            if index == self.entry {
                function.body.push(control(None, Control::Label(start)));
            }
            let mut copy = self.body[index].clone();
            if let Op::Control(control) = &mut copy.op {
                match control {
                    Control::Label(label) | Control::Branch(label) => *label = copies[label],
                    Control::BranchIndexed(labels) => {
                        labels.iter_mut().for_each(|l| *l = copies[l])
                    }
                    Control::Return | Control::Exit => *control = Control::Branch(join),
                    Control::Call(..) | Control::System(_) => {}
                }
            }
            function.body.push(copy);
        }
        // LLVM cannot thread a jump through the warp's barrier, which would undo all this.
        function.body.extend([
            control(None, Control::Label(join)),
            plain(Op::Sync(SyncOp::WarpBarrier), vec![], vec![Operand::Immediate(u32::MAX.into())]),
            control(Some(Operand::Register(leaving)), Control::Exit),
        ]);
    }
}
