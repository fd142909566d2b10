//! The formats of `printf`, as the compiler, the kernels and the driver all read them.

/// A call takes no more arguments than these.
pub const ARGUMENT_LIMIT: usize = 32;
/// `long` is as wide in kernels as on the host.
pub const LONG_IS_WIDE: bool = cfg!(not(windows));

/// What a byte means after a `%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Letter {
    /// A flag, a digit, the point, or `h`.
    Filler,
    /// `*`, which takes an `int`.
    Star,
    /// `l`
    Long,
    /// A length that is 64 bits everywhere.
    Wide,
    /// `d`, `x` and their like.
    Integer,
    /// `c`
    Character,
    /// `f`, `g` and their like.
    Float,
    /// `p`
    Pointer,
    /// `s`
    String,
    /// It ends the conversion, and takes nothing.
    Other,
}

impl Letter {
    /// The meaning of `byte`.
    pub fn of(byte: u8) -> Self {
        match byte {
            b'0'..=b'9' | b'.' | b'-' | b'+' | b' ' | b'#' | b'h' => Self::Filler,
            b'*' => Self::Star,
            b'l' => Self::Long,
            b'z' | b'j' | b't' => Self::Wide,
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => Self::Integer,
            b'c' => Self::Character,
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => Self::Float,
            b'p' => Self::Pointer,
            b's' => Self::String,
            _ => Self::Other,
        }
    }
}

/// What a conversion takes from the call. Each is aligned to its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Four bytes.
    Narrow,
    /// Eight bytes.
    Wide,
    /// The address of a string.
    String,
}

impl Argument {
    /// Its size among the call's arguments.
    pub fn bytes(self) -> u64 {
        if self == Self::Narrow { 4 } else { 8 }
    }
}

/// Plain text, or one conversion from its `%` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a>(pub &'a [u8]);

impl Piece<'_> {
    /// The meaning of each byte after the `%`; none for plain text.
    fn letters(self) -> impl Iterator<Item = Letter> {
        self.0.strip_prefix(b"%").unwrap_or_default().iter().map(|&byte| Letter::of(byte))
    }

    /// What kind of conversion it is, if it is one.
    pub fn conversion(self) -> Option<Letter> {
        self.letters().last()
    }

    /// What it takes: an `int` for each `*`, and then its value.
    pub fn arguments(self) -> impl Iterator<Item = Argument> {
        let longs = self.letters().filter(|&it| it == Letter::Long).count();
        let is_wide =
            longs + usize::from(LONG_IS_WIDE) >= 2 || self.letters().any(|it| it == Letter::Wide);
        self.letters().filter_map(move |letter| match letter {
            Letter::Integer if is_wide => Some(Argument::Wide),
            Letter::Star | Letter::Integer | Letter::Character => Some(Argument::Narrow),
            Letter::Float | Letter::Pointer => Some(Argument::Wide),
            Letter::String => Some(Argument::String),
            Letter::Filler | Letter::Long | Letter::Wide | Letter::Other => None,
        })
    }
}

/// The pieces of a format that has no NUL.
pub fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    use Letter::{Filler, Long, Star, Wide};
    std::iter::from_fn(move || {
        let length = match format.split_first()? {
            (b'%', rest) => {
                let ends = |&byte| !matches!(Letter::of(byte), Filler | Star | Long | Wide);
                rest.iter().position(ends).map(|last| last + 2)
            }
            _ => format.iter().position(|&byte| byte == b'%'),
        };
        let piece;
        (piece, format) = format.split_at(length.unwrap_or(format.len()));
        Some(Piece(piece))
    })
}

/// The text in `bytes`, up to its NUL.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
