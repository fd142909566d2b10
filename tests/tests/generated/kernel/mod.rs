//! Makes a random kernel from a seed. PTX defines its whole output.
//!
//! The kernel's parameters are the input, the output, and a table by value.
//! The output has the global tallies, then a record for each thread.

mod block;
mod calls;
mod control;
mod expression;
mod memory;
mod operations;
mod plan;
mod random;
mod statement;
mod values;
mod warp;
mod writer;

use memory::{CELL_BYTES, TABLE_BYTES, TALLY_BYTES};
use plan::{Extra, Plan};
pub use random::Random;
use statement::{Company, Place};
pub use values::INPUT;
use values::{REGION_WORDS, Type};
use writer::{Function, Writer, emit};

pub const HEADER: &str = ".version 7.8\n.target sm_86\n.address_size 64\n";

/// Where the records begin in the output.
pub const FIRST_RECORD: u32 = 4 * TALLY_BYTES;
/// A record has `%hash`, `%a`, `%b` and `%u`; `%w` and `%uw`; and the three cells.
pub const RECORD_BYTES: u32 = 32 + 3 * CELL_BYTES;
const GLOBAL_CELL: u32 = 32;

/// About how many instructions a kernel's statements have. It sets the time to compile one.
const BUDGET: i32 = 170;

/// The first kernel that was drawn for this seed hangs on an H100, so it has another.
const HANGS: u32 = 9743;

pub struct Kernel {
    /// A module. A comment in it says how to launch the kernel.
    pub ptx: String,
    /// How many places there are for a fault.
    pub values: u32,
}

/// With `fault`, the value of that number is made wrong, and all else stays the same.
pub fn generate(seed: u32, fault: Option<u32>) -> Kernel {
    let mut random = Random(Random(u64::from(seed) | u64::from(seed == HANGS) << 32).next());
    let plan = Plan::new(seed, &mut random);
    let mut writer = Writer {
        plan: &plan,
        weights: statement::weights(&mut random),
        random,
        function: Function::default(),
        callees: Vec::new(),
        definitions: String::new(),
        budget: 0,
        labels: 0,
        values: 0,
        fault,
    };
    let (declarations, done) = (writer.declarations(), writer.new_label());
    writer.function.is_kernel = true;
    writer.function.done = Some(done.clone());
    writer.locate();
    writer.initialize();
    writer.budget = BUDGET;
    let place = Place { company: Company::Block, targets: vec![], depth: 0, may_exit: plan.exits };
    while writer.budget > 0 {
        writer.statement(&place);
    }
    writer.label(&done);
    writer.finish();

    let [grid, block] = [plan.grid, plan.block].map(|[x, y, z]| format!("{x},{y},{z}"));
    let shared = if plan.dynamic_shared { plan.threads() * CELL_BYTES } else { 0 };
    let bounds = match writer.random.below(3) {
        0 => String::new(),
        1 => format!(" .reqntid {block}"),
        _ => format!(" .maxntid {}", plan.threads()),
    };
    let ptx = format!(
        "{HEADER}// launch kernel# grid={grid} block={block} shared={shared}\n\n{declarations}\n{}\
         .visible .entry kernel#(.param .u64 input, .param .u64 output, \
         .param .align 16 .b8 by_value[{TABLE_BYTES}]){bounds}\n{}",
        writer.definitions,
        writer.function.body(),
    );
    // Each name at module level ends in `#`, so that many seeds can share a module.
    Kernel { ptx: ptx.replace('#', &format!("_{seed}")), values: writer.values }
}

impl Writer<'_> {
    fn declarations(&mut self) -> String {
        let [constants, globals] = [(); 2].map(|()| {
            let word = |_| Type::B64.literal(Type::B64.draw(&mut self.random));
            (0..TABLE_BYTES / 8).map(word).collect::<Vec<_>>().join(", ")
        });
        let (threads, words) = (self.plan.threads(), TABLE_BYTES / 8);
        let cells = match self.plan.dynamic_shared {
            true => ".extern .shared .align 16 .b8 cells#[]".to_owned(),
            false => format!(".shared .align 16 .b8 cells#[{}]", threads * CELL_BYTES),
        };
        format!(
            ".const .align 16 .b64 constants#[{words}] = {{{constants}}};\n\
             .global .align 16 .b64 globals#[{words}] = {{{globals}}};\n\
             .shared .align 4 .b32 mailboxes#[{threads}];\n\
             .shared .align 8 .b8 tallies#[{}];\n\
             .shared .align 8 .b64 meeting#;\n\
             {cells};\n",
            2 * TALLY_BYTES
        )
    }

    /// Sets `target` to the linear index that a special register such as `%tid` gives.
    fn linear(&mut self, target: &str, special: &str, shape: [u32; 3]) {
        emit!(self, "mov.u32 {target}, %{special}.x;");
        for (axis, size, stride) in
            [("y", shape[1], shape[0]), ("z", shape[2], shape[0] * shape[1])]
        {
            if size > 1 {
                let index = self.copy(Type::B32, &format!("%{special}.{axis}"));
                emit!(self, "mad.lo.u32 {target}, {index}, {stride}, {target};");
            }
        }
    }

    /// Finds the thread's place, and its parts of the input and the output.
    fn locate(&mut self) {
        let (plan, threads) = (self.plan, self.plan.threads());
        self.line(
            ".reg .b64 %input, %output, %block_input, %block_output, %global, %shared, %any;",
        );
        self.line(".reg .b64 %global_tallies, %shared_tallies; .reg .b32 %owner;");
        self.declare("%thread", Type::B32, false, false);
        self.declare("%block", Type::B32, true, false);
        self.declare("%hash", Type::B32, false, false);
        self.linear("%thread", "tid", plan.block);
        self.linear("%block", "ctaid", plan.grid);
        emit!(self, "mad.lo.u32 %hash, %block, {threads}, %thread; mov.u32 %owner, %thread;");
        let word = self.compute(Type::B32, "and.b32", &format!("%hash, {}", REGION_WORDS / 2 - 1));
        emit!(
            self,
            "ld.param.u64 %block_input, [input]; cvta.to.global.u64 %block_input, %block_input;
             mad.wide.u32 %input, {word}, 8, %block_input;
             mad.wide.u32 %block_input, %block, 8, %block_input;
             ld.param.u64 %global_tallies, [output]; cvta.to.global.u64 %global_tallies, %global_tallies;
             mad.wide.u32 %block_output, %block, {}, %global_tallies;
             add.u64 %block_output, %block_output, {FIRST_RECORD};
             mad.wide.u32 %output, %thread, {RECORD_BYTES}, %block_output;
             mul.lo.u32 %hash, %hash, 0x9e3779b1; mov.u64 %any, 0;",
            threads * RECORD_BYTES
        );
    }

    /// Gives every variable, and all memory that statements can read, a value.
    fn initialize(&mut self) {
        let plan = self.plan;
        let always = [("%a", Type::B32), ("%b", Type::B32), ("%w", Type::B64)];
        let mut variables: Vec<_> = always.map(|(name, ty)| (name.to_owned(), ty, false)).into();
        variables.extend([("%u".to_owned(), Type::B32, true), ("%uw".to_owned(), Type::B64, true)]);
        for &ty in plan.types.iter().filter(|&&ty| ty != Type::B64) {
            let name = format!("{ty:?}").to_lowercase();
            variables.push((format!("%v_{name}"), ty, false));
            variables.extend(self.random.one_in(3).then(|| (format!("%u_{name}"), ty, true)));
        }
        for (name, ty, uniform) in variables {
            self.declare(&name, ty, uniform, true);
            let value = self.input(ty, uniform);
            emit!(self, "mov.{} {name}, {value};", ty.register());
        }
        self.find_cells();
        self.open_cells(&plan.cells);
        self.aim("");
        if plan.shared_tallies {
            let first_warp = self.compute(Type::Pred, "setp.lt.u32", "%thread, 32");
            emit!(self, "mov.u64 %shared_tallies, tallies#;");
            let word = self.compute(Type::B64, "mad.wide.u32", "%thread, 4, %shared_tallies");
            emit!(self, "@{first_warp} st.shared.b32 [{word}], 0; bar.sync 0;");
        }
        if plan.extra == Some(Extra::Mbarriers) {
            let first = self.compute(Type::Pred, "setp.eq.u32", "%thread, 0");
            emit!(
                self,
                "@{first} mbarrier.init.shared.b64 [meeting#], {}; bar.sync 0;",
                plan.threads()
            );
        }
    }

    /// Writes the thread's record.
    fn finish(&mut self) {
        if self.plan.shared_tallies {
            self.read_tallies();
        }
        for variable in self.function.variables.clone() {
            if variable.name.contains('_') {
                self.absorb(variable.ty, &variable.name);
            }
        }
        emit!(self, "st.global.v4.b32 [%output], {{%hash, %a, %b, %u}};");
        emit!(self, "st.global.v2.b64 [%output+16], {{%w, %uw}};");
        for (space, cells_before) in [("shared", 1), ("local", 2)] {
            for offset in [0, 16].into_iter().filter(|_| self.plan.cells.contains(&space)) {
                let pair =
                    format!("{{{}, {}}}", self.temporary(Type::B64), self.temporary(Type::B64));
                let target = GLOBAL_CELL + cells_before * CELL_BYTES + offset;
                emit!(self, "ld.{space}.v2.b64 {pair}, [%{space}+{offset}];");
                emit!(self, "st.global.v2.b64 [%output+{target}], {pair};");
            }
        }
        emit!(self, "ret;");
    }
}
