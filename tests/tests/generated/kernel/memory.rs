//! Loads, stores and atomics.
//!
//! A thread owns a cell in some state spaces, and `%any` is the generic address of one of them.
//! Tables are only read. Tallies are shared, and each word of them has one commutative operation.

use super::statement::Place;
use super::values::Type;
use super::writer::{Writer, emit};

pub const CELL_BYTES: u32 = 32;
pub const TABLE_BYTES: u32 = 64;
/// The size of a set of tallies. There are four sets in global memory, and two in shared.
pub const TALLY_BYTES: u32 = 64;

/// The offset of each tally, and what is done to it.
const TALLIES: [(u32, Type, &str); 7] = [
    (0, Type::B32, "add.u32"),
    (4, Type::B32, "xor.b32"),
    (8, Type::B32, "max.u32"),
    (12, Type::B32, "min.s32"),
    (16, Type::B64, "add.u64"),
    (24, Type::B64, "max.s64"),
    (32, Type::B64, "xor.b64"),
];
const RING: u32 = 40;
const FLOAT_SUM: u32 = 44;
const TICKETS: u32 = 48;
const TICKET_SUM: u32 = 52;
const LOCK: u32 = 56;
const LOCKED_SUM: u32 = 60;

/// The form of a load or store.
struct Access {
    /// Such as `.v2.s8`.
    suffix: String,
    register: Type,
    count: u32,
    bytes: u32,
}

fn list(registers: &[String]) -> String {
    if let [only] = registers { only.clone() } else { format!("{{{}}}", registers.join(", ")) }
}

impl Writer<'_> {
    /// Fills the cells from the input. The caller has set `%global` and `%shared`.
    pub fn open_cells(&mut self, spaces: &[&'static str]) {
        self.function.cells = spaces.to_vec();
        if spaces.contains(&"local") {
            self.line(&format!(".local .align 16 .b8 cell[{CELL_BYTES}]; .reg .b64 %local;"));
            emit!(self, "mov.u64 %local, cell;");
        }
        if spaces.is_empty() {
            return;
        }
        let words = [(); 2].map(|()| self.input(Type::B64, false));
        for space in spaces {
            emit!(self, "st.{space}.v2.b64 [%{space}], {};", list(&words));
            emit!(self, "st.{space}.v2.b64 [%{space}+16], {{{}, %w}};", words[1]);
        }
    }

    /// Points `%any` to one of the function's cells, where `guard` holds.
    pub fn aim(&mut self, guard: &str) {
        if !self.function.cells.is_empty() {
            let space = self.random.pick(&self.function.cells);
            emit!(self, "{guard}cvta.{space}.u64 %any, %{space};");
        }
    }

    pub fn point(&mut self) {
        let condition = self.condition(false);
        self.aim(&format!("@{condition} "));
        let inside = self.compute(Type::Pred, "isspacep.<global shared local>", "%any");
        self.keep(Type::Pred, &inside);
    }

    fn access(&mut self) -> Access {
        let bytes = self.random.pick(&[1, 2, 4, 4, 8]);
        let count = self.random.pick(&[1, 1, 1, 2, 4]).min(16 / bytes);
        let mut registers = vec![Type::B16, Type::B32, Type::B32, Type::B64];
        registers.retain(|ty| ty.bits() >= 8 * bytes && self.plan.types.contains(ty));
        let vector = if count > 1 { format!(".v{count}") } else { String::new() };
        let suffix = self.choose(&format!("{vector}.<u s>{}", 8 * bytes));
        Access { suffix, register: self.random.pick(&registers), count, bytes: bytes * count }
    }

    /// The address of `bytes` aligned bytes among the `size` at `base`.
    fn within(&mut self, base: &str, size: u32, bytes: u32, narrow: bool) -> String {
        if self.random.one_in(2) {
            return format!("[{base}+{}]", self.random.below(size / bytes) * bytes);
        }
        let uniform = self.random.one_in(4);
        let offset = self.masked(&(size - bytes).to_string(), uniform);
        let base = if base.starts_with('%') { base.to_owned() } else { self.copy(Type::B64, base) };
        // Counting down from the end, or from beyond it, leaves a base outside the object.
        let (operands, displacement) = match self.random.below(4) {
            0 => (format!("{offset}, -1, {base}"), (size - bytes) as i32),
            1 => {
                let further = self.compute(Type::B32, "add.u32", &format!("{offset}, 48"));
                (format!("{further}, 1, {base}"), -48)
            }
            _ => (format!("{offset}, 1, {base}"), 0),
        };
        let mut address = self.compute(Type::B64, "mad.wide.s32", &operands);
        if narrow && self.random.one_in(2) {
            address = self.compute(Type::B32, "cvt.u32.u64", &address);
        }
        format!("[{address}+{displacement}]")
    }

    /// The qualifiers and the address of an access to a cell.
    fn in_cell(&mut self, bytes: u32, ordered: &str) -> (String, String) {
        if self.function.cells.is_empty() || self.random.one_in(3) {
            return (String::new(), self.within("%any", CELL_BYTES, bytes, false));
        }
        let space = self.random.pick(&self.function.cells);
        let order = if space != "local" && self.random.one_in(5) { ordered } else { "" };
        let base =
            if space == "local" { self.choose("<cell %local>") } else { format!("%{space}") };
        (format!("{order}.{space}"), self.within(&base, CELL_BYTES, bytes, space == "shared"))
    }

    fn load_from(&mut self, qualifiers: &str, access: &Access, address: &str) {
        let results: Vec<_> = (0..access.count).map(|_| self.temporary(access.register)).collect();
        let guard = self.guard(false);
        if !guard.is_empty() {
            results.iter().for_each(|r| emit!(self, "mov.{} {r}, 0;", access.register.register()));
        }
        emit!(self, "{guard}ld{qualifiers}{} {}, {address};", access.suffix, list(&results));
        results.iter().for_each(|result| self.keep(access.register, result));
    }

    pub fn load(&mut self) {
        let access = self.access();
        let ordered = ".<volatile relaxed.cta relaxed.gpu acquire.cta acquire.sys>";
        let (qualifiers, address) = self.in_cell(access.bytes, ordered);
        self.load_from(&qualifiers, &access, &address);
    }

    pub fn store(&mut self) {
        let access = self.access();
        let depth = if access.count == 1 { 2 } else { 0 };
        let values: Vec<_> =
            (0..access.count).map(|_| self.value(access.register, depth, false)).collect();
        let ordered = ".<volatile relaxed.cta relaxed.sys release.cta release.gpu>";
        let ((qualifiers, address), guard) =
            (self.in_cell(access.bytes, ordered), self.guard(false));
        emit!(self, "{guard}st{qualifiers}{} {address}, {};", access.suffix, list(&values));
    }

    pub fn read_table(&mut self) {
        let tables = [("const", "constants#"), ("global", "globals#"), ("param", "by_value")];
        let (space, name) = self.random.pick(&tables[..2 + usize::from(self.function.is_kernel)]);
        let (mut qualifiers, mut base, access) =
            (format!(".{space}"), name.to_owned(), self.access());
        if space != "param" && self.random.one_in(3) {
            (qualifiers, base) =
                (String::new(), self.compute(Type::B64, &format!("cvta.{space}.u64"), name));
        }
        let address = self.within(&base, TABLE_BYTES, access.bytes, false);
        self.load_from(&qualifiers, &access, &address);
    }

    /// An atomic on the thread's own cell, whose result is therefore known.
    pub fn atomic(&mut self) {
        let space = self.random.pick(&self.function.cells);
        if space == "local" {
            return emit!(self, "<membar.cta membar.gl fence.acq_rel.gpu fence.sc.cta>;");
        }
        let ty = self.random.pick(&[Type::B32, Type::B32, Type::B64]);
        let (mut qualifier, mut base) = (format!(".{space}"), format!("%{space}"));
        if self.random.one_in(3) {
            base = self.compute(Type::B64, &format!("cvta.{space}.u64"), &base);
            qualifier.clear();
        }
        let address = self.within(&base, CELL_BYTES, ty.bits() / 8, false);
        let mut operands = self.operand(ty, 1, false);
        let only_32 = if ty == Type::B32 { " inc.u dec.u" } else { "" };
        let operation = self
            .choose(&format!("<add.u min.s min.u max.s and.b or.b xor.b exch.b cas.b{only_32}>"));
        if operation == "cas.b" {
            let old = self.compute(ty, &format!("ld{qualifier}.{}", ty.register()), &address);
            let (other, succeeds) = (self.operand(ty, 0, false), self.condition(false));
            let select = format!("selp.{}", ty.register());
            let expected = self.compute(ty, &select, &format!("{old}, {other}, {succeeds}"));
            operands = format!("{expected}, {operands}");
        }
        let opcode =
            format!("atom<- - .acq_rel.gpu .relaxed.cta>{qualifier}.{operation}{}", ty.bits());
        let old = self.compute(ty, &opcode, &format!("{address}, {operands}"));
        self.keep(ty, &old);
    }

    /// The qualifier and the address of a set of tallies.
    fn tallies(&mut self) -> (String, String) {
        let (space, sets) = match self.plan.shared_tallies && !self.random.one_in(3) {
            true => ("shared", 2),
            false => ("global", 4),
        };
        let mut base = format!("%{space}_tallies");
        if self.random.one_in(2) {
            let uniform = self.random.one_in(3);
            let set = self.masked(&(sets - 1).to_string(), uniform);
            base =
                self.compute(Type::B64, "mad.wide.u32", &format!("{set}, {TALLY_BYTES}, {base}"));
        }
        if self.random.one_in(4) {
            return (String::new(), self.compute(Type::B64, &format!("cvta.{space}.u64"), &base));
        }
        (format!(".{space}"), base)
    }

    pub fn tally(&mut self) {
        let ((space, base), uniform) = (self.tallies(), self.random.one_in(3));
        let (offset, ty, operation, operand) = match self.random.below(12) {
            0 => (RING, Type::B32, "inc.u32", "1000".to_owned()),
            // The sum stays below 2^24, so it is exact in any order.
            1 => {
                let small = self.masked("3", uniform);
                (FLOAT_SUM, Type::F32, "add.f32", self.compute(Type::F32, "cvt.rn.f32.u32", &small))
            }
            // Who gets which ticket is open, but each is given once.
            2 | 3 => {
                let operands = format!("[{base}+{TICKETS}], 3");
                let ticket = self.compute(Type::B32, &format!("atom{space}.add.u32"), &operands);
                let square = self.compute(Type::B32, "mul.lo.u32", &format!("{ticket}, {ticket}"));
                return emit!(self, "red{space}.add.u32 [{base}+{TICKET_SUM}], {square};");
            }
            _ => {
                let (offset, ty, operation) = self.random.pick(&TALLIES);
                (offset, ty, operation, self.operand(ty, 1, uniform))
            }
        };
        let guard = self.guard(false);
        if self.random.one_in(2) {
            emit!(self, "{guard}red{space}.{operation} [{base}+{offset}], {operand};");
        } else {
            let unused = self.temporary(ty);
            emit!(self, "{guard}atom{space}.{operation} {unused}, [{base}+{offset}], {operand};");
        }
    }

    /// Adds to a sum under a spin lock, which threads of one warp contend for.
    pub fn lock(&mut self) {
        let (wants, out) = (self.chance(4, false), self.new_label());
        let (term, (space, base)) = (self.value(Type::B32, 1, false), self.tallies());
        let (top, released) = (self.new_label(), self.new_label());
        let (fenced, within_loop) = (self.random.one_in(2), self.random.one_in(2));
        let (acquire, release) = if fenced { ("", "") } else { (".acquire.gpu", ".release.gpu") };
        let fence = if fenced { "membar.gl;" } else { "" };
        emit!(self, "@!{wants} bra {out};");
        self.label(&top);
        let operands = format!("[{base}+{LOCK}], 0, 1");
        let old = self.compute(Type::B32, &format!("atom{acquire}{space}.cas.b32"), &operands);
        let busy = self.compute(Type::Pred, "setp.ne.u32", &format!("{old}, 0"));
        emit!(self, "@{busy} bra {};{fence}", if within_loop { &released } else { &top });
        let address = format!("[{base}+{LOCKED_SUM}]");
        let sum = self.compute(Type::B32, &format!("ld<- .volatile>{space}.u32"), &address);
        emit!(self, "add.u32 {sum}, {sum}, {term}; st{space}.u32 {address}, {sum};{fence}");
        emit!(self, "atom{release}{space}.exch.b32 {old}, [{base}+{LOCK}], 0;");
        if within_loop {
            self.label(&released);
            emit!(self, "@{busy} bra {top};");
        }
        self.label(&out);
    }

    /// Copies from the input to the shared cell, while other work goes on.
    pub fn async_copy(&mut self, place: &Place) {
        let aligned = self.compute(Type::B64, "and.b64", "%input, -16");
        for half in [0, CELL_BYTES / 2] {
            let bytes = self.random.pick(&[4, 8, 16]);
            let to = half + self.random.below(16 / bytes) * bytes;
            let from = self.random.below(64) * bytes;
            let present = match self.random.below(4) {
                0 => format!(", {}", self.masked(&(bytes - 1).to_string(), false)),
                1 => format!(", {}", self.condition(false)),
                _ => String::new(),
            };
            let (guard, cache) = (self.guard(false), if bytes == 16 { "<ca cg>" } else { "ca" });
            let operands = format!("[%shared+{to}], [{aligned}+{from}], {bytes}{present}");
            emit!(self, "{guard}cp.async.{cache}.shared.global {operands}; cp.async.commit_group;");
        }
        self.assign(place);
        if self.random.one_in(2) {
            emit!(self, "cp.async.wait_group 1;");
            let first = self.compute(Type::B64, "ld.shared.b64", "[%shared+<0 8>]");
            self.keep(Type::B64, &first);
        }
        let wait = self.random.pick(&["wait_group 0", "wait_all"]);
        emit!(self, "cp.async.{wait};");
    }
}
