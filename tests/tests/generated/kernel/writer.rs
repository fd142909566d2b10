//! The state of the generator, and the writing of lines, registers and labels.

use super::calls::Callee;
use super::plan::Plan;
use super::random::Random;
use super::values::Type;

/// Writes instructions, formatted. In them `<a b ->` stands for one of its words, and `-` for nothing.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.instructions(&text)
    }};
}
pub(super) use emit;

/// Each type of register, and how the names of its temporaries begin.
const BANKS: [(&str, &str); 6] =
    [("pred", "%p"), ("b16", "%rs"), ("b32", "%r"), ("b64", "%rd"), ("f32", "%f"), ("f64", "%fd")];

/// A register that is set on every path, and that any statement may read.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    /// All threads that are in company have the same value.
    pub uniform: bool,
    pub writable: bool,
}

/// The function being written.
#[derive(Default)]
pub struct Function {
    pub text: String,
    pub indent: usize,
    pub variables: Vec<Variable>,
    /// The state spaces of the cells that it has addresses of, as `%global` and so on.
    pub cells: Vec<&'static str>,
    pub is_kernel: bool,
    pub is_recursive: bool,
    /// The label before the kernel's epilogue.
    pub done: Option<String>,
    temporaries: [u32; BANKS.len()],
}

pub struct Writer<'a> {
    pub plan: &'a Plan,
    pub random: Random,
    pub function: Function,
    /// The weight of each kind of statement in this kernel.
    pub weights: Vec<u32>,
    pub callees: Vec<Callee>,
    /// The text of the finished functions.
    pub definitions: String,
    /// How many more instructions the statements should have.
    pub budget: i32,
    pub labels: u32,
    /// How many values have been computed, and which of them is to be made wrong.
    pub values: u32,
    pub fault: Option<u32>,
}

impl Function {
    /// Its declarations and instructions, in braces.
    pub fn body(&self) -> String {
        let banks = BANKS.iter().zip(self.temporaries).filter(|&(_, count)| count > 0);
        let banks = banks.map(|((ty, prefix), count)| format!("  .reg .{ty} {prefix}<{count}>;\n"));
        format!("{{\n{}{}}}\n", banks.collect::<String>(), self.text)
    }
}

impl Writer<'_> {
    pub fn line(&mut self, text: &str) {
        self.function.text += &format!("{}{text}\n", "  ".repeat(1 + self.function.indent));
    }

    pub fn instructions(&mut self, text: &str) {
        for instruction in self.choose(text).split_inclusive(';') {
            self.line(instruction.trim());
            self.budget -= 1;
        }
    }

    /// Replaces each `<a b ->` with one of its words.
    pub fn choose(&mut self, text: &str) -> String {
        let mut parts = text.split('<');
        let mut chosen = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (words, rest) = part.split_once('>').expect("a choice ends");
            let word = self.random.pick(&words.split(' ').collect::<Vec<_>>());
            chosen.extend([if word == "-" { "" } else { word }, rest]);
        }
        chosen
    }

    pub fn temporary(&mut self, ty: Type) -> String {
        let bank = BANKS.iter().position(|(name, _)| *name == ty.register()).expect("a bank");
        self.function.temporaries[bank] += 1;
        format!("{}{}", BANKS[bank].1, self.function.temporaries[bank] - 1)
    }

    /// Writes `opcode result, operands;`, and gives the result's new register.
    pub fn compute(&mut self, ty: Type, opcode: &str, operands: &str) -> String {
        let result = self.temporary(ty);
        emit!(self, "{opcode} {result}, {operands};");
        result
    }

    pub fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("$L{}", self.labels)
    }

    pub fn label(&mut self, label: &str) {
        self.line(&format!("{label}:"));
    }

    /// Counts `register` as a value, and spoils it if it is the planted fault. That takes no draw
    /// and no budget, so that the rest of the kernel stays as it is.
    pub fn computed(&mut self, ty: Type, register: &str) {
        if self.fault == Some(self.values) {
            let bits = ty.bits();
            self.line(&match ty {
                Type::Pred => format!("not.pred {register}, {register};"),
                _ if ty.is_integer() => format!("not.b{bits} {register}, {register};"),
                _ => format!("xor.b{bits} {register}, {register}, {};", 0x8181u64 << (bits - 16)),
            });
        }
        self.values += 1;
    }
}
