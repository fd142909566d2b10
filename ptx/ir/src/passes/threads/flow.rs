//! A function's blocks and loops, in the order in which a wave runs them.
//!
//! Every edge leads to a later block, except those that go back to the header of a loop, and the
//! blocks of a loop are next to each other. Blocks that cannot be reached are left out.

use std::collections::BTreeSet;
use std::ops::Range;

use super::effort::Effort;
use crate::op::{Control, DataOp, Op};
use crate::program::{Function, Instruction, Operand, Register};

pub(super) struct Block {
    /// Its place in the function's body.
    pub range: Range<usize>,
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// The loop of which it is the header.
    pub heads: Option<Loop>,
    /// The header of the innermost loop that it is in.
    around: Option<usize>,
    /// The earliest block that it may lead to: itself, or the header of its outermost loop.
    floor: usize,
}

#[derive(Clone)]
pub(super) struct Loop {
    pub blocks: Range<usize>,
    /// Whether it can be entered elsewhere than at its header.
    pub irreducible: bool,
}

pub(super) struct Flow<'f> {
    pub function: &'f Function,
    pub blocks: Vec<Block>,
    pub effort: Effort,
    /// For each register, the instructions that write it, in order.
    writers: Vec<Vec<Site<'f>>>,
}

/// An instruction, and the block that it is in.
pub(super) type Site<'f> = (usize, &'f Instruction);

/// Whether the instruction below runs next only if this one's guard is false.
fn jumps(op: &Op) -> bool {
    use Control::{Branch, BranchIndexed, Exit, Return};
    matches!(op, Op::Control(Branch(_) | BranchIndexed(_) | Return | Exit))
}

/// The nodes that can be reached from `starts`, they included.
pub(in crate::passes) fn reach<I: IntoIterator<Item = usize>>(
    starts: impl IntoIterator<Item = usize>,
    mut next: impl FnMut(usize) -> I,
) -> BTreeSet<usize> {
    let (mut seen, mut waiting) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(node) = waiting.pop() {
        if seen.insert(node) {
            waiting.extend(next(node));
        }
    }
    seen
}

impl<'f> Flow<'f> {
    /// Fails if loops are nested too deeply to be worked out.
    pub fn new(function: &'f Function) -> Option<Self> {
        let (ranges, edges) = basic_blocks(function);
        let effort = Effort::new(function.body.len() + edges.iter().map(Vec::len).sum::<usize>());
        let (order, loops) = wave_order(&edges, &effort)?;
        let mut position = vec![0; edges.len()];
        order.iter().enumerate().for_each(|(new, &old)| position[old] = new);
        let block = |(new, &old): (usize, &usize)| Block {
            range: ranges[old].clone(),
            successors: edges[old].iter().map(|&to| position[to]).collect(),
            predecessors: Vec::new(),
            heads: loops[old]
                .map(|(size, irreducible)| Loop { blocks: new..new + size, irreducible }),
            around: None,
            floor: new,
        };
        let mut blocks: Vec<_> = order.iter().enumerate().map(block).collect();
        let mut writers = vec![Vec::new(); function.registers.len()];
        let mut open: Vec<Range<usize>> = Vec::new();
        for from in 0..blocks.len() {
            while open.pop_if(|it| it.end <= from).is_some() {}
            open.extend(blocks[from].heads.as_ref().map(|it| it.blocks.clone()));
            blocks[from].around = open.last().map(|it| it.start);
            blocks[from].floor = open.first().map_or(from, |it| it.start);
            for to in blocks[from].successors.clone() {
                blocks[to].predecessors.push(from);
            }
            for instruction in &function.body[blocks[from].range.clone()] {
                instruction.writes().for_each(|it| writers[it.0].push((from, instruction)));
            }
        }
        Some(Self { function, blocks, effort, writers })
    }

    pub fn all(&self) -> Range<usize> {
        0..self.blocks.len()
    }

    pub fn code(&self, block: usize) -> &'f [Instruction] {
        self.effort.spend(self.blocks[block].range.len());
        &self.function.body[self.blocks[block].range.clone()]
    }

    pub fn sites(&self, blocks: Range<usize>) -> impl Iterator<Item = Site<'f>> {
        blocks.flat_map(|block| self.code(block).iter().map(move |it| (block, it)))
    }

    /// The instruction that chooses among the block's successors, if it has several.
    pub fn branch(&self, block: usize) -> Option<&'f Instruction> {
        let Block { range, successors, .. } = &self.blocks[block];
        (successors.len() > 1).then(|| &self.function.body[range.end - 1])
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        self.blocks.iter().filter_map(|block| block.heads.as_ref())
    }

    /// The innermost loop that the block is in.
    pub fn loop_around(&self, block: usize) -> Option<&Loop> {
        self.blocks[self.blocks[block].around?].heads.as_ref()
    }

    /// For each block, whether it is the header of a loop that has a `wanted` one.
    pub fn loops_with(&self, wanted: impl Fn(usize) -> bool) -> Vec<bool> {
        let (mut found, mut next) = (vec![false; self.blocks.len()], usize::MAX);
        for block in self.all().rev() {
            next = if wanted(block) { block } else { next };
            found[block] = self.blocks[block].heads.as_ref().is_some_and(|it| next < it.blocks.end);
        }
        found
    }

    /// The edges that leave a loop.
    pub fn exits(&self, of: &Loop) -> impl Iterator<Item = (usize, usize)> {
        self.effort.spend(of.blocks.len());
        let edges = |from: usize| self.blocks[from].successors.iter().map(move |&to| (from, to));
        of.blocks.clone().flat_map(edges).filter(|(_, to)| !of.blocks.contains(to))
    }

    pub fn writers(&self, register: Register) -> &[Site<'f>] {
        &self.writers[register.0]
    }

    pub fn writers_in(&self, register: Register, blocks: &Range<usize>) -> &[Site<'f>] {
        let all = self.writers(register);
        let [start, end] = [blocks.start, blocks.end].map(|at| all.partition_point(|it| it.0 < at));
        self.effort.spend(1 + end - start);
        &all[start..end]
    }

    /// The instruction that gives `operand` its value, if only one does.
    pub fn definition(&self, operand: Operand) -> Option<Site<'f>> {
        match self.writers(operand.register()?) {
            &[only] if only.1.guard.is_none() => Some(only),
            _ => None,
        }
    }

    /// What `operand` is a copy of. The bound ends a cycle of copies, which nothing initialises.
    pub fn original(&self, mut operand: Operand) -> Operand {
        for _ in 0..16 {
            match (operand, self.definition(operand)) {
                (Operand::Register(_), Some((_, copy)))
                    if matches!(copy.op, Op::Data(DataOp::Move(1), _)) =>
                {
                    operand = copy.inputs[0];
                }
                _ => break,
            }
        }
        operand
    }

    pub fn constant(&self, operand: Operand) -> Option<u64> {
        match self.original(operand) {
            Operand::Immediate(bits) => Some(bits),
            _ => None,
        }
    }

    /// The blocks that can be reached from `starts` by way of those that are `open`.
    pub fn following(
        &self,
        starts: impl IntoIterator<Item = usize>,
        open: impl Fn(usize) -> bool,
    ) -> BTreeSet<usize> {
        self.along(starts, |block| &block.successors, open)
    }

    /// The blocks from which one of `ends` can be reached by way of those that are `open`.
    pub fn leading_to(
        &self,
        ends: impl IntoIterator<Item = usize>,
        open: impl Fn(usize) -> bool,
    ) -> BTreeSet<usize> {
        self.along(ends, |block| &block.predecessors, open)
    }

    fn along(
        &self,
        starts: impl IntoIterator<Item = usize>,
        edges: fn(&Block) -> &Vec<usize>,
        open: impl Fn(usize) -> bool,
    ) -> BTreeSet<usize> {
        reach(starts, |block| {
            let edges = edges(&self.blocks[block]);
            self.effort.spend(1 + edges.len());
            edges.iter().copied().filter(|&it| open(it))
        })
    }

    /// For each block, the registers whose values at its start a `wanted` block may read. One that
    /// cannot have been written yet has no value.
    pub fn live_registers(&self, wanted: impl Fn(usize) -> bool) -> Vec<Vec<Register>> {
        let count = self.function.registers.len();
        let (mut exposed, mut set_in) = (vec![Vec::new(); count], vec![usize::MAX; count]);
        for (block, instruction) in self.sites(self.all()).filter(|it| wanted(it.0)) {
            instruction
                .reads()
                .filter(|it| set_in[it.0] != block)
                .for_each(|it| exposed[it.0].push(block));
            if instruction.guard.is_none() {
                instruction.writes().for_each(|it| set_in[it.0] = block);
            }
        }
        let mut live = vec![Vec::new(); self.blocks.len()];
        let mut sets = vec![None; self.blocks.len()];
        for (register, mut waiting) in (0..).map(Register).zip(exposed) {
            let Some(first) = self.writers(register).first() else { continue };
            let floor = self.blocks[first.0].floor;
            let certain = self.writers(register).iter().filter(|it| it.1.guard.is_none());
            certain.for_each(|&(block, _)| sets[block] = Some(register));
            while let Some(block) = waiting.pop().filter(|_| self.effort.is_left()) {
                self.effort.spend(1);
                if block >= floor && live[block].last() != Some(&register) {
                    live[block].push(register);
                    let before = &self.blocks[block].predecessors;
                    waiting.extend(before.iter().filter(|&&it| sets[it] != Some(register)));
                }
            }
        }
        live
    }

    /// The last block through which every way to any of `blocks` leads.
    pub fn dominator(&self, blocks: &BTreeSet<usize>) -> Option<usize> {
        let common = |above: &[Option<usize>], mut a: usize, mut b: usize| {
            while a != b && self.effort.is_left() {
                self.effort.spend(1);
                (a, b) = (a.min(b), above[a.max(b)].unwrap_or(0));
            }
            a
        };
        let mut above = vec![None; self.blocks.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) && self.effort.is_left() {
            self.effort.spend(self.blocks.len());
            for block in self.all().skip(1) {
                // From the last, the search goes up the tree only once.
                let before = self.blocks[block].predecessors.iter().rev().copied();
                let known = before.filter(|&it| it == 0 || above[it].is_some());
                let found = known.reduce(|a, b| common(&above, a, b));
                changed |= std::mem::replace(&mut above[block], found) != found;
            }
        }
        blocks.iter().rev().copied().reduce(|a, b| common(&above, a, b))
    }
}

/// The blocks in the order of the text, and each one's successors.
fn basic_blocks(function: &Function) -> (Vec<Range<usize>>, Vec<Vec<usize>>) {
    let (mut ranges, mut labelled) = (Vec::<Range<usize>>::new(), vec![0; function.label_count]);
    let mut is_open = false;
    for (index, Instruction { op, .. }) in function.body.iter().enumerate() {
        if let Op::Control(Control::Label(label)) = op {
            labelled[label.0] = ranges.len();
            is_open = false;
        }
        match ranges.last_mut() {
            Some(range) if is_open => range.end += 1,
            _ => ranges.push(index..index + 1),
        }
        is_open = !jumps(op);
    }
    let successors = |(block, range): (usize, &Range<usize>)| {
        let last = &function.body[range.end - 1];
        let below = (last.guard.is_some() || !jumps(&last.op)).then_some(block + 1);
        let mut all: Vec<_> =
            last.targets().iter().map(|label| labelled[label.0]).chain(below).collect();
        all.sort_unstable();
        all.dedup();
        all
    };
    let edges = ranges.iter().enumerate().map(successors).collect();
    (ranges, edges)
}

/// A loop's size, and whether it is irreducible.
type Extent = Option<(usize, bool)>;

/// The nodes in order, and the loop of which each is the header.
///
/// A header's loop is those of its descendants in a depth-first search that lead back to it.
fn wave_order(edges: &[Vec<usize>], effort: &Effort) -> Option<(Vec<usize>, Vec<Extent>)> {
    // A node's descendants are those that finish while it is on the stack.
    let (mut descendants, mut finished) = (vec![0..0; edges.len()], Vec::new());
    let (mut before, mut stack) = (vec![Vec::new(); edges.len()], vec![(0, edges[0].iter())]);
    while let Some((node, rest)) = stack.last_mut() {
        let node = *node;
        // Going to the later successor first keeps the result near the order of the text.
        if let Some(&next) = rest.next_back() {
            before[next].push(node);
            if next != 0 && before[next].len() == 1 {
                descendants[next].start = finished.len();
                stack.push((next, edges[next].iter()));
            }
        } else {
            finished.push(node);
            descendants[node].end = finished.len();
            stack.pop();
        }
    }
    let rank = |node: usize| descendants[node].end - 1;
    let (mut loops, mut keys) = (vec![None; edges.len()], vec![Vec::new(); edges.len()]);
    for (number, &header) in finished.iter().rev().enumerate() {
        let is_inside = |node: &usize| descendants[header].contains(&rank(*node));
        let mut waiting: Vec<_> = before[header].iter().copied().filter(is_inside).collect();
        keys[header].push(number);
        let mut found = (!waiting.is_empty()).then_some((1, false));
        while let (Some(node), Some((size, irreducible))) = (waiting.pop(), &mut found) {
            effort.spend(1);
            if !is_inside(&node) {
                *irreducible = true;
            } else if keys[node].last() != Some(&number) {
                keys[node].push(number);
                waiting.extend(&before[node]);
                *size += 1;
            }
        }
        loops[header] = effort.is_left().then_some(found)?;
    }
    finished.sort_by(|&a, &b| keys[a].cmp(&keys[b]));
    Some((finished, loops))
}
