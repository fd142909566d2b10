//! Rewrites gfx11's assembly for the other generations, line by line, so that they share its tests.

use crate::Generation;
use std::collections::HashMap;

pub fn translated(generation: Generation, source: &str) -> String {
    let table = match generation {
        Generation::Rdna2 => include_str!("../decode/gfx10.txt"),
        Generation::Rdna3 => return source.into(),
        Generation::Rdna4 => include_str!("../decode/gfx12.txt"),
    };
    let names = HashMap::<_, _>::from_iter(table.lines().filter_map(|line| {
        let [_, own, on_gfx11] = Vec::from_iter(line.split(' '))[..] else { return None };
        Some((on_gfx11, own))
    }));
    let word = |word| match (generation, word) {
        (Generation::Rdna4, "glc") => "th:TH_ATOMIC_RETURN",
        _ => names.get(word).copied().unwrap_or(word),
    };
    source.lines().map(|line| Vec::from_iter(line.split(' ').map(word)).join(" ") + "\n").collect()
}
