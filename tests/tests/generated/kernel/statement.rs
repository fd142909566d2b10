//! The kinds of statement, and where each may stand.
//!
//! A statement begins with a comment, and lasts until the next comment at its indentation or a line
//! with less. Any statement can be deleted, and the kernel is still deterministic.

use super::plan::Extra;
use super::random::Random;
use super::writer::Writer;

/// How deep statements nest. With at most four turns of a loop, it bounds the running time.
const MAX_DEPTH: u32 = 4;

/// Who is certain to run the same statements as this thread, unless they exit.
#[derive(Clone, PartialEq, Eq)]
pub enum Company {
    Block,
    /// The lanes of the mask in this register.
    Team(String),
    Alone,
}

#[derive(Clone)]
pub struct Place {
    pub company: Company,
    /// Labels ahead, to which the whole company may jump.
    pub targets: Vec<String>,
    pub depth: u32,
    pub may_exit: bool,
}

impl Place {
    /// A place within this one, with the same company.
    pub fn inner(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    /// A place within this one, which only some of its company reach. They must all come back.
    pub fn apart(&self, company: Company) -> Self {
        let targets = if self.is_alone() { self.targets.clone() } else { Vec::new() };
        Self { company, targets, ..self.inner() }
    }

    pub fn with_targets(mut self, targets: &[String]) -> Self {
        self.targets.extend_from_slice(targets);
        self
    }

    pub fn is_alone(&self) -> bool {
        self.company == Company::Alone
    }

    /// The member mask of its company.
    pub fn mask(&self) -> &str {
        match &self.company {
            Company::Block => "-1",
            Company::Team(mask) => mask,
            Company::Alone => unreachable!("no statement that needs a mask stands here"),
        }
    }
}

/// What a statement needs.
#[derive(Clone, Copy)]
enum Need {
    /// It holds other statements.
    Room,
    /// Recursion within recursion could overflow CUDA's default stack.
    Stack,
    Warp,
    Block,
    Kernel,
    Target,
    Exits,
    Cell,
    Tallies,
    Plan(Extra),
}

type Kind = (&'static str, u32, &'static [Need], fn(&mut Writer<'_>, &Place));

/// Each kind's name, usual weight, needs and writer.
const KINDS: &[Kind] = {
    use Extra::*;
    use Need::*;
    &[
        ("assign", 30, &[], |w, p| w.assign(p)),
        ("swap", 2, &[], |w, p| w.swap(p)),
        ("if", 18, &[Room], |w, p| w.branch(p)),
        ("loop", 13, &[Room], |w, p| w.counted_loop(p)),
        ("loop of a team", 3, &[Room, Warp], |w, p| w.team_loop(p)),
        ("switch", 3, &[Room], |w, p| w.switch(p)),
        ("tangle", 4, &[Room], |w, p| w.tangle(p)),
        ("jump", 14, &[Target], |w, p| w.jump(p)),
        ("exit", 8, &[Exits], |w, p| w.exit(p)),
        ("call", 4, &[Room, Stack], |w, p| w.call(p)),
        ("load", 8, &[Cell], |w, _| w.load()),
        ("store", 10, &[Cell], |w, _| w.store()),
        ("point", 3, &[Cell], |w, _| w.point()),
        ("atomic", 3, &[Cell, Kernel], |w, _| w.atomic()),
        ("table", 3, &[], |w, _| w.read_table()),
        ("tally", 4, &[Kernel], |w, _| w.tally()),
        ("read tallies", 2, &[Block, Kernel, Tallies], |w, _| w.read_tallies()),
        ("shuffle", 6, &[Warp], |w, p| w.shuffle(p)),
        ("collective", 8, &[Warp], |w, p| w.collective(p)),
        ("partition", 2, &[Room, Warp], |w, p| w.partition(p)),
        ("warp exchange", 2, &[Warp, Kernel], |w, p| w.warp_exchange(p)),
        ("barrier", 6, &[Block], |w, _| w.barrier()),
        ("split warp", 40, &[Room, Warp, Plan(SplitWarpOperations)], |w, p| w.split_warp(p)),
        ("split barrier", 25, &[Room, Block, Plan(SplitBarriers)], |w, p| w.split_barrier(p)),
        ("groups", 25, &[Room, Block, Kernel, Plan(NamedBarriers)], |w, p| w.groups(p)),
        ("pipe", 25, &[Room, Block, Kernel, Plan(NamedBarriers)], |w, p| w.pipe(p)),
        ("copy", 15, &[Kernel, Plan(AsyncCopies)], |w, p| w.async_copy(p)),
        ("mbarrier", 25, &[Block, Kernel, Plan(Mbarriers)], |w, _| w.mbarrier_exchange()),
        ("lock", 15, &[Room, Kernel, Plan(Locks)], |w, _| w.lock()),
    ]
};

/// A kernel's own weights, in which some kinds are absent and some abound.
pub fn weights(random: &mut Random) -> Vec<u32> {
    let weigh = |&(name, weight, needs, _): &Kind| {
        let stays = name == "assign" || matches!(needs.last(), Some(Need::Plan(_)));
        weight * random.pick(if stays { &[1, 2] } else { &[0, 1, 1, 3] })
    };
    KINDS.iter().map(weigh).collect()
}

impl Writer<'_> {
    /// The few statements of a branch's side, or a loop's body.
    pub fn statements(&mut self, place: &Place) {
        for written in 0..self.random.between(1, 3) {
            if written == 0 || self.budget > 0 {
                self.statement(place);
            }
        }
    }

    pub fn statement(&mut self, place: &Place) {
        let allowed =
            |(_, (_, _, needs, _)): &(u32, &Kind)| needs.iter().all(|&n| self.has(n, place));
        let kinds: Vec<_> = self.weights.iter().copied().zip(KINDS).filter(allowed).collect();
        let (name, _, _, write) = self.random.weighted(kinds.into_iter()).expect("assignments");
        self.function.indent += 1;
        self.line(&format!("// {name}"));
        write(self, place);
        self.function.indent -= 1;
    }

    fn has(&self, need: Need, place: &Place) -> bool {
        match need {
            Need::Room => place.depth < MAX_DEPTH && self.budget > 10,
            Need::Stack => !self.function.is_recursive,
            Need::Warp => !place.is_alone(),
            Need::Block => place.company == Company::Block,
            Need::Kernel => self.function.is_kernel,
            Need::Target => !place.targets.is_empty(),
            Need::Exits => place.may_exit,
            Need::Cell => !self.plan.cells.is_empty(),
            Need::Tallies => self.plan.shared_tallies,
            Need::Plan(extra) => self.plan.extra == Some(extra),
        }
    }
}
