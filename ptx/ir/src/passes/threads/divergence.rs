//! Which branches divide a warp.

use std::collections::BTreeSet;

use super::flow::Flow;
use super::split::Split;
use super::spread::{Axes, Spread, Spreads};
use crate::program::Register;

pub(super) struct Divergence<'a> {
    pub flow: &'a Flow<'a>,
    pub spreads: Spreads<'a>,
    /// For each block, the registers that are live at its start, in order and as far as the wanted blocks go.
    pub live: Vec<Vec<Register>>,
    /// For each block, the axes along which its branch divides lanes.
    pub axes: Vec<Axes>,
    /// For each block that divides lanes, where they are apart.
    pub splits: Vec<Split>,
}

impl<'a> Divergence<'a> {
    /// Lanes that go to a block that is not `wanted` never matter to the others again.
    pub fn new(flow: &'a Flow<'a>, spreads: Spreads<'a>, wanted: &BTreeSet<usize>) -> Self {
        let mut is_wanted = vec![false; flow.blocks.len()];
        wanted.iter().for_each(|&block| is_wanted[block] = true);
        let (live, axes) = (flow.live_registers(|it| is_wanted[it]), vec![0; flow.blocks.len()]);
        let splits = flow.all().map(|_| Split::default()).collect();
        let mut this = Self { flow, spreads, live, axes, splits };
        let mut readers = vec![Vec::new(); flow.function.registers.len()];
        for (block, instruction) in flow.sites(flow.all()).filter(|it| is_wanted[it.0]) {
            instruction.reads().for_each(|register| readers[register.0].push(block));
        }
        readers.iter_mut().for_each(Vec::dedup);
        // The axes along which each register's value depends on the way that a lane has taken.
        let mut chosen = vec![0; readers.len()];
        let mut stale = wanted.clone();
        while let Some(block) = stale.pop_first().filter(|_| flow.effort.is_left()) {
            for instruction in flow.code(block) {
                let guard = instruction.guard.map_or(0, |guard| this.spreads.of(guard).axes());
                for (index, register) in instruction.results.iter().enumerate() {
                    let Some(register) = register else { continue };
                    let new = this.spreads.result(instruction, index);
                    if this.widen(*register, new, guard | chosen[register.0]) {
                        stale.extend(&readers[register.0]);
                    }
                }
            }
            let axes = flow.branch(block).map_or(0, |branch| this.spreads.axes(branch.reads()));
            match std::mem::replace(&mut this.axes[block], axes) {
                known if known == axes => continue,
                0 => this.splits[block] = Split::at(flow, block, &|it| is_wanted[it]),
                _ => {}
            }
            for register in this.merged(&this.splits[block]) {
                chosen[register.0] |= axes;
                if this.widen(register, Spread::constant(0), axes) {
                    stale.extend(&readers[register.0]);
                }
            }
        }
        this
    }

    /// Says whether that changed anything.
    fn widen(&mut self, register: Register, new: Spread, axes: Axes) -> bool {
        let unused = 64u32.saturating_sub(self.flow.function.registers[register.0].bits());
        let known = &mut self.spreads.registers[register.0];
        let new = if self.flow.writers(register).len() > 1 {
            known.outgrown_by(new)
        } else {
            known.union(new)
        };
        let new = new.and(Spread::constant(u64::MAX >> unused)).chosen_along(axes);
        std::mem::replace(known, new) != new
    }

    /// The registers that lanes write while they are apart, and read when they have joined.
    pub fn merged(&self, split: &Split) -> Vec<Register> {
        let joins = split.joins.iter().filter(|_| !split.apart.is_empty());
        let live = joins.flat_map(|&join| &self.live[join]).copied();
        live.filter(|&register| split.writes(self.flow, register)).collect()
    }

    /// The blocks whose branches divide lanes.
    pub fn branches(&self) -> impl Iterator<Item = usize> {
        self.flow.all().filter(|&block| self.axes[block] != 0 && self.flow.effort.is_left())
    }
}
