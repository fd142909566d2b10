//! Keeps a program's strings from acting on a terminal or breaking a line.

use std::borrow::Cow;
use std::io::Write;
use std::rc::Rc;

/// Control characters, line separators, and the marks that hide or reorder text.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
}

/// `text` with every active character written as `\uXXXX`. JSON on one line stays the same JSON.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let show = |c: char| if is_active(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(show).collect::<String>().into()
}

/// Appends `bytes` as a JSON string, which is also safe to print. What is not UTF-8 becomes U+FFFD.
pub(crate) fn quote(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    if bytes.iter().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')) {
        out.extend(bytes);
    } else {
        for c in String::from_utf8_lossy(bytes).chars() {
            let _ = match c {
                '"' | '\\' => write!(out, "\\{c}"),
                c if is_active(c) => write!(out, "\\u{:04x}", c as u32),
                c => write!(out, "{c}"),
            };
        }
    }
    out.push(b'"');
}

/// [`quote`] once, for a string that goes into many lines.
pub(crate) fn quoted(bytes: &[u8]) -> Rc<[u8]> {
    let mut out = Vec::new();
    quote(&mut out, bytes);
    out.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b[2J\n\"\\\u{9b}\u{202e}é";

    #[test]
    fn quoted_text_is_inert_and_reads_back() {
        let mut out = Vec::new();
        quote(&mut out, HOSTILE.as_bytes());
        assert_eq!(out, r#""a\u001b[2J\u000a\"\\\u009b\u202eé""#.as_bytes());
        assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), HOSTILE);
    }

    #[test]
    fn printable_json_means_the_same() {
        let json = printable(&serde_json::to_string(HOSTILE).unwrap()).into_owned();
        assert!(!json.contains(['\u{9b}', '\u{202e}']));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), HOSTILE);
    }
}
