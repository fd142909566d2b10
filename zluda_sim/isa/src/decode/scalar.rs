//! The encodings of scalar instructions.

use super::reader::{Decoded, Reader};
use super::{Form, Name, Operand, Scalar, ScalarMemory, bits, flag, signed};
use crate::wave::sgpr;

impl Reader {
    /// Before gfx12. `glc` is the number of that bit.
    pub fn smem(&self, glc: u32) -> Decoded {
        let [word, second, _] = self.words;
        let memory = ScalarMemory {
            dst: self.operand(bits(word, 12, 6)),
            base: self.operand(2 * bits(word, 5, 0)),
            scalar_offset: self.operand(bits(second, 31, 25)),
            offset: signed(second, 20),
            coherent: flag(word, glc),
        };
        Some((self.opcodes.get("smem", bits(word, 25, 18))?, Form::ScalarMemory(memory)))
    }

    pub fn sopp(&mut self) -> Decoded {
        let word = self.words[0];
        let scalar = Scalar { immediate: word as u16, ..Scalar::default() };
        Some((self.opcodes.get("sopp", bits(word, 22, 16))?, Form::Scalar(scalar)))
    }

    pub fn sopc(&mut self) -> Decoded {
        let word = self.words[0];
        let src = [self.source(bits(word, 7, 0)), self.source(bits(word, 15, 8))];
        let scalar = Scalar { src, ..Scalar::default() };
        Some((self.opcodes.get("sopc", bits(word, 22, 16))?, Form::Scalar(scalar)))
    }

    pub fn sop1(&mut self) -> Decoded {
        let word = self.words[0];
        let name @ Name { meaning: mnemonic, .. } = self.opcodes.get("sop1", bits(word, 15, 8))?;
        let (dst, code) = (self.operand(bits(word, 22, 16)), bits(word, 7, 0));
        let sourceless = mnemonic.starts_with("s_sendmsg") || mnemonic == "s_getpc_b64";
        let src = if sourceless { Operand::Null } else { self.source(code) };
        // A barrier's number is a small constant, or in M0.
        if mnemonic.contains("barrier")
            && !matches!(src, Operand::Integer(_) | Operand::Sgpr(sgpr::M0))
        {
            return None;
        }
        Some((
            name,
            Form::Scalar(Scalar {
                dst,
                src: [src, dst],
                immediate: code as u16,
                ..Scalar::default()
            }),
        ))
    }

    pub fn sop2(&mut self) -> Decoded {
        let word = self.words[0];
        let name = self.opcodes.get("sop2", bits(word, 29, 23))?;
        let (dst, first) = (self.operand(bits(word, 22, 16)), self.source(bits(word, 7, 0)));
        let (second, addend) = match (name.meaning, self.source(bits(word, 15, 8))) {
            ("s_fmaak_f32", second) => (second, Operand::Literal(self.extension())),
            ("s_fmamk_f32", second) => (Operand::Literal(self.extension()), second),
            (_, second) => (second, dst),
        };
        Some((name, Form::Scalar(Scalar { dst, src: [first, second], addend, immediate: 0 })))
    }

    pub fn sopk(&mut self) -> Decoded {
        let word = self.words[0];
        let name @ Name { meaning: mnemonic, .. } = self.opcodes.get("sopk", bits(word, 27, 23))?;
        let (dst, immediate) = (self.operand(bits(word, 22, 16)), word as u16);
        let unsigned = mnemonic.ends_with("_u32");
        let constant = Operand::Integer(if unsigned { immediate.into() } else { signed(word, 15) });
        let src = match mnemonic {
            "s_setreg_imm32_b32" => [Operand::Literal(self.extension()), Operand::Null],
            "s_setreg_b32" => [dst, Operand::Null],
            _ if mnemonic.starts_with("s_cmpk") => [dst, constant],
            _ => [constant, dst],
        };
        Some((name, Form::Scalar(Scalar { dst, src, immediate, ..Scalar::default() })))
    }
}
