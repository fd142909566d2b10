//! The host's half of `printf`. As in CUDA, the C library formats each conversion.

use std::ffi::{CString, c_char, c_int};

use ptx_jit::system::format::{ARGUMENT_LIMIT, Argument, Letter, Piece, pieces};

use crate::platform::snprintf;

/// The most that one conversion may print.
const FIELD_LIMIT: c_int = 1 << 24;

pub enum Value {
    Bits(u64),
    String(Vec<u8>),
}

/// Appends `pattern` with the values that `next` gives. A conversion without one stays as it is.
pub fn format(pattern: &[u8], mut next: impl FnMut(Argument) -> Option<Value>, text: &mut Vec<u8>) {
    let mut room = 0..ARGUMENT_LIMIT;
    for piece in pieces(pattern) {
        let values = piece.arguments().map(|argument| room.next().and_then(|_| next(argument)));
        let values: Option<Vec<_>> = values.collect();
        match piece.0 {
            [b'%', .., b'%'] => text.push(b'%'),
            plain => {
                text.extend(values.and_then(|it| convert(piece, &it)).as_deref().unwrap_or(plain))
            }
        }
    }
}

fn convert(piece: Piece<'_>, values: &[Value]) -> Option<Vec<u8>> {
    let (value, stars) = values.split_last()?;
    let (&letter, options) = piece.0.strip_prefix(b"%")?.split_last()?;
    let start = without_stars_and_length(options, stars)?;
    let spell = |length: &str| CString::new(format!("%{start}{length}{}", char::from(letter))).ok();
    let is_wide = piece.arguments().last() == Some(Argument::Wide);
    let halves = "h".repeat(options.iter().filter(|&&it| it == b'h').count().min(2));
    // SAFETY: each pattern is one conversion, without `*` or `$`, of the type that is passed.
    unsafe {
        match (piece.conversion()?, value) {
            (Letter::Integer, &Value::Bits(bits)) if is_wide => print(spell("ll")?, bits),
            (Letter::Integer, &Value::Bits(bits)) => print(spell(&halves)?, bits as c_int),
            (Letter::Character, &Value::Bits(bits)) => print(spell("")?, bits as c_int),
            (Letter::Float, &Value::Bits(bits)) => print(spell("")?, f64::from_bits(bits)),
            (Letter::Pointer, &Value::Bits(bits)) => print(spell("")?, bits),
            (Letter::String, Value::String(bytes)) => {
                let string = CString::new(&bytes[..]).ok()?;
                print(spell("")?, string.as_ptr())
            }
            _ => None,
        }
    }
}

/// The flags, the width and the precision, if `options` are in that order.
fn without_stars_and_length(options: &[u8], stars: &[Value]) -> Option<String> {
    let (options, mut stars) = (str::from_utf8(options).ok()?, stars.iter());
    let options = options.trim_end_matches(['h', 'l', 'z', 'j', 't']);
    let numbers = options.trim_start_matches(['-', '+', ' ', '#', '0']);
    let flags = &options[..options.len() - numbers.len()];
    let mut number = |digits: &str| {
        let number = match digits {
            "" => 0,
            "*" => match stars.next()? {
                &Value::Bits(bits) => bits as c_int,
                Value::String(_) => return None,
            },
            _ => digits.parse().ok()?,
        };
        (-FIELD_LIMIT..FIELD_LIMIT).contains(&number).then_some(number)
    };
    let (width, precision) =
        numbers.split_once('.').map_or((numbers, None), |it| (it.0, Some(it.1)));
    let width = Some(number(width)?).filter(|&it| it != 0).map(|it| it.to_string());
    let precision =
        Some(precision.map_or(Some(-1), number)?).filter(|&it| it >= 0).map(|it| format!(".{it}"));
    Some([Some(flags.to_owned()), width, precision].into_iter().flatten().collect())
}

/// What can be passed to a variadic function.
trait Printable: Copy {
    /// # Safety
    /// As for C's `snprintf`.
    unsafe fn print(self, buffer: &mut [u8], pattern: *const c_char) -> c_int;
}

macro_rules! printable {
    ($($ty:ty),*) => {$(
        impl Printable for $ty {
            unsafe fn print(self, buffer: &mut [u8], pattern: *const c_char) -> c_int {
                // SAFETY: the contract is the same.
                unsafe { snprintf(buffer.as_mut_ptr().cast(), buffer.len(), pattern, self) }
            }
        }
    )*};
}
printable!(c_int, u64, f64, *const c_char);

/// # Safety
/// `pattern` must take just such a `value`.
unsafe fn print(pattern: CString, value: impl Printable) -> Option<Vec<u8>> {
    let mut buffer = vec![0; 64];
    loop {
        // SAFETY: by this function's contract.
        let length = usize::try_from(unsafe { value.print(&mut buffer, pattern.as_ptr()) }).ok()?;
        if length < buffer.len() {
            buffer.truncate(length);
            return Some(buffer);
        }
        buffer.resize(length + 1, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formatted(pattern: &str, numbers: &[i64]) -> String {
        let (mut numbers, mut text) = (numbers.iter(), Vec::new());
        format(pattern.as_bytes(), |_| numbers.next().map(|&it| Value::Bits(it as u64)), &mut text);
        String::from_utf8(text).unwrap()
    }

    /// NVIDIA's driver prints rubbish for these, or crashes.
    #[test]
    fn what_cuda_leaves_undefined_is_as_in_c_or_left_alone() {
        assert_eq!(formatted("%zu %hhd", &[1 << 40, 300]), "1099511627776 44");
        assert_eq!(formatted("[%*.*d] [%.*d]", &[-5, 3, 7, -1, 8]), "[007  ] [8]");
        assert_eq!(formatted("%n %1$d %y %d %5", &[4]), "%n %1$d %y 4 %5");
        assert_eq!(
            formatted("%1.2.3d %99999999999d %d %d", &[1, 2, 3]),
            "%1.2.3d %99999999999d 3 %d"
        );
        assert_eq!(formatted(&"%d".repeat(33), &[1; 33]), "1".repeat(32) + "%d");
    }
}
