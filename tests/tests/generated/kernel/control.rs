//! Branches, loops and exits. A company stays together only across uniform conditions.

use super::statement::{Company, Place};
use super::values::Type;
use super::writer::{Variable, Writer, emit};

impl Writer<'_> {
    /// Whether a construct's conditions are uniform, and the place within it.
    fn enter(&mut self, place: &Place) -> (bool, Place) {
        let uniform = self.random.below(5) < if place.is_alone() { 1 } else { 2 };
        (uniform, if uniform { place.inner() } else { place.apart(Company::Alone) })
    }

    /// Writes `if condition { side(0) } else { side(1) }`.
    pub fn either(&mut self, condition: &str, mut side: impl FnMut(&mut Self, usize)) {
        let (other, join) = (self.new_label(), self.new_label());
        emit!(self, "@!{condition} bra {other};");
        side(self, 0);
        emit!(self, "bra {join};");
        self.label(&other);
        side(self, 1);
        self.label(&join);
    }

    pub fn branch(&mut self, place: &Place) {
        let (uniform, inner) = self.enter(place);
        let condition = self.condition(uniform);
        let mut sides = [inner.clone(), inner];
        if !uniform && !place.is_alone() && self.random.one_in(2) {
            sides = ["", "!"].map(|not| {
                let team = self.ballot(&format!("{not}{condition}"), place.mask());
                place.apart(Company::Team(team))
            });
        }
        if self.random.one_in(2) {
            return self.either(&condition, |writer, side| writer.statements(&sides[side]));
        }
        let join = self.new_label();
        let hint = if uniform && place.company == Company::Block { "<- .uni>" } else { "" };
        emit!(self, "@{condition} bra{hint} {join};");
        self.statements(&sides[1]);
        self.label(&join);
    }

    /// Runs `body` with a counter that starts at zero, and that expressions may read.
    fn with_counter(&mut self, uniform: bool, body: impl FnOnce(&mut Self, &str)) {
        let name = self.copy(Type::B32, "0");
        let counter = Variable { name: name.clone(), ty: Type::B32, uniform, writable: false };
        self.function.variables.push(counter);
        body(self, &name);
        self.function.variables.pop();
        // Lanes that left at different times must each see their own count.
        self.absorb(Type::B32, &name);
    }

    fn turns(&mut self, uniform: bool) -> String {
        if self.random.one_in(3) {
            return self.choose("<2 3 4>");
        }
        let low = self.masked("3", uniform);
        self.compute(Type::B32, "<add max>.u32", &format!("{low}, 1"))
    }

    pub fn counted_loop(&mut self, place: &Place) {
        let (uniform, inner) = self.enter(place);
        let [top, next, out] = [(); 3].map(|()| self.new_label());
        let inner = inner.with_targets(&[next.clone(), out.clone()]);
        let (turns, tests_first) = (self.turns(uniform), self.random.one_in(3));
        self.with_counter(uniform, |writer, counter| {
            let test = |writer: &mut Self| {
                writer.compute(
                    Type::Pred,
                    "setp.<lt.u32 lt.s32 ne.u32>",
                    &format!("{counter}, {turns}"),
                )
            };
            writer.label(&top);
            if tests_first {
                let more = test(writer);
                emit!(writer, "@!{more} bra {out};");
            }
            writer.statements(&inner);
            writer.label(&next);
            emit!(writer, "add.u32 {counter}, {counter}, 1;");
            let guard = if tests_first { String::new() } else { format!("@{} ", test(writer)) };
            emit!(writer, "{guard}bra {top};");
            writer.label(&out);
        });
    }

    /// A loop that lanes leave at different times, in which those that stay know of each other.
    pub fn team_loop(&mut self, place: &Place) {
        let (top, out) = (self.new_label(), self.new_label());
        let (team, turns) = (self.copy(Type::B32, place.mask()), self.turns(false));
        let inner = place.apart(Company::Team(team.clone()));
        self.with_counter(true, |writer, counter| {
            writer.label(&top);
            writer.statements(&inner);
            if writer.random.one_in(2) {
                let leaves = writer.chance(4, false);
                emit!(
                    writer,
                    "vote.sync.ballot.b32 {team}, !{leaves}, {team}; @{leaves} bra {out};"
                );
                writer.statement(&inner);
            }
            emit!(writer, "add.u32 {counter}, {counter}, 1;");
            let more = writer.compute(Type::Pred, "setp.lt.u32", &format!("{counter}, {turns}"));
            emit!(writer, "vote.sync.ballot.b32 {team}, {more}, {team}; @{more} bra {top};");
            writer.label(&out);
        });
    }

    fn jump_indexed(&mut self, guard: &str, labels: &[String], uniform: bool) {
        let (table, value) = (self.new_label(), self.value(Type::B32, 0, uniform));
        let index = self.compute(Type::B32, "rem.u32", &format!("{value}, {}", labels.len()));
        self.line(&format!("{table}: .branchtargets {};", labels.join(", ")));
        emit!(self, "{guard}brx.idx {index}, {table};");
    }

    pub fn switch(&mut self, place: &Place) {
        let ((uniform, inner), out) = (self.enter(place), self.new_label());
        let cases: Vec<_> = (0..self.random.between(2, 4)).map(|_| self.new_label()).collect();
        let inner = inner.with_targets(std::slice::from_ref(&out));
        let mut table = cases.clone();
        for _ in 0..self.random.below(3) {
            let others = if self.random.one_in(2) { &cases } else { &inner.targets };
            table.insert(self.random.below(3) as usize, self.random.pick(others));
        }
        self.jump_indexed("", &table, uniform);
        for case in &cases {
            self.label(case);
            self.statement(&inner);
            if !self.random.one_in(3) {
                emit!(self, "bra {out};");
            }
        }
        self.label(&out);
    }

    /// Blocks that jump to each other while a counter lasts: loops with several ways in.
    pub fn tangle(&mut self, place: &Place) {
        let ((uniform, inner), out) = (self.enter(place), self.new_label());
        let blocks: Vec<_> = (0..self.random.between(2, 4)).map(|_| self.new_label()).collect();
        let inner = inner.with_targets(std::slice::from_ref(&out));
        self.with_counter(uniform, |writer, counter| {
            let skips = writer.condition(uniform);
            emit!(writer, "@{skips} bra {};", writer.random.pick(&blocks[1..]));
            for block in &blocks {
                writer.label(block);
                emit!(writer, "add.u32 {counter}, {counter}, 1;");
                writer.statement(&inner);
                let wish = writer.condition(uniform);
                let operands = format!("{counter}, <3 4 5>, <- !>{wish}");
                let jumps = writer.compute(Type::Pred, "setp.lt.and.u32", &operands);
                if writer.random.one_in(5) {
                    writer.jump_indexed(&format!("@{jumps} "), &blocks, uniform);
                } else {
                    emit!(writer, "@{jumps} bra {};", writer.random.pick(&blocks));
                }
            }
            writer.label(&out);
        });
    }

    /// A `break`, `continue` or `return`, out of any number of constructs.
    pub fn jump(&mut self, place: &Place) {
        let uniform = !place.is_alone() || self.random.one_in(5);
        let (jumps, target) = (self.chance(4, uniform), self.random.pick(&place.targets));
        if self.random.one_in(2) {
            return emit!(self, "@{jumps} bra {target};");
        }
        let stay = self.new_label();
        emit!(self, "@!{jumps} bra {stay};");
        self.statement(&place.inner());
        emit!(self, "bra {target};");
        self.label(&stay);
    }

    pub fn exit(&mut self, _: &Place) {
        let uniform = self.random.one_in(6);
        let mut exits = self.chance(10, uniform);
        if self.function.is_kernel && self.random.one_in(5) {
            let first = self.plan.threads() * self.random.between(5, 7) / 8;
            exits = self.compute(Type::Pred, "setp.gt.u32", &format!("%thread, {first}"));
        }
        match self.function.done.clone() {
            Some(done) if self.random.one_in(2) => emit!(self, "@{exits} bra {done};"),
            done => {
                let end = if done.is_some() { "<ret exit>" } else { "exit" };
                emit!(self, "@{exits} st.global.v4.b32 [%output], {{%hash, %a, %b, %u}};");
                emit!(self, "@{exits} {end};");
            }
        }
    }
}
