//! The encodings of RDNA4's memory instructions.
//!
//! Image, export, interpolation and typed-buffer encodings are for graphics, and do not decode.

use super::reader::{Decoded, Reader};
use super::{
    Addressing, Form, Instruction, MAX_WORDS, Opcodes, ScalarMemory, VectorMemory, bits, byte,
    flag, signed,
};
use crate::Generation;
use std::sync::LazyLock;

static OPCODES: LazyLock<Opcodes> = LazyLock::new(|| Opcodes::parse(include_str!("gfx12.txt")));

pub fn decode(words: [u32; MAX_WORDS]) -> Option<Instruction> {
    Reader::new(Generation::Rdna4, &OPCODES, words).read(|reader, prefix| match prefix {
        0b11_0001 => buffer(reader),
        0b11_1011 => flat(reader),
        0b11_1101 => smem(reader),
        _ => None,
    })
}

fn smem(reader: &Reader) -> Decoded {
    let [word, second, _] = reader.words;
    let memory = ScalarMemory {
        dst: reader.operand(bits(word, 12, 6)),
        base: reader.operand(2 * bits(word, 5, 0)),
        scalar_offset: reader.operand(bits(second, 31, 25)),
        offset: signed(second, 23),
        coherent: bits(word, 22, 21) != 0,
    };
    Some((OPCODES.get("smem", bits(word, 18, 13))?, Form::ScalarMemory(memory)))
}

/// What the two vector encodings share. A scope of 0 is a compute unit, and 1 a shader engine.
fn access(
    reader: &mut Reader,
    encoding: &'static str,
    addressing: Addressing,
    data: u8,
) -> Decoded {
    reader.fixed = 3;
    let [word, second, third] = reader.words;
    let (name, scope) = (OPCODES.get(encoding, bits(word, 21, 14))?, byte(second, 19, 18));
    if matches!(name.meaning, "global_inv" | "global_wb" | "global_wbinv") {
        return Some((name, Form::Cache { levels: scope }));
    }
    let coherent = if name.meaning.contains("_atomic_") { flag(second, 20) } else { scope != 0 };
    let (dst, offset) = (second as u8, third as i32 >> 8);
    Some((name, Form::Memory(VectorMemory { addressing, dst, data, offset, coherent })))
}

fn flat(reader: &mut Reader) -> Decoded {
    let [word, second, third] = reader.words;
    let (base, address) = (reader.operand(bits(word, 6, 0)), third as u8);
    let (encoding, addressing) = match bits(word, 25, 24) {
        0 => ("flat", Addressing::Flat { address }),
        1 => {
            ("scratch", Addressing::Scratch { base, address: flag(second, 17).then_some(address) })
        }
        2 => ("global", Addressing::Global { base, address }),
        _ => return None,
    };
    access(reader, encoding, addressing, byte(second, 30, 23))
}

fn buffer(reader: &mut Reader) -> Decoded {
    let [word, second, third] = reader.words;
    let (address, indexed, has_tfe) = (third as u8, flag(second, 31), flag(word, 22));
    let addressing = Addressing::Buffer {
        resource: byte(second, 15, 9),
        scalar_offset: reader.operand(bits(word, 6, 0)),
        index: indexed.then_some(address),
        offset: flag(second, 30).then_some(address.wrapping_add(indexed.into())),
    };
    // A buffer's offset may not be negative.
    access(reader, "mubuf", addressing, second as u8).filter(|_| !has_tfe && !flag(third, 31))
}
