//! The counters behind `s_waitcnt`, and the registers whose loads they cover.
//!
//! An operation is done only once a wait proves it. Vector loads return in order, and so do LDS
//! operations. Scalar loads share `lgkmcnt` with LDS and return in any order, so only a count of
//! zero covers one, and none of them helps to prove that an LDS operation is done. Messages
//! are a third kind on that counter, in order among themselves. gfx12 gives LDS a counter of its own.

use super::Violation;
use super::facts::{Class, Facts, Wait};
use crate::Generation;
use crate::wave::Wave;
use std::collections::VecDeque;

/// A counter's highest value. The wave stalls rather than exceed it.
const CAPACITY: u64 = 63;

/// Operations that finish in order. Each gets a ticket, counted from 1.
#[derive(Default, Clone, Copy)]
pub struct Queue {
    pub issued: u64,
    pub done: u64,
}

impl Queue {
    pub fn issue(&mut self) {
        self.issued += 1;
        self.wait(CAPACITY);
    }

    fn wait(&mut self, outstanding: u64) {
        self.done = self.done.max(self.issued.saturating_sub(outstanding));
    }

    fn is_idle(&self) -> bool {
        self.done == self.issued
    }
}

/// The last load into half of a vector register.
#[derive(Default, Clone, Copy)]
struct Load {
    vector_ticket: u64,
    lds_ticket: u64,
    offset: i64,
}

pub struct Counters {
    pub loads: Queue,
    pub stores: Queue,
    pub lds: Queue,
    vgprs: Vec<[Load; 2]>,
    /// A bit for each SGPR that a scalar load has yet to write.
    sgprs: u128,
    /// The same for each unanswered message, oldest first.
    answers: VecDeque<u128>,
    /// The offset of the last load into each SGPR.
    scalar_loads: Vec<i64>,
}

impl Default for Counters {
    fn default() -> Self {
        let [loads, stores, lds] = [Queue::default(); 3];
        let (vgprs, scalar_loads) = (vec![Default::default(); 256], vec![0; 128]);
        Counters { loads, stores, lds, vgprs, sgprs: 0, answers: VecDeque::new(), scalar_loads }
    }
}

impl Counters {
    /// Fails if the instruction names a register that a load may still write.
    pub fn check(&self, facts: &Facts) -> Result<(), Violation> {
        let registers = &facts.registers;
        let [for_loads, for_lds, for_scalars] = match facts.generation {
            Generation::Rdna4 => ["s_wait_loadcnt", "s_wait_dscnt", "s_wait_kmcnt"],
            _ => ["s_waitcnt vmcnt", "s_waitcnt lgkmcnt", "s_waitcnt lgkmcnt"],
        };
        let early = self.sgprs & (registers.scalar_sources | registers.scalar_results);
        if early != 0 {
            let register = early.trailing_zeros() as u8;
            let load = self.scalar_loads[usize::from(register)];
            return Err(Violation::Unwaited { file: 's', register, wait: for_scalars, load });
        }
        if self.loads.is_idle() && self.lds.is_idle() {
            return Ok(());
        }
        for operand in &registers.vector {
            // A load may follow another of its own queue into a register.
            let [after_lds, after_vector] = match facts.class {
                Class::Memory { lds, vector } if operand.written => [lds, vector],
                _ => [false; 2],
            };
            for register in operand.registers() {
                for load in &self.vgprs[register][operand.part.halves()] {
                    let wait = if load.vector_ticket > self.loads.done && !after_vector {
                        for_loads
                    } else if load.lds_ticket > self.lds.done && !after_lds {
                        for_lds
                    } else {
                        continue;
                    };
                    let (register, load) = (register as u8, load.offset);
                    return Err(Violation::Unwaited { file: 'v', register, wait, load });
                }
            }
        }
        Ok(())
    }

    /// Steps the counters for a memory instruction.
    pub fn count(&mut self, facts: &Facts) {
        let Class::Memory { lds, vector } = facts.class else {
            let mut results = facts.registers.scalar_results;
            self.sgprs |= results;
            if matches!(facts.class, Class::Message) {
                self.answers.push_back(results);
            }
            while results != 0 {
                self.scalar_loads[results.trailing_zeros() as usize] = facts.offset;
                results &= results - 1;
            }
            return;
        };
        if lds {
            self.lds.issue();
        }
        match facts.registers.results().next() {
            _ if !vector => {}
            Some(_) => self.loads.issue(),
            None => self.stores.issue(),
        }
    }

    /// Ties the results of the instruction just counted to the queues that they come from.
    pub fn expect(&mut self, facts: &Facts, lds: bool, vector: bool) {
        for operand in facts.registers.results() {
            for halves in &mut self.vgprs[operand.registers()] {
                for load in &mut halves[operand.part.halves()] {
                    load.offset = facts.offset;
                    if lds {
                        load.lds_ticket = self.lds.issued;
                    }
                    if vector {
                        load.vector_ticket = self.loads.issued;
                    }
                }
            }
        }
    }

    pub fn wait(&mut self, wait: Wait, wave: &Wave) {
        let more = u64::from(wave.sgpr(wait.register)) & CAPACITY;
        let queues = [
            (&mut self.loads, wait.loads),
            (&mut self.stores, wait.stores),
            (&mut self.lds, wait.lds),
        ];
        for (queue, count) in queues {
            queue.wait(count.map_or(CAPACITY, |count| u64::from(count) + more));
        }
        let Some(outstanding) = wait.scalar.map(|count| usize::from(count) + more as usize) else {
            return;
        };
        let answered = self.answers.drain(..self.answers.len().saturating_sub(outstanding));
        self.sgprs =
            answered.fold(if outstanding == 0 { 0 } else { self.sgprs }, |all, it| all & !it);
    }

    /// Waits for everything.
    pub fn drain(&mut self) {
        [&mut self.loads, &mut self.stores, &mut self.lds].into_iter().for_each(|it| it.wait(0));
        self.sgprs = 0;
        self.answers.clear();
    }
}
