//! Finds the kernels of a large module without parsing their bodies, so that one can be compiled alone.
//!
//! It only matches braces. Whatever it does not recognise stays in the part that all kernels share.

use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem::{self, Finder};
use memchr::{memchr, memchr3, memrchr};

/// The shared part is parsed again for each kernel, so it may be at most this part of the module.
const MOST_SHARED: usize = 16;

/// A module gets the driver's variables by what its bodies do. With this at its end, it gets the
/// same whichever bodies it has.
pub const ALL_NEEDS: &str =
    "\n.func zluda$needs() { .reg .b32 %r; mov.u32 %r, %smid; mov.u32 %r, %envreg1; trap; }\n";

#[derive(Debug)]
pub struct Outline {
    /// The module without the kernels below, or debug sections.
    pub shared: String,
    /// Where each kernel lies in the text.
    pub kernels: HashMap<String, Range<usize>>,
}

impl Outline {
    /// Also gives the text with empty kernels, which has the module's interface. `None` if the
    /// kernels depend on each other, or if little would be saved.
    pub fn of(text: &str) -> Option<(Self, String)> {
        let (mut shared, mut hollow, mut kernels) = (String::new(), String::new(), HashMap::new());
        let (mut blocks, mut copied, ties) = (Blocks::new(text.as_bytes()), 0, Ties::new());
        while let Some(Block { lead, body }) = blocks.next()? {
            let kernel = kernel_in(text, lead.clone());
            let Some(start) = kernel.map(|it| it.0).or_else(|| section_in(text, lead)) else {
                continue;
            };
            shared += &text[copied..start];
            hollow += &text[copied..start];
            copied = body.end;
            if let Some((_, name)) = kernel {
                (!ties.are_in(&text.as_bytes()[body.clone()])).then_some(())?;
                hollow.extend([&text[start..body.start], "{}"]);
                kernels.insert(name.to_owned(), start..body.end);
            }
        }
        shared.extend([&text[copied..], ALL_NEEDS]);
        hollow.extend([&text[copied..], ALL_NEEDS]);
        let is_worth_it =
            shared.len() <= text.len() / MOST_SHARED && !ties.calls_by_pointer(shared.as_bytes());
        is_worth_it.then_some((Outline { shared, kernels }, hollow))
    }
}

/// What makes one body matter to the rest of its module.
struct Ties {
    call: Finder<'static>,
    spaces: [Finder<'static>; 2],
}

impl Ties {
    fn new() -> Self {
        Ties { call: Finder::new(".call"), spaces: [".global", ".const"].map(Finder::new) }
    }

    /// `.callprototype` or `.calltargets`: any kernel may have taken the address.
    fn calls_by_pointer(&self, text: &[u8]) -> bool {
        self.call.find(text).is_some()
    }

    /// Such a call, or a variable that outlives the kernel. An instruction's space follows a letter.
    fn are_in(&self, body: &[u8]) -> bool {
        let declares = |at: usize| !body[at - 1].is_ascii_alphanumeric();
        self.calls_by_pointer(body) || self.spaces.iter().any(|it| it.find_iter(body).any(declares))
    }
}

/// Where the line begins that has the last `directive` before a block, if only `words` precede it.
fn line_of(
    text: &str,
    lead: Range<usize>,
    directive: &str,
    words: &[&str],
) -> Option<(usize, usize)> {
    let bytes = &text.as_bytes()[lead.clone()];
    let at = memmem::rfind(bytes, directive.as_bytes())?;
    let line = lead.start + memrchr(b'\n', &bytes[..at])? + 1;
    let is_its_block = memchr(b';', &bytes[at..]).is_none();
    (is_its_block && words.contains(&text[line..lead.start + at].trim()))
        .then_some((line, lead.start + at + directive.len()))
}

fn kernel_in(text: &str, lead: Range<usize>) -> Option<(usize, &str)> {
    let (line, name) = line_of(text, lead.clone(), ".entry", &["", ".visible", ".weak"])?;
    let is_part = |it: char| it.is_ascii_alphanumeric() || "_$%".contains(it);
    Some((
        line,
        text[name..lead.end]
            .trim_start()
            .split(|it| !is_part(it))
            .next()
            .filter(|it| !it.is_empty())?,
    ))
}

fn section_in(text: &str, lead: Range<usize>) -> Option<usize> {
    line_of(text, lead, ".section", &[""]).map(|it| it.0)
}

/// Outermost braces.
struct Block {
    /// What precedes them, back to the last block, string or comment of several lines.
    lead: Range<usize>,
    body: Range<usize>,
}

struct Blocks<'a> {
    text: &'a [u8],
    at: usize,
    /// There is no quotation mark from `at` up to here.
    unquoted: usize,
}

impl<'a> Blocks<'a> {
    fn new(text: &'a [u8]) -> Self {
        Blocks { text, at: 0, unquoted: 0 }
    }

    /// The next brace, slash or quotation mark.
    fn mark(&mut self) -> Option<usize> {
        /// Each stretch is searched for quotation marks just before its turn, while it is in the cache.
        const STRETCH: usize = 1 << 16;
        while self.at < self.text.len() {
            if self.unquoted <= self.at {
                let stretch = &self.text[self.at..self.text.len().min(self.at + STRETCH)];
                self.unquoted = self.at + memchr(b'"', stretch).unwrap_or(stretch.len());
                if self.unquoted == self.at {
                    return Some(self.at);
                }
            }
            match memchr3(b'{', b'}', b'/', &self.text[self.at..self.unquoted]) {
                Some(found) => return Some(self.at + found),
                None => self.at = self.unquoted,
            }
        }
        None
    }

    /// `None` if the text is not well formed, and `Some(None)` at its end.
    fn next(&mut self) -> Option<Option<Block>> {
        let (mut lead, mut depth) = (self.at..self.at, 0usize);
        while let Some(at) = self.mark() {
            let rest = &self.text[at + 1..];
            self.at = at + 1;
            match (self.text[at], rest.first()) {
                (b'{', _) => {
                    lead.end = if depth == 0 { at } else { lead.end };
                    depth += 1;
                }
                (b'}', _) if depth == 1 => {
                    return Some(Some(Block { body: lead.end..self.at, lead }));
                }
                (b'}', _) => depth = depth.checked_sub(1)?,
                (b'/', Some(b'/')) => self.at += memchr(b'\n', rest).unwrap_or(rest.len()),
                (b'/', Some(b'*')) | (b'"', _) => {
                    let (skipped, end) = if self.text[at] == b'"' { (0, "\"") } else { (1, "*/") };
                    self.at +=
                        skipped + memmem::find(&rest[skipped..], end.as_bytes())? + end.len();
                    lead.start = if depth == 0 { self.at } else { lead.start };
                }
                _ => {}
            }
        }
        (depth == 0).then_some(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(middle: &str) -> String {
        let padding = "ld.global.u32 %r1, [%rd1];\n".repeat(400);
        format!(".version 8.0\n.target sm_80\n{middle}\n.visible .entry big()\n{{ {padding} }}\n")
    }

    #[test]
    fn braces_in_comments_and_strings_do_not_count() {
        let kernel =
            ".entry k$1(.param .u32 a)\n.maxntid 32\n{ // }\n/* } */ .pragma \"}\"; { ret; } }";
        let shared =
            ".global .u32 t[1] = {1};\n/*\n.entry no() */\n.func f() { ret; }\n.file 1 \"a/*{\"\n";
        let text = module(&format!("{shared}{kernel}\n.section .debug_str\n{{ .b8 0 }}"));
        let (outline, hollow) = Outline::of(&text).unwrap();
        assert_eq!((&text[outline.kernels["k$1"].clone()], outline.kernels.len()), (kernel, 2));
        assert_eq!(
            outline.shared,
            format!(".version 8.0\n.target sm_80\n{shared}\n\n\n{ALL_NEEDS}")
        );
        assert!(hollow.contains(".maxntid 32\n{}\n\n.visible .entry big()\n{}\n"), "{hollow}");
    }

    #[test]
    fn a_module_whose_kernels_are_tied_or_broken_has_none() {
        for middle in [
            ".entry k() {\n.global .u32 count; }",
            ".entry k() {.const .u32 c = 1; }",
            ".entry k() { p: .callprototype ()_ (); }",
            ".func f() { t: .calltargets f; }",
            ".entry k() { ",
            "}",
            "/*",
        ] {
            assert!(Outline::of(&module(middle)).is_none(), "{middle}");
        }
    }
}
