//! Literals, and the arithmetic of constant expressions: 64 bits wide, by PTX's typing rules.

use std::cmp::Ordering;

use crate::ast::Constant::{self, Double, Signed, Single, Unsigned};
use crate::lexer::Token;

const NEEDS_INTEGERS: &str = "this operator needs integers";

impl Constant {
    /// The bits of an integer; `None` for a floating-point value.
    pub fn integer(self) -> Option<u64> {
        match self {
            Signed(value) => Some(value as u64),
            Unsigned(value) => Some(value),
            Single(_) | Double(_) => None,
        }
    }

    /// The value, as near as an `f64` holds it.
    pub fn to_f64(self) -> f64 {
        match self {
            Signed(value) => value as f64,
            Unsigned(value) => value as f64,
            Single(bits) => f32::from_bits(bits).into(),
            Double(value) => value,
        }
    }
}

/// The value of a numeric literal.
#[inline]
pub(crate) fn literal(text: &str) -> Option<Constant> {
    // Most are short and decimal.
    if let digits @ ([b'0'] | [b'1'..=b'9', ..]) = text.as_bytes()
        && digits.len() <= 18
        && digits.iter().all(u8::is_ascii_digit)
    {
        return Some(Signed(
            digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')),
        ));
    }
    other_literal(text)
}

fn other_literal(text: &str) -> Option<Constant> {
    let digits = text.strip_suffix('U').unwrap_or(text);
    let integer = |digits, radix| {
        let value = u64::from_str_radix(digits, radix).ok()?;
        let signed = i64::try_from(value).ok().filter(|_| !text.ends_with('U'));
        Some(signed.map_or(Unsigned(value), Signed))
    };
    match text.as_bytes() {
        [b'0', b'f' | b'F', hex @ ..] if hex.len() == 8 => {
            u32::from_str_radix(&text[2..], 16).ok().map(Single)
        }
        [b'0', b'd' | b'D', hex @ ..] if hex.len() == 16 => {
            u64::from_str_radix(&text[2..], 16).ok().map(|bits| Double(f64::from_bits(bits)))
        }
        [b'0', b'x' | b'X', ..] => integer(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&digits[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Double),
        [b'0', ..] => integer(digits, 8),
        _ => integer(digits, 10),
    }
}

pub(crate) fn unary(operator: Token, value: Constant) -> Result<Constant, &'static str> {
    let bits = || value.integer().ok_or(NEEDS_INTEGERS);
    Ok(match (operator, value) {
        (Token::Minus, Signed(value)) => Signed(value.wrapping_neg()),
        (Token::Minus, Unsigned(value)) => Unsigned(value.wrapping_neg()),
        (Token::Minus, Single(bits)) => Single(bits ^ 1 << 31),
        (Token::Minus, Double(value)) => Double(-value),
        (Token::Bang, _) => Signed((bits()? == 0).into()),
        (Token::Tilde, _) => Unsigned(!bits()?),
        _ => value,
    })
}

/// How tightly a binary operator binds; `None` if the token is not one.
pub(crate) fn precedence(token: Token) -> Option<u8> {
    Some(match token {
        Token::Or => 1,
        Token::And => 2,
        Token::Pipe => 3,
        Token::Caret => 4,
        Token::Ampersand => 5,
        Token::Equal | Token::NotEqual => 6,
        Token::Less | Token::LessEqual | Token::Greater | Token::GreaterEqual => 7,
        Token::ShiftLeft | Token::ShiftRight => 8,
        Token::Plus | Token::Minus => 9,
        Token::Star | Token::Slash | Token::Percent => 10,
        _ => return None,
    })
}

pub(crate) fn binary(
    operator: Token,
    left: Constant,
    right: Constant,
) -> Result<Constant, &'static str> {
    let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
        let (a, b) = (left.to_f64(), right.to_f64());
        return match operator {
            Token::Plus => Ok(Double(a + b)),
            Token::Minus => Ok(Double(a - b)),
            Token::Star => Ok(Double(a * b)),
            Token::Slash => Ok(Double(a / b)),
            _ => comparison(operator, a.partial_cmp(&b)),
        };
    };
    let signed = matches!((left, right), (Signed(_), Signed(_)));
    let common = |bits: u64| if signed { Signed(bits as i64) } else { Unsigned(bits) };
    let shift = u32::try_from(b).unwrap_or(u32::MAX);
    Ok(match (operator, left) {
        (Token::Slash | Token::Percent, _) if b == 0 => return Err("division by zero"),
        (Token::Plus, _) => common(a.wrapping_add(b)),
        (Token::Minus, _) => common(a.wrapping_sub(b)),
        (Token::Star, _) => common(a.wrapping_mul(b)),
        (Token::Slash, _) if signed => Signed((a as i64).wrapping_div(b as i64)),
        (Token::Slash, _) => Unsigned(a / b),
        (Token::Percent, _) => Signed((a % b) as i64),
        (Token::ShiftLeft, Signed(a)) => Signed(a.unbounded_shl(shift)),
        (Token::ShiftLeft, _) => Unsigned(a.unbounded_shl(shift)),
        (Token::ShiftRight, Signed(a)) => Signed(a.unbounded_shr(shift)),
        (Token::ShiftRight, _) => Unsigned(a.unbounded_shr(shift)),
        (Token::Ampersand, _) => Unsigned(a & b),
        (Token::Caret, _) => Unsigned(a ^ b),
        (Token::Pipe, _) => Unsigned(a | b),
        (Token::And, _) => Signed((a != 0 && b != 0).into()),
        (Token::Or, _) => Signed((a != 0 || b != 0).into()),
        _ if signed => comparison(operator, Some((a as i64).cmp(&(b as i64))))?,
        _ => comparison(operator, Some(a.cmp(&b)))?,
    })
}

fn comparison(operator: Token, order: Option<Ordering>) -> Result<Constant, &'static str> {
    let holds = match operator {
        Token::Equal => order.is_some_and(Ordering::is_eq),
        Token::NotEqual => !order.is_some_and(Ordering::is_eq),
        Token::Less => order.is_some_and(Ordering::is_lt),
        Token::LessEqual => order.is_some_and(Ordering::is_le),
        Token::Greater => order.is_some_and(Ordering::is_gt),
        Token::GreaterEqual => order.is_some_and(Ordering::is_ge),
        _ => return Err(NEEDS_INTEGERS),
    };
    Ok(Signed(holds.into()))
}
