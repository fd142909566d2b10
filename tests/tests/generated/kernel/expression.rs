//! Expressions and conditions, and how each value reaches the output.
//!
//! No value is dropped: before a variable is overwritten, it is absorbed into the thread's hash,
//! `%hash`. Where `uniform` is asked for, a value is computed only from uniform ones.

use super::operations::OPERATIONS;
use super::plan::Flush;
use super::statement::{Company, Place};
use super::values::{REGION_WORDS, Type};
use super::writer::{Variable, Writer, emit};

const TEMPORARIES: [(&str, Type); 10] = [
    ("$p", Type::Pred),
    ("$q", Type::Pred),
    ("$h", Type::B16),
    ("$i", Type::B16),
    ("$t", Type::B32),
    ("$u", Type::B32),
    ("$v", Type::B32),
    ("$l", Type::B64),
    ("$m", Type::B64),
    ("$f", Type::F32),
];

impl Writer<'_> {
    /// A register or a literal, computed by at most `depth` levels of operations.
    pub fn operand(&mut self, ty: Type, depth: u32, uniform: bool) -> String {
        if depth == 0 || self.random.one_in(3) {
            return self.leaf(ty, uniform);
        }
        let result = self.temporary(ty);
        self.operation(ty, depth, uniform, &result, "");
        result
    }

    /// As [`Self::operand`], but never a literal.
    pub fn value(&mut self, ty: Type, depth: u32, uniform: bool) -> String {
        let operand = self.operand(ty, depth, uniform);
        if operand.starts_with('%') { operand } else { self.copy(ty, &operand) }
    }

    pub fn copy(&mut self, ty: Type, operand: &str) -> String {
        self.compute(ty, &format!("mov.{}", ty.register()), operand)
    }

    /// Computes into `result`, under `guard`.
    fn operation(&mut self, ty: Type, depth: u32, uniform: bool, result: &str, guard: &str) {
        let plan = self.plan;
        let suited = OPERATIONS.iter().filter(|op| op.result == ty && op.suits(plan));
        let operation = self.random.weighted(suited.map(|op| (op.weight, op))).expect("any type");
        let mut text = self.choose(&operation.instructions);
        let mut previous: Option<(Option<Type>, String)> = None;
        for (name, &input) in ["$a", "$b", "$c", "$x"].into_iter().zip(&operation.inputs) {
            // Uniform operands among others go into scalar registers.
            let uniform = uniform || self.random.one_in(8);
            let operand = match (input, previous) {
                (_, Some((ty, same))) if ty == input && self.random.one_in(16) => same,
                (Some(ty), _) => self.operand(ty, depth - 1, uniform),
                (None, _) => self.amount(uniform),
            };
            text = text.replace(name, &operand);
            previous = Some((input, operand));
        }
        for (name, ty) in TEMPORARIES {
            if text.contains(name) {
                text = text.replace(name, &self.temporary(ty));
            }
        }
        let flushes =
            plan.flush == Flush::Always || plan.flush == Flush::Sometimes && self.random.one_in(2);
        let text = text.replace("$z", if flushes { ".ftz" } else { "" }).replace("$d", result);
        let last = text.rfind("; ").map_or(0, |end| end + 2);
        // NVIDIA's compiler drops the guard of a `testp`, and from half of a `set` of a float.
        let loses_guard =
            text.starts_with("testp") && last == 0 || text.starts_with("set.") && ty == Type::F32;
        if loses_guard && !guard.is_empty() {
            let (unguarded, register) = (self.temporary(ty), ty.register());
            let text = text.replacen(result, &unguarded, 1);
            emit!(self, "{text}{guard}mov.{register} {result}, {unguarded};");
        } else {
            emit!(self, "{}{guard}{}", &text[..last], &text[last..]);
        }
        self.computed(ty, result);
    }

    fn amount(&mut self, uniform: bool) -> String {
        match self.random.below(6) {
            0 => self.choose("<0 1 8 15 16 24 31 32 33 63 64 70>"),
            1 | 2 => self.random.below(16).to_string(),
            3 => self.random.below(32).to_string(),
            _ => self.masked("<7 15 24 31 31 63 127>", uniform),
        }
    }

    /// The bits `mask` of some value.
    pub fn masked(&mut self, mask: &str, uniform: bool) -> String {
        let value = self.variable(Type::B32, uniform).expect("every function has one");
        self.compute(Type::B32, "and.b32", &format!("{value}, {mask}"))
    }

    pub fn variable(&mut self, ty: Type, uniform: bool) -> Option<String> {
        let suits = |variable: &&Variable| variable.ty == ty && (variable.uniform || !uniform);
        let weighted = |variable: &Variable| {
            (
                if variable.uniform { 1 } else { 3 } + u32::from(variable.writable),
                variable.name.clone(),
            )
        };
        self.random.weighted(self.function.variables.iter().filter(suits).map(weighted))
    }

    fn leaf(&mut self, ty: Type, uniform: bool) -> String {
        let choice = self.random.below(10);
        if choice < 7
            && let Some(variable) = self.variable(ty, uniform)
        {
            return variable;
        }
        if choice < 8 && (self.function.is_kernel || !uniform) {
            return self.input(ty, uniform);
        }
        let literal = ty.literal(ty.draw(&mut self.random));
        let has_literals = ty.is_integer() || matches!(ty, Type::F32 | Type::F64);
        if has_literals { literal } else { self.copy(ty, &literal) }
    }

    /// Loads from the input, at a place that depends on the block, or on the thread too.
    pub fn input(&mut self, ty: Type, uniform: bool) -> String {
        if ty == Type::Pred {
            let word = self.input(Type::B32, uniform);
            return self.compute(ty, "setp.lt.s32", &format!("{word}, 0x1000"));
        }
        let offset = ty.region() + self.random.below(REGION_WORDS * 32 / ty.bits()) * ty.bits() / 8;
        let (load, base) = match uniform {
            true => ("<ld.global ld.global.nc ldu.global>", "%block_input"),
            false => ("<ld.global ld.global.nc ld.global.cg>", "%input"),
        };
        self.compute(ty, &format!("{load}.{}", ty.register()), &format!("[{base}+{offset}]"))
    }

    /// A predicate that is likely to hold in some threads or blocks, and not in others.
    pub fn condition(&mut self, uniform: bool) -> String {
        let (plan, by_place) = (self.plan, self.function.is_kernel && !uniform);
        let (opcode, operands) = match self.random.below(8) {
            0 | 1 => return self.value(Type::Pred, 2, uniform),
            2 if let Some(variable) = self.variable(Type::Pred, uniform) => return variable,
            3 if by_place => {
                let limit = self.random.pick(&[1, 16, 32, plan.threads() / 2, plan.threads() - 1]);
                ("setp.<lt ge>.u32", format!("%thread, {limit}"))
            }
            4 if by_place => {
                let bits = self.compute(Type::B32, "and.b32", "%thread, <1 3 16 32 33>");
                ("setp.<eq ne>.u32", format!("{bits}, 0"))
            }
            5 => {
                let bit = 1 << self.random.below(8);
                ("setp.<eq ne>.u32", format!("{}, 0", self.masked(&bit.to_string(), uniform)))
            }
            _ => return self.chance(2, uniform),
        };
        self.compute(Type::Pred, opcode, &operands)
    }

    /// A predicate that holds about once in `cases`.
    pub fn chance(&mut self, cases: u32, uniform: bool) -> String {
        let source = if uniform { self.variable(Type::B32, true) } else { None };
        let (source, factor) = (source.as_deref().unwrap_or("%hash"), self.odd());
        let mixed = self.compute(Type::B32, "mad.lo.u32", &format!("{source}, {factor}, {factor}"));
        self.compute(Type::Pred, "setp.lt.u32", &format!("{mixed}, {:#x}", u32::MAX / cases))
    }

    /// A guard for an instruction, or mostly nothing.
    pub fn guard(&mut self, uniform: bool) -> String {
        if !self.random.one_in(4) {
            return String::new();
        }
        let condition = self.condition(uniform);
        self.choose(&format!("@<- !>{condition} "))
    }

    fn odd(&mut self) -> String {
        format!("{:#x}", self.random.next() as u32 | 1)
    }

    /// Changes the hash in a way that loses nothing of it, nor of the value.
    pub fn absorb(&mut self, ty: Type, value: &str) {
        let halves = |writer: &mut Self, half: Type| {
            let (low, high) = (writer.temporary(half), writer.temporary(half));
            emit!(writer, "mov.b{} {{{low}, {high}}}, {value};", ty.bits());
            writer.absorb(half, &low);
            writer.absorb(half, &high);
        };
        let (narrower, opcode) = match ty {
            Type::B64 => return halves(self, Type::B32),
            Type::F16x2 => return halves(self, Type::F16),
            Type::B32 if self.random.one_in(2) => {
                return emit!(self, "mad.lo.u32 %hash, %hash, {}, {value};", self.odd());
            }
            // A product never carries an error in a high bit to the low ones.
            Type::B32 => {
                let turn = self.random.between(1, 31);
                emit!(self, "shf.l.wrap.b32 %hash, %hash, %hash, {turn};");
                return emit!(self, "<xor.b32 add.u32 sub.u32> %hash, %hash, {value};");
            }
            Type::Pred => {
                return emit!(self, "@{value} mad.lo.u32 %hash, %hash, {}, 1;", self.odd());
            }
            Type::F32 | Type::F64 => {
                let (ty, bits) = self.storable(ty, value);
                return self.absorb(ty, &bits);
            }
            Type::B16 => (Type::B32, "cvt.<u32.u16 s32.s16>"),
            Type::F16 => (Type::F32, "cvt.f32.f16"),
            Type::Bf16 => (Type::F32, "cvt.f32.bf16"),
        };
        let converted = self.compute(narrower, opcode, value);
        self.absorb(narrower, &converted);
    }

    /// The bits of an `f32` or `f64`, with one pattern for all NaNs.
    pub fn storable(&mut self, ty: Type, value: &str) -> (Type, String) {
        let (bits, integer) = (ty.bits(), if ty == Type::F32 { Type::B32 } else { Type::B64 });
        let is_number = self.compute(Type::Pred, &format!("testp.number.f{bits}"), value);
        let operands = format!("{value}, -1, {is_number}");
        (integer, self.compute(integer, &format!("selp.b{bits}"), &operands))
    }

    /// Keeps a value that may differ between threads: in a variable if there is one, or the hash.
    pub fn keep(&mut self, ty: Type, value: &str) {
        self.computed(ty, value);
        let targets = self.function.variables.iter();
        let targets =
            targets.filter(|target| target.ty == ty && target.writable && !target.uniform);
        match self.random.weighted(targets.map(|target| (1, target.name.clone()))) {
            Some(target) if self.random.one_in(2) => {
                self.absorb(ty, &target);
                emit!(self, "mov.{} {target}, {value};", ty.register());
            }
            Some(target) if ty.is_integer() => {
                emit!(self, "<add.u sub.u xor.b>{} {target}, {target}, {value};", ty.bits());
            }
            _ => self.absorb(ty, value),
        }
    }

    pub fn assign(&mut self, place: &Place) {
        let whole_block = place.company == Company::Block;
        let targets = self.function.variables.iter();
        let targets = targets.filter(|target| target.writable && (whole_block || !target.uniform));
        let Variable { name, ty, uniform, .. } =
            self.random.weighted(targets.map(|target| (1, target.clone()))).expect("a variable");
        let (guard, depth) = (self.guard(uniform), self.random.between(1, 3));
        if ty.is_integer() && self.random.one_in(2) {
            let term = self.temporary(ty);
            self.operation(ty, depth, uniform, &term, "");
            return emit!(self, "{guard}<add.u sub.u xor.b>{} {name}, {name}, {term};", ty.bits());
        }
        self.absorb(ty, &name);
        if self.random.one_in(6) {
            let source = self.leaf(ty, uniform);
            emit!(self, "{guard}mov.{} {name}, {source};", ty.register());
        } else {
            self.operation(ty, depth, uniform, &name, &guard);
        }
    }

    /// Swaps two variables, which in a loop gives phi nodes that read each other.
    pub fn swap(&mut self, _: &Place) {
        let (saved, guard) = (self.copy(Type::B32, "%a"), self.guard(false));
        emit!(self, "{guard}mov.b32 %a, %b; {guard}mov.b32 %b, {saved};");
    }

    /// Declares a variable, which the caller must set.
    pub fn declare(&mut self, name: &str, ty: Type, uniform: bool, writable: bool) {
        self.line(&format!(".reg .{} {name};", ty.register()));
        self.function.variables.push(Variable { name: name.to_owned(), ty, uniform, writable });
    }
}
