//! From bits to instructions that are the same for every generation.
//!
//! An instruction is its mnemonic and its operands. A generation supplies its encodings, and a table
//! from opcode numbers to names. Implicit operands such as VCC are made explicit here, and
//! special registers get the numbers of [`crate::wave::sgpr`].

mod gfx10;
mod gfx11;
mod gfx12;
mod reader;
mod scalar;
mod vector;

use crate::Generation;
use std::collections::HashMap;

/// The longest instruction, in words.
pub const MAX_WORDS: usize = 3;

/// The instruction at the start of `words`, unless its encoding or opcode is unknown.
pub fn decode(generation: Generation, words: [u32; MAX_WORDS]) -> Option<Instruction> {
    match generation {
        Generation::Rdna2 => gfx10::decode(words),
        Generation::Rdna3 => gfx11::decode(words),
        Generation::Rdna4 => gfx12::decode(words),
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Name {
    /// As LLVM spells it for this generation, without `_e32`, `_e64`, `_dpp` or `_sdwa`.
    pub mnemonic: &'static str,
    /// The mnemonic on gfx11, where that has the instruction. All but messages go by this.
    pub meaning: &'static str,
}

#[derive(Debug, Clone, Copy)]
pub struct Instruction {
    pub name: Name,
    /// Its length.
    pub words: u32,
    pub form: Form,
}

#[derive(Debug, Clone, Copy)]
pub enum Form {
    Scalar(Scalar),
    ScalarMemory(ScalarMemory),
    Vector(Vector),
    /// Two vector instructions that both read before either writes, and the second's name.
    Dual([Vector; 2], Name),
    Lds(Lds),
    Memory(VectorMemory),
    /// gfx12's invalidation or write-back of this many levels of cache.
    Cache {
        levels: u8,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Operand {
    /// Reads as zero, and discards what is written.
    #[default]
    Null,
    Sgpr(u8),
    Vgpr(u8),
    /// An inline constant, sign-extended to the operand's width.
    Integer(i32),
    /// An inline constant, converted to the operand's format.
    Float(f64),
    Literal(u32),
    /// The base or limit of an aperture.
    Address(u64),
    /// An encoding that names nothing.
    Reserved,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Scalar {
    pub dst: Operand,
    /// An instruction with one source has its destination as the second.
    pub src: [Operand; 2],
    /// What a multiply-add adds.
    pub addend: Operand,
    pub immediate: u16,
}

#[derive(Debug, Clone, Copy)]
pub struct ScalarMemory {
    pub dst: Operand,
    pub base: Operand,
    pub scalar_offset: Operand,
    pub offset: i32,
    /// Whether it must see other compute units' stores.
    pub coherent: bool,
}

/// A vector ALU instruction. Modifiers have a bit for each source.
#[derive(Debug, Clone, Copy, Default)]
pub struct Vector {
    pub dst: u8,
    /// Where a comparison, a carry or a lane's value goes.
    pub scalar_dst: Operand,
    pub src: [Operand; 3],
    pub abs: u8,
    pub neg: u8,
    /// Which 16-bit operands are upper halves. Bit 3 is for the destination.
    pub op_sel: u8,
    /// For the upper half of a packed instruction, if its encoding has the field.
    pub op_sel_hi: Option<u8>,
    pub neg_hi: u8,
    pub clamp: bool,
    /// Multiplies the result: 1 by 2, 2 by 4, 3 by a half.
    pub output_modifier: u8,
    /// Whether a 16-bit operand's half is bit 7 of its register number, instead of in `op_sel`.
    pub halves_in_numbers: bool,
    pub dpp: Option<Dpp>,
    /// For the first two sources, under gfx10's SDWA.
    pub source_fields: [Option<Field>; 2],
    pub result_field: Option<(Field, Rest)>,
}

/// A byte or a half of a register, or all of it.
#[derive(Debug, Clone, Copy)]
pub struct Field {
    pub start: u8,
    pub width: u8,
    pub signed: bool,
}

/// What a result does to the bits outside its field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    /// Clears those below, and extends into those above.
    Replaced,
    Kept,
}

/// Makes the first source come from another lane.
#[derive(Debug, Clone, Copy)]
pub struct Dpp {
    pub pattern: DppPattern,
    /// Whether inactive lanes can be read.
    pub fetch_inactive: bool,
    /// Whether a lane without a source reads zero. Otherwise it is not written.
    pub zero_if_missing: bool,
    /// The lanes of the wave that may be written.
    pub lanes: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum DppPattern {
    /// DPP16's control field.
    Row(u32),
    /// DPP8's eight selectors of three bits.
    Octet(u32),
}

#[derive(Debug, Clone, Copy)]
pub struct Lds {
    pub dst: u8,
    pub address: u8,
    pub data: [u8; 2],
    /// One offset in bytes, or two of 8 bits in elements.
    pub offset: u16,
    /// Whether it is for the global data share.
    pub global: bool,
}

/// A buffer, flat, global or scratch instruction.
#[derive(Debug, Clone, Copy)]
pub struct VectorMemory {
    pub addressing: Addressing,
    pub dst: u8,
    pub data: u8,
    pub offset: i32,
    /// Whether a load must see other compute units' stores, or an atomic returns the old value.
    pub coherent: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Addressing {
    Flat {
        address: u8,
    },
    /// With a null `base` the address is a register pair; otherwise it is a 32-bit offset.
    Global {
        base: Operand,
        address: u8,
    },
    Scratch {
        base: Operand,
        address: Option<u8>,
    },
    Buffer {
        resource: u8,
        scalar_offset: Operand,
        index: Option<u8>,
        offset: Option<u8>,
    },
}

/// A generation's names, by encoding and opcode.
struct Opcodes(HashMap<(&'static str, u32), Name>);

impl Opcodes {
    /// Reads lines of `[encoding]` and `opcode mnemonic [meaning]`, and skips all others.
    fn parse(table: &'static str) -> Self {
        let mut encoding = "";
        let mut mnemonics = HashMap::new();
        for line in table.lines() {
            if let Some(name) = line.strip_prefix('[') {
                encoding = name.trim_end_matches(']');
            } else if let Some((opcode, names)) = line.split_once(' ')
                && let Ok(opcode) = opcode.parse()
            {
                let (mnemonic, meaning) = names.split_once(' ').unwrap_or((names, names));
                mnemonics.insert((encoding, opcode), Name { mnemonic, meaning });
            }
        }
        Opcodes(mnemonics)
    }

    fn get(&self, encoding: &'static str, opcode: u32) -> Option<Name> {
        self.0.get(&(encoding, opcode)).copied()
    }
}

/// Bits `high` down to `low` of `word`, as the manuals number them.
fn bits(word: u32, high: u32, low: u32) -> u32 {
    word << (31 - high) >> (31 - high + low)
}

fn byte(word: u32, high: u32, low: u32) -> u8 {
    bits(word, high, low) as u8
}

fn flag(word: u32, bit: u32) -> bool {
    word >> bit & 1 != 0
}

/// Bits `high` down to 0 of `word`, sign-extended.
fn signed(word: u32, high: u32) -> i32 {
    (word << (31 - high)) as i32 >> (31 - high)
}
