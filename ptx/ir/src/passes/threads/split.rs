//! Where lanes are apart after a branch that divides them.
//!
//! This models the code that LLVM makes: a wave runs blocks in the order of [`Flow`], each with all
//! the lanes that have come to it, and goes on from a loop when its last lane has left it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::flow::Flow;
use crate::program::Register;

#[derive(Default)]
pub(super) struct Split {
    /// The blocks that some of the lanes run without the others, in order.
    pub apart: Vec<usize>,
    /// The blocks at which lanes join that came by different ways.
    pub joins: Vec<usize>,
    /// The headers of the loops that the lanes leave in different rounds.
    pub uneven_loops: Vec<usize>,
    /// The block from which some lanes go on when the others are gone, without having joined them.
    pub survivor: Option<usize>,
}

/// A block, as its number and 0, or the end of a loop's round, as its last block and its header
/// complemented. Places sort in the order in which a wave comes to them.
type Place = (usize, usize);

struct Walk<'a> {
    flow: &'a Flow<'a>,
    branch: usize,
    wanted: &'a dyn Fn(usize) -> bool,
    /// Where lanes wait, with a number that is the same for those that have kept together.
    waiting: BTreeMap<Place, usize>,
    groups: usize,
    split: Split,
}

impl Split {
    /// Lanes that go to a block that is not `wanted` are taken to be gone.
    pub fn at(flow: &Flow<'_>, branch: usize, wanted: &dyn Fn(usize) -> bool) -> Self {
        let (waiting, split) = Default::default();
        let mut walk = Walk { flow, branch, wanted, waiting, groups: 0, split };
        for &next in &flow.blocks[branch].successors {
            let group = walk.new_group();
            walk.go(branch, next, group);
        }
        while let Some(((block, end), group)) = walk.waiting.pop_first() {
            let alike = walk.waiting.values().take_while(|&&other| other == group).count();
            flow.effort.spend(1 + alike);
            if alike == walk.waiting.len() || !flow.effort.is_left() {
                walk.split.survivor =
                    (end == 0 && !walk.split.joins.contains(&block)).then_some(block);
                break;
            }
            match flow.blocks.get(!end).and_then(|header| header.heads.as_ref()) {
                None => {
                    walk.split.apart.push(block);
                    flow.blocks[block].successors.iter().for_each(|&to| walk.go(block, to, group));
                }
                Some(uneven) => {
                    walk.split.apart.extend(uneven.blocks.clone());
                    walk.split.uneven_loops.push(uneven.blocks.start);
                    for (from, to) in flow.exits(uneven) {
                        let group = walk.new_group();
                        walk.split.joins.push(to);
                        walk.go(from, to, group);
                    }
                }
            }
        }
        for blocks in [&mut walk.split.apart, &mut walk.split.joins] {
            blocks.sort_unstable();
            blocks.dedup();
        }
        walk.split
    }

    /// Whether lanes write the register while they are apart.
    pub fn writes(&self, flow: &Flow<'_>, register: Register) -> bool {
        let (Some(&first), Some(&last)) = (self.apart.first(), self.apart.last()) else {
            return false;
        };
        let all = flow.writers(register);
        let from_first = all[all.partition_point(|it| it.0 < first)..].iter().map(|it| it.0);
        flow.effort.spend(1);
        (from_first.take_while(|&block| block <= last).inspect(|_| flow.effort.spend(1)))
            .any(|block| self.covers(block))
    }

    pub fn covers(&self, block: usize) -> bool {
        self.apart.binary_search(&block).is_ok()
    }
}

impl Walk<'_> {
    fn new_group(&mut self) -> usize {
        self.groups += 1;
        self.groups
    }

    fn go(&mut self, from: usize, to: usize, group: usize) {
        self.flow.effort.spend(1);
        let place = match &self.flow.blocks[to].heads {
            _ if !(self.wanted)(to) => return,
            Some(around) if to <= from && around.blocks.contains(&self.branch) => {
                (around.blocks.end - 1, !to)
            }
            // The lanes leave an inner loop by its exits, which the walk comes to anyway.
            _ if to <= from => return,
            _ => (to, 0),
        };
        let joined = self.new_group();
        match self.waiting.entry(place) {
            Entry::Vacant(entry) => drop(entry.insert(group)),
            Entry::Occupied(entry) if *entry.get() == group => {}
            Entry::Occupied(mut entry) => {
                entry.insert(joined);
                self.split.joins.push(to);
            }
        }
    }
}
