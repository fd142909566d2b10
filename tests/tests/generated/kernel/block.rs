//! Barriers, and the passing of memory from thread to thread across them.

use super::memory::CELL_BYTES;
use super::statement::{Company, Place};
use super::values::Type;
use super::writer::{Writer, emit};
use super::{GLOBAL_CELL, RECORD_BYTES};

impl Writer<'_> {
    pub fn barrier(&mut self) {
        match self.random.below(4) {
            0 => emit!(self, "<bar.sync barrier.sync barrier.sync.aligned> 0;"),
            1 | 2 if self.function.is_kernel && !self.plan.exits => {
                if self.plan.cells.iter().any(|&space| space != "local") {
                    self.hand_over();
                } else {
                    let partner = self.partner(0, self.plan.threads());
                    self.exchange(&partner, |writer| emit!(writer, "bar.sync 0;"));
                }
            }
            _ => {
                let operation = self.choose("<popc popc and or>");
                self.barrier_reduction(&operation);
            }
        }
    }

    fn barrier_reduction(&mut self, operation: &str) {
        let (ty, name, operand) = match operation {
            "popc" => (Type::B32, "u32", self.condition(false)),
            _ => (Type::Pred, "pred", self.chance(self.plan.threads() + 1, false)),
        };
        let operands = format!("0, {}{operand}", if operation == "and" { "!" } else { "" });
        let result = self.compute(ty, &format!("bar.red.{operation}.{name}"), &operands);
        self.keep(ty, &result);
    }

    /// Sets the addresses of the shared and global cells from `%owner`.
    pub fn find_cells(&mut self) {
        if self.plan.cells.contains(&"shared") {
            emit!(
                self,
                "mov.u64 %shared, cells#; mad.wide.u32 %shared, %owner, {CELL_BYTES}, %shared;"
            );
        }
        if self.plan.cells.contains(&"global") {
            emit!(self, "mad.wide.u32 %global, %owner, {RECORD_BYTES}, %block_output;");
            emit!(self, "add.u64 %global, %global, {GLOBAL_CELL};");
        }
    }

    /// After a barrier, each thread owns the cells that another had.
    fn hand_over(&mut self) {
        let (threads, step) = (self.plan.threads(), self.random.between(1, 40));
        emit!(self, "<bar.sync barrier.sync> 0;");
        emit!(self, "add.u32 %owner, %owner, {step}; rem.u32 %owner, %owner, {threads};");
        self.find_cells();
        self.aim("");
    }

    /// The number of one of `count` threads, from `first` on.
    fn partner(&mut self, first: u32, count: u32) -> String {
        let source = self.choose("<%hash %a>");
        let index = self.compute(Type::B32, "rem.u32", &format!("{source}, {count}"));
        self.compute(Type::B32, "add.u32", &format!("{index}, {first}"))
    }

    fn mailbox(&mut self, thread: &str) -> String {
        let base = self.copy(Type::B64, "mailboxes#");
        self.compute(Type::B64, "mad.wide.u32", &format!("{thread}, 4, {base}"))
    }

    fn post(&mut self) {
        let (value, own) = (self.value(Type::B32, 1, false), self.mailbox("%thread"));
        emit!(self, "st.shared.b32 [{own}], {value};");
    }

    fn collect(&mut self, partner: &str) {
        let theirs = self.mailbox(partner);
        let value = self.compute(Type::B32, "ld.shared.b32", &format!("[{theirs}]"));
        self.keep(Type::B32, &value);
    }

    /// Posts a value and reads the partner's. `meet` makes the thread and its partner wait for each other.
    pub fn exchange(&mut self, partner: &str, mut meet: impl FnMut(&mut Self)) {
        self.post();
        meet(self);
        self.collect(partner);
        meet(self);
    }

    pub fn read_tallies(&mut self) {
        let word = self.compute(Type::B32, "and.b32", "%thread, 31");
        let address =
            self.compute(Type::B64, "mad.wide.u32", &format!("{word}, 4, %shared_tallies"));
        emit!(self, "bar.sync 0; ld.shared.b32 {word}, [{address}]; bar.sync 0;");
        self.absorb(Type::B32, &word);
    }

    /// A warp's threads come to one barrier by two instructions. It is never a `barrier.red`, for
    /// whose result NVIDIA's optimised and unoptimised code often disagree.
    pub fn split_barrier(&mut self, place: &Place) {
        let inner = place.apart(Company::Alone);
        if self.function.is_kernel && !self.plan.exits && self.random.one_in(2) {
            let partner = self.partner(0, self.plan.threads());
            return self.on_both_sides(&inner, |writer| {
                writer.exchange(&partner, |writer| emit!(writer, "barrier.sync 0;"));
            });
        }
        self.on_both_sides(&inner, |writer| emit!(writer, "barrier.sync 0;"));
    }

    /// Gives each of the block's two groups of warps a side of a branch.
    fn by_group(&mut self, place: &Place, mut side: impl FnMut(&mut Self, usize, &Place)) {
        let inner = place.apart(Company::Team("-1".to_owned()));
        let low = self.compute(Type::Pred, "setp.lt.u32", &format!("%thread, {}", self.plan.split));
        self.either(&low, |writer, group| side(writer, group, &inner));
    }

    /// Each group exchanges within itself, across a barrier of its own.
    pub fn groups(&mut self, place: &Place) {
        let (split, threads) = (self.plan.split, self.plan.threads());
        self.by_group(place, |writer, group, inner| {
            let (first, count) = [(0, split), (split, threads - split)][group];
            writer.statement(inner);
            let partner = writer.partner(first, count);
            writer.exchange(&partner, |writer| emit!(writer, "bar.sync {}, {count};", 1 + group));
        });
    }

    /// The first group produces, and the second consumes.
    pub fn pipe(&mut self, place: &Place) {
        let (split, threads) = (self.plan.split, self.plan.threads());
        self.by_group(place, |writer, group, inner| {
            if group == 0 {
                writer.post();
                emit!(writer, "bar.arrive 3, {threads};");
                writer.assign(inner);
                emit!(writer, "bar.sync 4, {threads};");
            } else {
                let partner = writer.partner(0, split);
                emit!(writer, "bar.sync 3, {threads};");
                writer.collect(&partner);
                emit!(writer, "bar.arrive 4, {threads};");
            }
            writer.statement(inner);
        });
    }

    pub fn mbarrier_exchange(&mut self) {
        let partner = self.partner(0, self.plan.threads());
        self.exchange(&partner, |writer| {
            let state = writer.compute(Type::B64, "mbarrier.arrive.shared.b64", "[meeting#]");
            let (top, operands) = (writer.new_label(), format!("[meeting#], {state}"));
            writer.label(&top);
            let complete = writer.compute(Type::Pred, "mbarrier.test_wait.shared.b64", &operands);
            emit!(writer, "@!{complete} bra {top};");
        });
    }
}
