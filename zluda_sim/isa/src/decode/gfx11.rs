//! The encodings of RDNA3, from the chapter "Microcode Formats" of its manual.
//!
//! Image, export, interpolation and typed-buffer encodings are for graphics, and do not decode.

use super::{
    Addressing, Dpp, DppPattern, Form, Instruction, Lds, MAX_WORDS, Opcodes, Operand, Scalar,
    ScalarMemory, Vector, VectorMemory, bits, byte, flag, signed,
};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::wave::sgpr;
use std::sync::LazyLock;

static OPCODES: LazyLock<Opcodes> = LazyLock::new(|| Opcodes::parse(include_str!("gfx11.txt")));

const VCC: Operand = Operand::Sgpr(sgpr::VCC);
/// 1/2π as the hardware has it, an ulp below the nearest double.
const INVERSE_TWO_PI: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);

pub fn decode(words: [u32; MAX_WORDS]) -> Option<Instruction> {
    let word = words[0];
    let mut reader = Reader { words, fixed: if word >> 30 == 3 { 2 } else { 1 }, extended: false };
    let (mnemonic, form) = match word >> 23 {
        0b1_0111_1111 => reader.sopp(),
        0b1_0111_1110 => reader.sopc(),
        0b1_0111_1101 => reader.sop1(),
        _ if word >> 28 == 0b1011 => reader.sopk(),
        _ if word >> 30 == 0b10 => reader.sop2(),
        _ if word >> 31 == 0 => reader.short_vector(),
        _ => match word >> 26 {
            0b11_0010 => reader.vopd(),
            0b11_0011 if word >> 24 == 0xcc => reader.vop3p(),
            0b11_0101 => reader.vop3(),
            0b11_0110 => reader.ds(),
            0b11_0111 => reader.flat(),
            0b11_1000 => reader.mubuf(),
            0b11_1101 => reader.smem(),
            _ => None,
        },
    }?;
    Some(Instruction { mnemonic, words: reader.fixed + u32::from(reader.extended), form })
}

type Decoded = Option<(&'static str, Form)>;

struct Reader {
    words: [u32; MAX_WORDS],
    /// The words that the encoding always has.
    fixed: u32,
    /// Whether a literal or a DPP word follows them.
    extended: bool,
}

/// An operand that needs no further word.
fn operand(code: u32) -> Operand {
    const LIMIT: u64 = u32::MAX as u64;
    match code {
        0..=107 | 126 | 127 => Operand::Sgpr(code as u8),
        // Outside the trap handler, its registers behave like `null`.
        108..=124 => Operand::Null,
        125 => Operand::Sgpr(sgpr::M0),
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

impl Reader {
    fn extension(&mut self) -> u32 {
        self.extended = true;
        self.words[self.fixed as usize]
    }

    fn source(&mut self, code: u32) -> Operand {
        if code == 255 { Operand::Literal(self.extension()) } else { operand(code) }
    }

    fn sopp(&mut self) -> Decoded {
        let word = self.words[0];
        let scalar = Scalar { immediate: word as u16, ..Scalar::default() };
        Some((OPCODES.get("sopp", bits(word, 22, 16))?, Form::Scalar(scalar)))
    }

    fn sopc(&mut self) -> Decoded {
        let word = self.words[0];
        let src = [self.source(bits(word, 7, 0)), self.source(bits(word, 15, 8))];
        let scalar = Scalar { src, ..Scalar::default() };
        Some((OPCODES.get("sopc", bits(word, 22, 16))?, Form::Scalar(scalar)))
    }

    fn sop1(&mut self) -> Decoded {
        let word = self.words[0];
        let mnemonic = OPCODES.get("sop1", bits(word, 15, 8))?;
        let (dst, code) = (operand(bits(word, 22, 16)), bits(word, 7, 0));
        let sourceless = mnemonic.starts_with("s_sendmsg") || mnemonic == "s_getpc_b64";
        let src = if sourceless { Operand::Null } else { self.source(code) };
        Some((mnemonic, Form::Scalar(Scalar { dst, src: [src, dst], immediate: code as u16 })))
    }

    fn sop2(&mut self) -> Decoded {
        let word = self.words[0];
        let src = [self.source(bits(word, 7, 0)), self.source(bits(word, 15, 8))];
        let scalar = Scalar { dst: operand(bits(word, 22, 16)), src, immediate: 0 };
        Some((OPCODES.get("sop2", bits(word, 29, 23))?, Form::Scalar(scalar)))
    }

    fn sopk(&mut self) -> Decoded {
        let word = self.words[0];
        let mnemonic = OPCODES.get("sopk", bits(word, 27, 23))?;
        let (dst, immediate) = (operand(bits(word, 22, 16)), word as u16);
        let unsigned = mnemonic.ends_with("_u32");
        let constant = Operand::Integer(if unsigned { immediate.into() } else { signed(word, 15) });
        let src = match mnemonic {
            "s_setreg_imm32_b32" => [Operand::Literal(self.extension()), Operand::Null],
            "s_setreg_b32" => [dst, Operand::Null],
            _ if mnemonic.starts_with("s_cmpk") => [dst, constant],
            _ => [constant, dst],
        };
        Some((mnemonic, Form::Scalar(Scalar { dst, src, immediate })))
    }

    fn smem(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let memory = ScalarMemory {
            dst: operand(bits(word, 12, 6)),
            base: operand(2 * bits(word, 5, 0)),
            scalar_offset: operand(bits(second, 31, 25)),
            offset: signed(second, 20),
            coherent: flag(word, 14),
        };
        Some((OPCODES.get("smem", bits(word, 25, 18))?, Form::ScalarMemory(memory)))
    }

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
        if vector.halves_in_numbers {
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
            scalar_dst: scalar_destination(mnemonic, dst).unwrap_or(VCC),
            src: [Operand::Null, second, VCC],
            halves_in_numbers: true,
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

    fn short_vector(&mut self) -> Decoded {
        let word = self.words[0];
        let mnemonic = match bits(word, 30, 25) {
            0x3f => OPCODES.get("vop1", bits(word, 16, 9)),
            0x3e => OPCODES.get("vopc", bits(word, 24, 17)),
            opcode => OPCODES.get("vop2", opcode),
        }?;
        if has_no_operands(mnemonic) {
            return Some((mnemonic, Form::Vector(Vector::default())));
        }
        Some((mnemonic, Form::Vector(self.short_operands(mnemonic, byte(word, 24, 17), word))))
    }

    fn vopd(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let x_mnemonic = OPCODES.get("vopd", bits(word, 25, 22))?;
        let y_mnemonic = OPCODES.get("vopd", bits(word, 21, 17))?;
        let x_dst = byte(second, 31, 24);
        let x = self.short_operands(x_mnemonic, x_dst, word);
        let y = self.short_operands(y_mnemonic, byte(second, 23, 17) << 1 | !x_dst & 1, second);
        Some((x_mnemonic, Form::Dual([x, y], y_mnemonic)))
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

    fn vop3(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let opcode = bits(word, 25, 16);
        let mnemonic = match opcode {
            0..256 => OPCODES.get("vopc", opcode),
            256..384 => OPCODES.get("vop2", opcode - 256).filter(|name| has_long_form(name)),
            384..512 => OPCODES.get("vop1", opcode - 384).filter(|name| has_long_form(name)),
            _ => OPCODES.get("vop3", opcode),
        }?;
        if has_no_operands(mnemonic) {
            return Some((mnemonic, Form::Vector(Vector::default())));
        }
        let mut vector = self.long_operands(match opcode {
            384..512 => 1,
            257 | 288..=290 | 512..768 => 3,
            _ => 2,
        });
        vector.output_modifier = byte(second, 28, 27);
        if matches!(opcode, 288..=290 | 764..=770) {
            vector.scalar_dst = operand(bits(word, 14, 8));
        } else {
            (vector.abs, vector.op_sel) = (byte(word, 10, 8), byte(word, 14, 11));
            vector.scalar_dst = scalar_destination(mnemonic, vector.dst)
                .unwrap_or_else(|| operand(vector.dst.into()));
        }
        Some((mnemonic, Form::Vector(vector)))
    }

    fn vop3p(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let opcode = bits(word, 22, 16);
        let vector = Vector {
            neg_hi: byte(word, 10, 8),
            op_sel: byte(word, 13, 11),
            op_sel_hi: Some(byte(second, 28, 27) | byte(word, 14, 14) << 2),
            ..self.long_operands(if matches!(opcode, 0 | 9 | 14 | 19..) { 3 } else { 2 })
        };
        Some((OPCODES.get("vop3p", opcode)?, Form::Vector(vector)))
    }

    fn ds(&mut self) -> Decoded {
        let word = self.words[0];
        let [address, first, second, dst] = self.words[1].to_le_bytes();
        let (offset, global) = (word as u16, flag(word, 17));
        let lds = Lds { dst, address, data: [first, second], offset, global };
        Some((OPCODES.get("ds", bits(word, 25, 18))?, Form::Lds(lds)))
    }

    fn flat(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let [address, data, _, dst] = second.to_le_bytes();
        let base = match bits(second, 22, 16) {
            127 => Operand::Null,
            code => operand(code),
        };
        let (encoding, addressing, offset) = match bits(word, 17, 16) {
            0 => ("flat", Addressing::Flat { address }, bits(word, 11, 0) as i32),
            1 => {
                let address = flag(second, 23).then_some(address);
                ("scratch", Addressing::Scratch { base, address }, signed(word, 12))
            }
            2 => ("global", Addressing::Global { base, address }, signed(word, 12)),
            _ => return None,
        };
        let memory = VectorMemory { addressing, dst, data, offset, coherent: flag(word, 14) };
        Some((OPCODES.get(encoding, bits(word, 24, 18))?, Form::Memory(memory)))
    }

    fn mubuf(&mut self) -> Decoded {
        let [word, second, _] = self.words;
        let [address, data, _, scalar_offset] = second.to_le_bytes();
        let indexed = flag(second, 23);
        let addressing = Addressing::Buffer {
            resource: 4 * byte(second, 20, 16),
            scalar_offset: Some(operand(scalar_offset.into()))
                .filter(|it| *it != Operand::Reserved)?,
            index: indexed.then_some(address),
            offset: flag(second, 22).then_some(address.wrapping_add(indexed.into())),
        };
        let (offset, coherent) = (bits(word, 11, 0) as i32, flag(word, 14));
        let memory = VectorMemory { addressing, dst: data, data, offset, coherent };
        // TFE reports on partially resident textures, which compute kernels do not have.
        let mnemonic = OPCODES.get("mubuf", bits(word, 25, 18)).filter(|_| !flag(second, 21))?;
        Some((mnemonic, Form::Memory(memory)))
    }
}

/// The scalar destination of the instructions that have the same one in every encoding.
fn scalar_destination(mnemonic: &str, dst: u8) -> Option<Operand> {
    if mnemonic.starts_with("v_cmpx_") {
        Some(Operand::Sgpr(sgpr::EXEC))
    } else {
        (mnemonic == "v_readfirstlane_b32").then(|| operand(dst.into()))
    }
}

fn has_no_operands(mnemonic: &str) -> bool {
    matches!(mnemonic, "v_nop" | "v_pipeflush")
}

/// Whether VOP3 can encode this VOP1 or VOP2 instruction.
fn has_long_form(mnemonic: &str) -> bool {
    let short_only =
        ["v_fmaak", "v_fmamk", "v_pk_fmac", "v_dot2acc", "v_swap", "v_readfirst", "v_permlane64"];
    !short_only.iter().any(|prefix| mnemonic.starts_with(prefix))
}
