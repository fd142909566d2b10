//! Raw bytes as values, in JSON or in the text log. The log differs only in having fewer quotes.

use std::io::Write;

use crate::api::{Count, Pointee, Type};
use crate::escape::quote;

/// The most that is shown of bytes that have no type.
const HEX_LIMIT: usize = 64;
const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Appends to a line.
pub struct Out<'a, const JSON: bool>(pub &'a mut Vec<u8>);

impl<const JSON: bool> Out<'_, JSON> {
    #[inline]
    pub fn raw(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    pub fn string(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        quote(self.0, text.as_ref());
        self
    }

    /// Text of our own, which needs no escapes.
    #[inline]
    fn symbol(&mut self, text: &[u8]) -> &mut Self {
        if JSON { self.raw("\"").raw(text).raw("\"") } else { self.raw(text) }
    }

    /// Begins a member of an object, or an argument.
    #[inline]
    pub fn key(&mut self, is_first: bool, name: &str) -> &mut Self {
        self.separate(is_first).symbol(name.as_bytes()).raw(if JSON { ":" } else { ": " })
    }

    #[inline]
    pub fn separate(&mut self, is_first: bool) -> &mut Self {
        if is_first { self } else { self.raw(if JSON { "," } else { ", " }) }
    }

    pub fn pointee(&mut self, pointee: &Pointee, bytes: &[u8]) -> &mut Self {
        match (pointee.count, &pointee.ty) {
            (Count::Terminated, _) | (_, Type::Text) => self.string(bytes),
            (_, Type::Bytes(1)) => self.hex(bytes),
            (Count::One, ty) => self.value(ty, bytes),
            (Count::Many { .. }, ty) => self.list(ty, bytes),
        }
    }

    pub fn value(&mut self, ty: &Type, bytes: &[u8]) -> &mut Self {
        let Some(bytes) = bytes.get(..ty.size()) else { return self.raw("null") };
        match ty {
            Type::Signed(_) => self.number(signed(bytes)),
            Type::Unsigned(_) => self.number(unsigned(bytes)),
            Type::Float(2) => self.float(half::f16::from_bits(unsigned(bytes) as u16).to_f32()),
            Type::Float(4) => self.float(f32::from_bits(unsigned(bytes) as u32)),
            Type::Float(_) => self.float(f64::from_bits(unsigned(bytes))),
            Type::Char => self.string(bytes),
            Type::Address(_) | Type::Text => self.address(unsigned(bytes)),
            Type::Enum(_, names) => {
                let (value, bits) = (signed(bytes), unsigned(bytes) as i64);
                match names.iter().find(|it| it.0 == value || it.0 == bits) {
                    Some((_, name)) => self.symbol(name.as_bytes()),
                    None => self.number(value),
                }
            }
            Type::Array(element, _) if matches!(**element, Type::Char) => self.characters(bytes),
            Type::Array(element, _) => self.list(element, bytes),
            Type::Struct(_, fields) => {
                self.raw("{");
                for (index, (name, offset, ty)) in fields.iter().enumerate() {
                    self.key(index == 0, name).value(ty, &bytes[*offset..]);
                }
                self.raw("}")
            }
            Type::Bytes(_) => self.hex(bytes),
            Type::Opaque => self.raw("null"),
        }
    }

    fn list(&mut self, element: &Type, bytes: &[u8]) -> &mut Self {
        self.raw("[");
        for (index, bytes) in bytes.chunks_exact(element.size().max(1)).enumerate() {
            self.separate(index == 0).value(element, bytes);
        }
        self.raw("]")
    }

    /// JSON has no number for an infinity or a NaN.
    fn float(&mut self, value: impl Into<f64> + std::fmt::Debug + Copy) -> &mut Self {
        if !value.into().is_finite() {
            return self.symbol(format!("{value:?}").as_bytes());
        }
        let _ = write!(self.0, "{value:?}");
        self
    }

    fn address(&mut self, address: u64) -> &mut Self {
        if address == 0 {
            return self.raw("null");
        }
        let mut text = [0; 18];
        for (index, digit) in text[2..].iter_mut().enumerate() {
            *digit = DIGITS[(address >> (60 - 4 * index)) as usize & 15];
        }
        let start = address.leading_zeros() as usize / 4;
        text[start..start + 2].copy_from_slice(b"0x");
        self.symbol(&text[start..])
    }

    /// An array of `char` holds text that is padded with NULs, or else bytes such as a UUID.
    fn characters(&mut self, bytes: &[u8]) -> &mut Self {
        let (text, padding) = bytes.split_at(bytes.iter().position(|&it| it == 0).unwrap_or(0));
        let is_text = text.iter().all(|it| matches!(it, b' '..=b'~')) && !text.is_empty();
        if is_text && padding.iter().all(|&it| it == 0) {
            self.string(text)
        } else {
            self.hex(bytes)
        }
    }

    fn hex(&mut self, bytes: &[u8]) -> &mut Self {
        let digits = |&byte: &u8| [byte >> 4, byte & 15].map(|digit| DIGITS[usize::from(digit)]);
        self.symbol(&bytes.iter().take(HEX_LIMIT).flat_map(digits).collect::<Vec<_>>())
    }
}

#[inline]
pub fn unsigned(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len().clamp(1, 8);
    (unsigned(bytes) << unused) as i64 >> unused
}
