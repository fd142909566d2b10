//! The words of PTX text that has been parsed already, for a linker that edits it in place.

use std::ops::Range;

/// Each name, number, directive and sign in `text[range]`, with its offset in `text`. Comments and
/// strings are left out.
pub(super) fn words(text: &str, range: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut at) = (&text.as_bytes()[..range.end], range.start);
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (at, bytes.get(at..)?);
            let until = |ends: &dyn Fn(u8) -> bool| {
                rest[1..].iter().position(|&byte| ends(byte)).map_or(rest.len(), |index| index + 1)
            };
            let (length, counts) = match rest {
                [] => return None,
                [b'/', b'/', ..] | [b'#', ..] | [b'@', b'@', ..] => {
                    (until(&|it| it == b'\n'), false)
                }
                [b'/', b'*', ..] => {
                    (text[start + 2..].find("*/").map_or(rest.len(), |it| it + 4), false)
                }
                [b'"', ..] => (string_length(&rest[..until(&|it| it == b'\n')]), false),
                [b'.' | b'%', ..] => (until(&|it| !is_in_name(it)), true),
                &[first, ..] if is_in_name(first) => (until(&|it| !is_in_name(it)), true),
                [first, ..] => (1, first.is_ascii_graphic()),
            };
            at += length;
            if counts {
                return Some((start, &text[start..at]));
            }
        }
    })
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

/// As in the lexer, a quote counts as escaped only where another follows on the line.
fn string_length(line: &[u8]) -> usize {
    let (mut length, mut escaped) = (1, false);
    for (index, &byte) in line.iter().enumerate().skip(1) {
        if byte == b'"' {
            length = index + 1;
            if !escaped {
                break;
            }
        }
        escaped = byte == b'\\' && !escaped;
    }
    length
}

/// Where the declaration that begins at `start` ends: at the end of its body, or else at its `;`.
pub(super) fn end_of_item(text: &str, start: usize, has_body: bool) -> usize {
    let mut depth = 0_usize;
    let last = words(text, start..text.len()).find(|&(_, word)| {
        depth = (depth + usize::from(word == "{")).saturating_sub(usize::from(word == "}"));
        depth == 0 && word == if has_body { "}" } else { ";" }
    });
    last.map_or(text.len(), |(offset, _)| offset + 1)
}
