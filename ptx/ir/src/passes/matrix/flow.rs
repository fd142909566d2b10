//! What a single walk down a body needs to know about its labels.

use std::collections::BTreeSet;

use crate::op::{Control, Op};
use crate::program::{Function, Instruction, Label, Operand, Register};

/// How many instructions may be looked at to find the loops, as a multiple of the body's.
const EFFORT: usize = 16;

/// The positions of a label, and of the branches to it in order.
#[derive(Clone, Default)]
struct Target {
    position: usize,
    sources: Vec<usize>,
}

pub(super) struct Flow {
    targets: Vec<Target>,
    budget: usize,
}

/// The instructions from a label to the last branch back to it, if nothing jumps in among them.
pub(super) struct Loop {
    pub head: usize,
    pub end: usize,
    pub written: Vec<Register>,
    /// Whether the last branch is the only one to the head.
    pub is_simple: bool,
    /// Whether the only way out is not to take the last branch.
    pub leaves_at_end: bool,
}

pub(super) enum Arrival {
    /// Only from above, and from no earlier than this position.
    Forward(usize),
    Loop(usize, Loop),
    Unknown,
}

impl Flow {
    /// Also turns `@p bra out; bra head;` into `@!p bra head; bra out;`.
    pub fn of(function: &mut Function) -> Self {
        let body = &mut function.body;
        let mut targets = vec![Target::default(); function.label_count];
        let mut placed = vec![false; function.label_count];
        for position in 0..body.len() {
            if let Op::Control(Control::Label(label)) = body[position].op {
                (targets[label.0].position, placed[label.0]) = (position, true);
            }
            if let [this, next, ..] = &mut body[position..]
                && let (Op::Control(Control::Branch(out)), Op::Control(Control::Branch(head))) =
                    (&mut this.op, &mut next.op)
                && (placed[head.0] && !placed[out.0] && next.guard.is_none())
                && let Some(opposite) = this.guard.and_then(opposite)
            {
                this.guard = Some(opposite);
                std::mem::swap(out, head);
            }
            body[position].targets().iter().for_each(|to| targets[to.0].sources.push(position));
        }
        Self { targets, budget: EFFORT * body.len() }
    }

    /// How control comes to a label of `body`.
    pub fn arrival(&mut self, body: &[Instruction], label: Label) -> Arrival {
        let Target { position: head, ref sources } = self.targets[label.0];
        let earliest = sources.first().map_or(head, |&first| first.min(head));
        let Some(&end) = sources.last().filter(|&&last| last > head) else {
            return Arrival::Forward(earliest);
        };
        let Some(budget) = self.budget.checked_sub(end - head) else { return Arrival::Unknown };
        self.budget = budget;

        let inside = |position: &usize| (head..=end).contains(position);
        let (mut written, mut leaves_at_end) = (BTreeSet::new(), true);
        for instruction in &body[head + 1..=end] {
            written.extend(instruction.results.iter().flatten().map(|register| register.0));
            leaves_at_end &= match &instruction.op {
                Op::Control(Control::Label(inner)) => {
                    let sources = &self.targets[inner.0].sources;
                    if !sources.first().into_iter().chain(sources.last()).all(inside) {
                        return Arrival::Unknown;
                    }
                    true
                }
                Op::Control(Control::Branch(to)) => inside(&self.targets[to.0].position),
                op => !matches!(op, Op::Control(_)),
            };
        }
        let (written, is_simple) =
            (written.into_iter().map(Register).collect(), sources.len() == 1);
        Arrival::Loop(earliest, Loop { head, end, written, is_simple, leaves_at_end })
    }
}

fn opposite(guard: Operand) -> Option<Operand> {
    match guard {
        Operand::Register(register) => Some(Operand::Not(register)),
        Operand::Not(register) => Some(Operand::Register(register)),
        _ => None,
    }
}
