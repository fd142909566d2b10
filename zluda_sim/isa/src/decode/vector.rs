//! The encodings of the vector ALU, with DPP and SDWA.

use super::reader::{Decoded, Reader};
use super::{Dpp, DppPattern, Field, Form, Operand, Rest, Vector, bits, byte, flag};
use crate::Generation;
use crate::wave::sgpr;

const VCC: Operand = Operand::Sgpr(sgpr::VCC);
const SDWA: u32 = 249;

impl Reader {
    /// Sets the first source, which may ask for a DPP word.
    fn first_source(&mut self, code: u32, vector: &mut Vector) {
        if !matches!(code, 233 | 234 | 250) {
            vector.src[0] = self.source(code);
            return;
        }
        let word = self.extension();
        vector.src[0] = Operand::Vgpr(word as u8);
        if code != 250 {
            let (pattern, fetch_inactive) = (DppPattern::Octet(word >> 8), code == 234);
            vector.dpp = Some(Dpp { pattern, fetch_inactive, zero_if_missing: true, lanes: !0 });
            return;
        }
        if self.fixed == 1 {
            vector.neg = byte(word, 20, 20) | byte(word, 22, 22) << 1;
            vector.abs = byte(word, 21, 21) | byte(word, 23, 23) << 1;
        }
        let enabled = |lane: &u32| flag(word, 28 + lane / 16) && flag(word, 24 + lane / 4 % 4);
        vector.dpp = Some(Dpp {
            pattern: DppPattern::Row(bits(word, 16, 8)),
            fetch_inactive: flag(word, 18),
            zero_if_missing: flag(word, 19),
            lanes: (0..64).filter(enabled).map(|lane| 1 << lane).sum(),
        });
    }

    /// The operands that VOP1, VOP2, VOPC and each half of VOPD share.
    fn short_operands(&mut self, mnemonic: &str, dst: u8, sources: u32) -> Vector {
        let second = Operand::Vgpr(byte(sources, 16, 9));
        let mut vector = Vector {
            dst,
            scalar_dst: self.scalar_destination(mnemonic, dst).unwrap_or(VCC),
            src: [Operand::Null, second, VCC],
            halves_in_numbers: self.generation != Generation::Rdna2,
            ..Vector::default()
        };
        self.first_source(bits(sources, 8, 0), &mut vector);
        if mnemonic.contains("_fmaak_") {
            vector.src[2] = Operand::Literal(self.extension());
        } else if mnemonic.contains("_fmamk_") {
            (vector.src[1], vector.src[2]) = (Operand::Literal(self.extension()), second);
        }
        vector
    }

    pub fn short_vector(&mut self) -> Decoded {
        let word = self.words[0];
        let name = match bits(word, 30, 25) {
            0x3f => self.opcodes.get("vop1", bits(word, 16, 9)),
            0x3e => self.opcodes.get("vopc", bits(word, 24, 17)),
            opcode => self.opcodes.get("vop2", opcode),
        }?;
        if has_no_operands(name.meaning) {
            // gfx10's `v_nop` may have a word of DPP or SDWA, which no compiler writes.
            let is_long = self.generation == Generation::Rdna2
                && matches!(bits(word, 8, 0), 233 | 234 | 249 | 250);
            return (!is_long).then_some((name, Form::Vector(Vector::default())));
        }
        let mut vector = self.short_operands(name.meaning, byte(word, 24, 17), word);
        if self.generation == Generation::Rdna2 && bits(word, 8, 0) == SDWA {
            self.sub_words(name.meaning, &mut vector)?;
        }
        Some((name, Form::Vector(vector)))
    }

    pub fn vopd(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let x_name = self.opcodes.get("vopd", bits(word, 25, 22))?;
        let y_name = self.opcodes.get("vopd", bits(word, 21, 17))?;
        let x_dst = byte(second, 31, 24);
        let x = self.short_operands(x_name.meaning, x_dst, word);
        let y = self.short_operands(y_name.meaning, byte(second, 23, 17) << 1 | !x_dst & 1, second);
        Some((x_name, Form::Dual([x, y], y_name)))
    }

    /// The operands that VOP3 and VOP3P share. A field beyond `sources` asks for no literal.
    fn long_operands(&mut self, sources: u32) -> Vector {
        let [word, second, _] = self.words;
        let mut source = |index| match index < sources {
            true => self.source(bits(second, 9 * index + 8, 9 * index)),
            false => Operand::Null,
        };
        let mut vector = Vector {
            dst: word as u8,
            src: [Operand::Null, source(1), source(2)],
            neg: byte(second, 31, 29),
            clamp: flag(word, 15),
            ..Vector::default()
        };
        self.first_source(bits(second, 8, 0), &mut vector);
        vector
    }

    pub fn vop3(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let opcode = bits(word, 25, 16);
        let short = |encoding, first: u32| {
            self.opcodes.get(encoding, opcode - first).filter(|name| has_long_form(name.meaning))
        };
        let name = match opcode {
            0..256 => short("vopc", 0),
            256..320 => short("vop2", 256),
            384..512 => short("vop1", 384),
            _ => self.opcodes.get("vop3", opcode),
        }?;
        if has_no_operands(name.meaning) {
            return Some((name, Form::Vector(Vector::default())));
        }
        let mut vector = self.long_operands(self.long_sources(opcode));
        vector.output_modifier = byte(second, 28, 27);
        if has_carry(name.meaning) {
            vector.scalar_dst = self.operand(bits(word, 14, 8));
        } else {
            (vector.abs, vector.op_sel) = (byte(word, 10, 8), byte(word, 14, 11));
            vector.scalar_dst = self
                .scalar_destination(name.meaning, vector.dst)
                .unwrap_or_else(|| self.operand(vector.dst.into()));
        }
        Some((name, Form::Vector(vector)))
    }

    pub fn vop3p(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let opcode = bits(word, 22, 16);
        let vector = Vector {
            neg_hi: byte(word, 10, 8),
            op_sel: byte(word, 13, 11),
            op_sel_hi: Some(byte(second, 28, 27) | byte(word, 14, 14) << 2),
            ..self.long_operands(if matches!(opcode, 0 | 9 | 14 | 19..27 | 31..) { 3 } else { 2 })
        };
        Some((self.opcodes.get("vop3p", opcode)?, Form::Vector(vector)))
    }

    /// The scalar destination of the instructions that have the same one in every encoding.
    fn scalar_destination(&self, mnemonic: &str, dst: u8) -> Option<Operand> {
        if mnemonic.starts_with("v_cmpx_") {
            Some(Operand::Sgpr(sgpr::EXEC))
        } else {
            (mnemonic == "v_readfirstlane_b32").then(|| self.operand(dst.into()))
        }
    }

    /// Reads the SDWA word, which picks bytes and halves of the operands.
    fn sub_words(&mut self, mnemonic: &str, vector: &mut Vector) -> Option<()> {
        let field = |select: u8, signed| match select {
            0..4 => Some(Field { start: 8 * select, width: 8, signed }),
            4 | 5 => Some(Field { start: 16 * (select - 4), width: 16, signed }),
            6 => Some(Field { start: 0, width: 32, signed }),
            _ => None,
        };
        let word = self.extension();
        for (position, number) in [word & 255, bits(self.words[0], 16, 9)].into_iter().enumerate() {
            let own = word >> (16 + 8 * position);
            vector.src[position] = self.operand(if flag(own, 7) { number } else { 256 + number });
            vector.source_fields[position] = Some(field(byte(own, 2, 0), flag(own, 3))?);
            vector.neg |= byte(own, 4, 4) << position;
            vector.abs |= byte(own, 5, 5) << position;
        }
        if mnemonic.starts_with("v_cmp_") && flag(word, 15) {
            vector.scalar_dst = self.operand(bits(word, 14, 8));
        } else if !mnemonic.starts_with("v_cmp") {
            let rest = if flag(word, 12) { Rest::Kept } else { Rest::Replaced };
            vector.result_field = Some((field(byte(word, 10, 8), flag(word, 11))?, rest));
            (vector.clamp, vector.output_modifier) = (flag(word, 13), byte(word, 15, 14));
        }
        Some(())
    }

    /// How many sources an opcode of VOP3 has.
    fn long_sources(&self, opcode: u32) -> u32 {
        match (self.generation, opcode) {
            (_, 384..512) | (Generation::Rdna4, 640..650) => 1,
            (_, 257) | (Generation::Rdna3 | Generation::Rdna4, 288..=290 | 512..768) => 3,
            (Generation::Rdna2, 356..=364 | 372) => 2,
            (Generation::Rdna2, 296..=298 | 320..384 | 832..864 | 877..=885 | 887 | 888) => 3,
            _ => 2,
        }
    }
}

/// Whether VOP3 has a scalar result in place of ABS and OPSEL.
fn has_carry(mnemonic: &str) -> bool {
    let others = ["v_div_scale", "v_mad_u64", "v_mad_i64"];
    mnemonic.contains("_co_") || others.iter().any(|prefix| mnemonic.starts_with(prefix))
}

fn has_no_operands(mnemonic: &str) -> bool {
    matches!(mnemonic, "v_nop" | "v_pipeflush" | "v_clrexcp")
}

/// Whether VOP3 can encode this VOP1 or VOP2 instruction.
fn has_long_form(mnemonic: &str) -> bool {
    let short_only = [
        "v_fmaak",
        "v_fmamk",
        "v_pk_fmac",
        "v_dot2acc",
        "v_dot4c",
        "v_swap",
        "v_readfirst",
        "v_permlane64",
    ];
    !short_only.iter().any(|prefix| mnemonic.starts_with(prefix))
}
