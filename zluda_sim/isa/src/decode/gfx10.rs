//! The encodings of RDNA2's memory instructions.
//!
//! Image, export, interpolation and typed-buffer encodings are for graphics, and do not decode.

use super::reader::{Decoded, Reader};
use super::{
    Addressing, Form, Instruction, MAX_WORDS, Opcodes, Operand, VectorMemory, bits, byte, flag,
    signed,
};
use crate::Generation;
use std::sync::LazyLock;

static OPCODES: LazyLock<Opcodes> = LazyLock::new(|| Opcodes::parse(include_str!("gfx10.txt")));

pub fn decode(words: [u32; MAX_WORDS]) -> Option<Instruction> {
    Reader::new(Generation::Rdna2, &OPCODES, words).read(|reader, prefix| match prefix {
        0b11_0111 => flat(reader),
        0b11_1000 => mubuf(reader),
        0b11_1101 => reader.smem(16),
        _ => None,
    })
}

fn flat(reader: &Reader) -> Decoded {
    const NO_ADDRESS: u32 = 127;
    let [word, second, _] = reader.words;
    let [address, data, _, dst] = second.to_le_bytes();
    let code = bits(second, 22, 16);
    let base = if code == NO_ADDRESS { Operand::Null } else { reader.operand(code) };
    let (encoding, addressing, offset) = match bits(word, 15, 14) {
        0 => ("flat", Addressing::Flat { address }, bits(word, 10, 0) as i32),
        1 => {
            let address = (base == Operand::Null && code != NO_ADDRESS).then_some(address);
            ("scratch", Addressing::Scratch { base, address }, signed(word, 11))
        }
        2 => ("global", Addressing::Global { base, address }, signed(word, 11)),
        _ => return None,
    };
    let memory = VectorMemory { addressing, dst, data, offset, coherent: flag(word, 16) };
    // Bit 13 loads straight into LDS, which no compiler asks of this generation by itself.
    let name = OPCODES.get(encoding, bits(word, 24, 18)).filter(|_| !flag(word, 13))?;
    Some((name, Form::Memory(memory)))
}

fn mubuf(reader: &Reader) -> Decoded {
    let [word, second, _] = reader.words;
    let [address, data, _, scalar_offset] = second.to_le_bytes();
    let indexed = flag(word, 13);
    let addressing = Addressing::Buffer {
        resource: 4 * byte(second, 20, 16),
        scalar_offset: Some(reader.operand(scalar_offset.into()))
            .filter(|it| *it != Operand::Reserved)?,
        index: indexed.then_some(address),
        offset: flag(word, 12).then_some(address.wrapping_add(indexed.into())),
    };
    let (offset, coherent) = (bits(word, 11, 0) as i32, flag(word, 14));
    let memory = VectorMemory { addressing, dst: data, data, offset, coherent };
    let (is_to_lds, has_tfe) = (flag(word, 16), flag(second, 23));
    let name = OPCODES.get("mubuf", bits(word, 25, 18)).filter(|_| !is_to_lds && !has_tfe)?;
    Some((name, Form::Memory(memory)))
}
