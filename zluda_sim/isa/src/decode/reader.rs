//! What all encodings share: an instruction's words, and the numbers of its operands.

use super::{Form, Instruction, Lds, MAX_WORDS, Name, Opcodes, Operand, bits, flag};
use crate::Generation;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::wave::sgpr;

/// 1/2π as the hardware has it, an ulp below the nearest double.
const INVERSE_TWO_PI: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);

pub type Decoded = Option<(Name, Form)>;

pub struct Reader {
    pub generation: Generation,
    pub opcodes: &'static Opcodes,
    pub words: [u32; MAX_WORDS],
    /// The words that the encoding always has.
    pub fixed: u32,
    /// Whether a literal, a DPP word or an SDWA word follows them.
    extended: bool,
}

impl Reader {
    pub fn new(generation: Generation, opcodes: &'static Opcodes, words: [u32; MAX_WORDS]) -> Self {
        let fixed = if words[0] >> 30 == 3 { 2 } else { 1 };
        Reader { generation, opcodes, words, fixed, extended: false }
    }

    /// `own` reads the encodings that differ between generations, given their top six bits.
    pub fn read(mut self, own: impl FnOnce(&mut Self, u32) -> Decoded) -> Option<Instruction> {
        let word = self.words[0];
        let (name, form) = match word >> 23 {
            0b1_0111_1111 => self.sopp(),
            0b1_0111_1110 => self.sopc(),
            0b1_0111_1101 => self.sop1(),
            _ if word >> 28 == 0b1011 => self.sopk(),
            _ if word >> 30 == 0b10 => self.sop2(),
            _ if word >> 31 == 0 => self.short_vector(),
            _ => match word >> 26 {
                0b11_0010 => self.vopd(),
                0b11_0011 if word >> 24 == 0xcc => self.vop3p(),
                0b11_0101 => self.vop3(),
                0b11_0110 => self.ds(),
                prefix => own(&mut self, prefix),
            },
        }?;
        Some(Instruction { name, words: self.fixed + u32::from(self.extended), form })
    }

    /// An operand that needs no further word.
    pub fn operand(&self, code: u32) -> Operand {
        const LIMIT: u64 = u32::MAX as u64;
        let m0 = if self.generation == Generation::Rdna2 { 124 } else { 125 };
        match code {
            0..=107 | 126 | 127 => Operand::Sgpr(code as u8),
            _ if code == m0 => Operand::Sgpr(sgpr::M0),
            // gfx12 keeps a workgroup's ids in the trap handler's registers. Before it, they read as `null`.
            108..=123 if self.generation == Generation::Rdna4 => Operand::Sgpr(code as u8),
            108..=125 => Operand::Null,
            128..=192 => Operand::Integer(code as i32 - 128),
            193..=208 => Operand::Integer(192 - code as i32),
            235 => Operand::Address(SHARED_APERTURE),
            236 => Operand::Address(SHARED_APERTURE + LIMIT),
            237 => Operand::Address(PRIVATE_APERTURE),
            238 => Operand::Address(PRIVATE_APERTURE + LIMIT),
            240..=247 => {
                Operand::Float([0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0][code as usize - 240])
            }
            248 => Operand::Float(INVERSE_TWO_PI),
            253 => Operand::Sgpr(sgpr::SCC),
            256.. => Operand::Vgpr(code as u8),
            _ => Operand::Reserved,
        }
    }

    pub fn extension(&mut self) -> u32 {
        self.extended = true;
        self.words[self.fixed as usize]
    }

    pub fn source(&mut self, code: u32) -> Operand {
        if code == 255 { Operand::Literal(self.extension()) } else { self.operand(code) }
    }

    fn ds(&mut self) -> Decoded {
        let word = self.words[0];
        let name = self.opcodes.get("ds", bits(word, 25, 18))?;
        let [address, first, second, dst] = self.words[1].to_le_bytes();
        // gfx10 has the value to compare first.
        let data =
            if name.mnemonic.starts_with("ds_cmpst_") { [second, first] } else { [first, second] };
        let global = flag(word, 17) && self.generation != Generation::Rdna4;
        Some((name, Form::Lds(Lds { dst, address, data, offset: word as u16, global })))
    }
}
