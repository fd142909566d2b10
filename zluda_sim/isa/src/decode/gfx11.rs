//! The encodings of RDNA3's memory instructions, from the chapter "Microcode Formats" of its manual.
//!
//! Image, export, interpolation and typed-buffer encodings are for graphics, and do not decode.

use super::reader::{Decoded, Reader};
use super::{
    Addressing, Form, Instruction, MAX_WORDS, Opcodes, Operand, VectorMemory, bits, byte, flag,
    signed,
};
use crate::Generation;
use std::sync::LazyLock;

static OPCODES: LazyLock<Opcodes> = LazyLock::new(|| Opcodes::parse(include_str!("gfx11.txt")));

pub fn decode(words: [u32; MAX_WORDS]) -> Option<Instruction> {
    Reader::new(Generation::Rdna3, &OPCODES, words).read(|reader, prefix| match prefix {
        0b11_0111 => flat(reader),
        0b11_1000 => mubuf(reader),
        0b11_1101 => reader.smem(14),
        _ => None,
    })
}

fn flat(reader: &Reader) -> Decoded {
    let [word, second, _] = reader.words;
    let [address, data, _, dst] = second.to_le_bytes();
    let base = match bits(second, 22, 16) {
        127 => Operand::Null,
        code => reader.operand(code),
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

fn mubuf(reader: &Reader) -> Decoded {
    let [word, second, _] = reader.words;
    let [address, data, _, scalar_offset] = second.to_le_bytes();
    let indexed = flag(second, 23);
    let addressing = Addressing::Buffer {
        resource: 4 * byte(second, 20, 16),
        scalar_offset: Some(reader.operand(scalar_offset.into()))
            .filter(|it| *it != Operand::Reserved)?,
        index: indexed.then_some(address),
        offset: flag(second, 22).then_some(address.wrapping_add(indexed.into())),
    };
    let (offset, coherent) = (bits(word, 11, 0) as i32, flag(word, 14));
    let memory = VectorMemory { addressing, dst: data, data, offset, coherent };
    // TFE reports on partially resident textures, which compute kernels do not have.
    let name = OPCODES.get("mubuf", bits(word, 25, 18)).filter(|_| !flag(second, 21))?;
    Some((name, Form::Memory(memory)))
}
