//! What to capture, and how much: the two variables, and their syntax.

use regex_lite::{Regex, RegexBuilder};

/// The variable that holds the [`Pattern`]. Without it nothing is captured.
pub const PATTERN_VARIABLE: &str = "ZLUDA_CAPTURE";
/// The variable that holds the size limit.
pub const LIMIT_VARIABLE: &str = "ZLUDA_CAPTURE_LIMIT";
/// The size limit where none is given, in bytes.
pub const DEFAULT_LIMIT: u64 = 1 << 30;

/// A regular expression that may match anywhere in a name, in any case.
///
/// People write `*` as in the shell too, so it repeats only a `.`, a group or a class.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    /// The error is for the user.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("the pattern is empty; '*' captures everything".into());
        }
        let mut expression = String::new();
        for character in text.chars() {
            let after_class = expression.rsplit_once('\\').is_some_and(|(_, it)| it.len() == 1);
            if character == '*' && !after_class && !expression.ends_with(['.', ')', ']', '\\']) {
                expression.push('.');
            }
            // No name has a comma.
            let in_braces = expression.rfind('{') > expression.rfind('}');
            expression.push(if character == ',' && !in_braces { '|' } else { character });
        }
        let built = RegexBuilder::new(&expression).case_insensitive(true).build();
        built.map(Self).map_err(|error| format!("it is not a regular expression: {error}"))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Reads a size such as `500M` or `2GiB`. Units are powers of 1024.
pub fn parse_limit(text: &str) -> Result<u64, String> {
    const LEAST: u64 = 16 << 10;
    match parse_size::Config::new().with_binary().parse_size(text.trim()) {
        Ok(size) if size >= LEAST => Ok(size),
        Ok(_) => Err("the least is 16K; a number with no unit counts bytes".into()),
        Err(_) => Err("expected a size such as 500M or 2G".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_may_be_written_as_for_grep_or_for_the_shell() {
        let matches = |pattern| Pattern::parse(pattern).unwrap().matches("_Z9scale_rowPfi");
        for pattern in ["*", ".*", "scale", "SCALE", "*scale*", "s*row", "add|row", "add,row"] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in [r"^_Z\d*scale", "[a-z]*_row", "^_Z.{1,2}scale"] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["add", "^scale", "row*scale", "scalex*"] {
            assert!(!matches(pattern), "{pattern}");
        }
        assert!(Pattern::parse("").is_err() && Pattern::parse("(").is_err());
    }

    #[test]
    fn sizes_are_binary() {
        assert_eq!(parse_limit("500M"), Ok(500 << 20));
        assert_eq!(parse_limit("1.5 GiB"), Ok(3 << 29));
        assert_eq!(parse_limit("65536"), Ok(65536));
        assert!(["100", "lots", "-1G", ""].iter().all(|text| parse_limit(text).is_err()));
    }
}
