//! A module has few lists of modifiers and repeats them, so instructions share them.

use std::rc::Rc;

const SLOT_BITS: u32 = 7;

type List<'a> = Rc<[&'a str]>;

/// The lists seen last. A new one displaces another with its hash, so no input makes this slow.
#[derive(Default)]
pub(crate) struct Spellings<'a> {
    slots: Vec<Option<(&'a str, List<'a>)>>,
}

impl<'a> Spellings<'a> {
    /// A list equal to `modifiers`, which were read from `text`.
    pub fn share(&mut self, text: &'a str, modifiers: &[&'a str]) -> List<'a> {
        if self.slots.is_empty() {
            self.slots.resize(1 << SLOT_BITS, None);
        }
        let end = text.as_bytes().last_chunk().map_or(0, |end| u32::from_le_bytes(*end));
        let start = text.as_bytes().first_chunk().map_or(0, |start| u32::from_be_bytes(*start));
        let hash = (end ^ start).wrapping_add(text.len() as u32).wrapping_mul(0x9e37_79b1);
        match &mut self.slots[(hash >> (32 - SLOT_BITS)) as usize] {
            Some((known, list)) if *known == text => list.clone(),
            slot => slot.insert((text, modifiers.into())).1.clone(),
        }
    }
}
