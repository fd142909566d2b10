//! What a kernel's PTX says about the memory that it needs, and about how exact its results are.
//!
//! This reads syntax alone, so it also serves for kernels that our compiler cannot translate.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use ptx_ir::Interface;
use ptx_ir::system::Service;
use ptx_parser::Parser;
use ptx_parser::ast::{Function, Instruction, Item, Operand, Statement};

use crate::element::Element;

/// Something that a kernel, or a function that it may call, does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// Names a function, a variable or a label.
    Names(String),
    ComputesIn(Element),
    /// Stores values of this many bytes, outside shared and local memory.
    Stores(usize),
    /// Has this instruction, whose result PTX defines only within an error.
    Approximates(String),
    /// Adds a product to something, and lets the compiler fuse the two.
    Fuses,
    AddsFloatsAtomically,
    /// Uses a value that depends on which thread came first.
    Races,
    /// Reads this special register, which differs from run to run or from GPU to GPU.
    Observes(String),
    /// Needs this, which no capture holds.
    Needs(&'static str),
}

pub type Facts = BTreeSet<Fact>;

pub struct Code {
    pub interface: Interface,
    functions: HashMap<String, Facts>,
    /// For each kernel and parameter, the bytes that it reads.
    reads: HashMap<String, Vec<Vec<Range<i64>>>>,
}

impl Code {
    pub fn parse(text: &str) -> Result<Self> {
        let interface = ptx_ir::Module::parse(text.into())?.interface().clone();
        let mut code = Self { interface, functions: HashMap::new(), reads: HashMap::new() };
        let (_, mut parser) = Parser::open(text)?;
        while let Some(item) = parser.next_item()? {
            match item {
                Item::Function(function) if function.body.is_some() => {
                    code.functions.insert(function.name.into(), facts_of(&function));
                    if function.is_kernel {
                        code.reads.insert(function.name.into(), reads_of(&function));
                    }
                }
                Item::Alias { name, target } => {
                    code.functions.insert(name.into(), [Fact::Names(target.into())].into());
                }
                _ => {}
            }
        }
        Ok(code)
    }

    /// The facts of `kernel` and of all that it may call.
    pub fn facts(&self, kernel: &str) -> Facts {
        let (mut all, mut queue) = (Facts::new(), vec![kernel]);
        while let Some(name) = queue.pop() {
            for fact in self.functions.get(name).into_iter().flatten() {
                if let (true, Fact::Names(name)) = (all.insert(fact.clone()), fact) {
                    queue.push(name);
                }
            }
        }
        all
    }

    /// Whether `kernel` may read all 8 bytes at `offset` in a parameter. An `int` and the stale
    /// padding after it can look like a pointer, and must not be moved as one.
    pub fn reads_word(&self, kernel: &str, parameter: usize, offset: usize) -> bool {
        let reads = self.reads.get(kernel).and_then(|all| all.get(parameter));
        let is_read = |byte| reads.into_iter().flatten().any(|read| read.contains(&byte));
        (offset as i64..offset as i64 + 8).all(is_read)
    }
}

fn instructions<'a>(function: &'a Function<'a>) -> impl Iterator<Item = &'a Instruction<'a>> {
    function.body.iter().flatten().filter_map(|statement| match statement {
        Statement::Instruction(instruction) => Some(instruction),
        _ => None,
    })
}

/// Every name in `operands`, with the offset that is added to it.
fn names<'a>(operands: &[Operand<'a>]) -> Vec<(&'a str, i64)> {
    let of = |operand: &Operand<'a>| match operand {
        Operand::Name(name) | Operand::Member(name, _) | Operand::Element(name, _) => {
            vec![(*name, 0)]
        }
        Operand::Offset(name, offset) => vec![(*name, *offset)],
        Operand::Pair(inner) => names(&inner[..]),
        Operand::Vector(inner) | Operand::List(inner) | Operand::Memory(inner) => names(inner),
        Operand::Constant(_) | Operand::Not(_) | Operand::Negated(_) | Operand::Sink => Vec::new(),
    };
    operands.iter().flat_map(of).collect()
}

fn float_type(modifier: &str) -> Option<Element> {
    match modifier.trim_end_matches("x2") {
        "f16" => Some(Element::F16),
        "bf16" => Some(Element::Bf16),
        "f32" => Some(Element::F32),
        "f64" => Some(Element::F64),
        _ => None,
    }
}

/// The bytes in one value of the instruction's type, and the length of its vector.
fn shape(instruction: &Instruction<'_>) -> Option<(usize, usize)> {
    let number = |prefixes: &[&str]| {
        let after = |modifier: &str| {
            prefixes.iter().find_map(|prefix| modifier.strip_prefix(prefix)?.parse::<u8>().ok())
        };
        instruction.modifiers.iter().find_map(|modifier| after(modifier)).map(usize::from)
    };
    Some((number(&["b", "u", "s", "f", "bf"])? / 8, number(&["v"]).unwrap_or(1)))
}

fn reads_of(kernel: &Function<'_>) -> Vec<Vec<Range<i64>>> {
    let mut reads = vec![Vec::new(); kernel.parameters.len()];
    for instruction in instructions(kernel) {
        for (name, offset) in names(&instruction.operands) {
            if let Some(index) = kernel.parameters.iter().position(|it| it.name == name) {
                reads[index].push(match (instruction.opcode, shape(instruction)) {
                    ("ld", Some((size, lanes))) => {
                        offset..offset.saturating_add((size * lanes) as i64)
                    }
                    _ => 0..i64::MAX,
                });
            }
        }
    }
    reads
}

fn facts_of(function: &Function<'_>) -> Facts {
    const UNSTEADY: [&str; 8] =
        ["clock", "globaltimer", "smid", "nsmid", "warpid", "nwarpid", "gridid", "pm"];
    let mut facts = Facts::new();
    let (mut products, mut raced) = (HashSet::new(), HashSet::new());
    for instruction in instructions(function) {
        let Instruction { opcode, modifiers, operands, .. } = instruction;
        let has = |wanted: &[&str]| modifiers.iter().any(|it| wanted.contains(it));
        let (first, rest) = operands.split_at(operands.len().min(1));
        let (results, inputs) = (names(first), names(rest));
        for (name, _) in results.iter().chain(&inputs) {
            match name.strip_prefix('%') {
                Some(special) if UNSTEADY.iter().any(|it| special.starts_with(it)) => {
                    facts.insert(Fact::Observes((*name).into()))
                }
                None if *opcode == "call" && Service::of_function(name) == Some(Service::Heap) => {
                    facts.insert(Fact::Needs("the device's heap"))
                }
                None if !name.starts_with("$L__") => facts.insert(Fact::Names((*name).into())),
                _ => false,
            };
        }
        if inputs.iter().any(|(name, _)| raced.contains(name)) {
            facts.insert(Fact::Races);
        }
        let floats: Vec<_> = modifiers.iter().filter_map(|it| float_type(it)).collect();
        let unrounded = !floats.is_empty() && !has(&["rn", "rz", "rm", "rp"]);
        let takes_product = inputs.iter().any(|(name, _)| products.contains(name));
        match *opcode {
            "mul" if unrounded => products.extend(results.iter().map(|it| it.0)),
            "neg" | "mov" if takes_product => products.extend(results.iter().map(|it| it.0)),
            "add" | "sub" if unrounded && takes_product => drop(facts.insert(Fact::Fuses)),
            "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" => {
                facts.insert(Fact::Needs("a texture or a surface"));
            }
            "cp" if has(&["tensor"]) => drop(facts.insert(Fact::Needs("a tensor map"))),
            // An indirect call names a register, and then a prototype or a list of targets.
            "call" if operands.iter().filter(|it| matches!(it, Operand::Name(_))).count() > 1 => {
                facts.insert(Fact::Needs("the addresses of functions"));
            }
            _ => {}
        }
        if has(&["approx", "full"]) || matches!(*opcode, "mma" | "wmma") && !floats.is_empty() {
            facts.insert(Fact::Approximates(format!("{opcode}.{}", modifiers.join("."))));
        }
        if *opcode == "atom" {
            raced.extend(results.iter().map(|it| it.0));
        }
        // A loop of compare-and-swap is how floats are added where no instruction does it.
        if matches!(*opcode, "atom" | "red") && !floats.is_empty() || has(&["cas"]) {
            facts.insert(Fact::AddsFloatsAtomically);
        }
        if matches!(*opcode, "st" | "atom" | "red") && !has(&["shared", "local", "param"]) {
            facts.extend(shape(instruction).map(|(size, _)| Fact::Stores(size.clamp(1, 8))));
        }
        facts.extend(floats.into_iter().map(Fact::ComputesIn));
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(body: &str) -> Code {
        let text = format!(
            ".version 7.0 .target sm_75 .address_size 64
            .global .u32 used; .global .u32 unused;
            .func (.param .b32 r) helper() {{ ld.global.u32 %r1, [used+0]; ret; }}
            .func other() {{ ld.global.u32 %r1, [unused]; ex2.approx.f32 %f1, %f1; ret; }}
            .entry k(.param .align 8 .b8 p[32], .param .align 8 .b8 q[16]) {{ {body} }}"
        );
        Code::parse(&text).unwrap()
    }

    #[test]
    fn facts_cover_callees_and_nothing_else() {
        let facts = code("call (r), helper;").facts("k");
        assert_eq!(facts, ["r", "helper", "used"].map(|it| Fact::Names(it.into())).into());
    }

    #[test]
    fn each_source_of_differences_is_seen_only_where_it_is() {
        let has = |body, fact| code(body).facts("k").contains(&fact);
        assert!(has("mul.f32 %f1, %f2, %f2; add.f32 %f3, %f1, %f2;", Fact::Fuses));
        assert!(!has("mul.rn.f32 %f1, %f2, %f2; add.f32 %f3, %f1, %f2;", Fact::Fuses));
        assert!(!has("mul.f32 %f1, %f2, %f2; add.f32 %f3, %f2, %f2;", Fact::Fuses));
        assert!(has("atom.add.u32 %r1, [%rd1], 1; st.u32 [%rd2], %r1;", Fact::Races));
        assert!(!has("atom.add.u32 %r1, [%rd1], 1;", Fact::Races));
        assert!(has("red.global.add.f32 [%rd1], %f1;", Fact::AddsFloatsAtomically));
        assert!(has("call other;", Fact::Approximates("ex2.approx.f32".into())));
        assert!(has("mov.u64 %rd1, %clock64;", Fact::Observes("%clock64".into())));
        assert!(has("call (r), %rd1, (a), proto;", Fact::Needs("the addresses of functions")));
    }

    #[test]
    fn a_word_that_is_read_in_part_is_no_pointer() {
        let code = code(
            "ld.param.u32 %r1, [p]; ld.param.u64 %rd1, [p+8]; ld.param.v2.u32 {%r2, %r3}, [p+16];
             mov.b64 %rd2, q;",
        );
        assert_eq!(
            [0, 8, 16, 24].map(|at| code.reads_word("k", 0, at)),
            [false, true, true, false]
        );
        assert!(code.reads_word("k", 1, 8));
    }
}
