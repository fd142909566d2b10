//! Vector comparisons: `v_cmp_*` and `v_cmpx_*`, which differ only in their destination.

use super::Operation;
use super::Type::{F16, Flag, U16};
use super::float::Float;
use super::operation::{Denormals, Parameter, lanewise};

/// A relation's position here has a bit for each outcome in which it holds: less, equal, greater
/// and unordered.
const RELATIONS: [&str; 16] = [
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "t",
];

macro_rules! compare {
    ($number:ty) => {
        lanewise!(|a: $number, b: $number, relation: Parameter| -> bool {
            let (less, equal, greater) = (a < b, a == b, a > b);
            let otherwise = if greater { 4 } else { 8 };
            let outcome = if less {
                1
            } else if equal {
                2
            } else {
                otherwise
            };
            relation.0 & outcome != 0
        })
    };
}

pub fn operation(mnemonic: &str) -> Option<Operation> {
    let rest = mnemonic.strip_prefix("v_cmp_").or(mnemonic.strip_prefix("v_cmpx_"))?;
    let (relation, format) = rest.split_once('_')?;
    if relation == "class" {
        return Some(class(format)?.denormals(Denormals::KeepSources));
    }
    let relation = if relation == "ne" { "lg" } else { relation };
    let outcomes = RELATIONS.iter().position(|name| *name == relation)?;
    let operation = match format {
        "f32" | "f16" => compare!(f32),
        "i32" | "i16" => compare!(i32),
        "u32" | "u16" => compare!(u32),
        "f64" => compare!(f64),
        "i64" => compare!(i64),
        "u64" => compare!(u64),
        _ => return None,
    }
    .parameter(outcomes as u32);
    Some(if format.ends_with("16") { operation.halved() } else { operation })
}

/// Whether `$value` is in one of the `$classes`.
macro_rules! in_classes {
    ($value:ident, $classes:ident, $smallest_normal:expr) => {{
        let magnitude = $value.abs();
        let rank = u32::from(magnitude > 0.0)
            + u32::from(magnitude >= $smallest_normal)
            + u32::from(magnitude.is_infinite());
        let number = if $value.is_sign_negative() { 5 - rank } else { 6 + rank };
        let class = if $value.is_nan() { u32::from(!$value.is_signalling()) } else { number };
        $classes >> class & 1 != 0
    }};
}

fn class(format: &str) -> Option<Operation> {
    let single = lanewise!(|a: f32, classes: u32, smallest_normal: Parameter| -> bool {
        in_classes!(a, classes, f32::from_bits(smallest_normal.0))
    });
    Some(match format {
        "f16" => {
            single.parameter(super::modifier::SMALLEST_HALF.to_bits()).typed(&[F16, U16], Flag)
        }
        "f32" => single.parameter(f32::MIN_POSITIVE.to_bits()),
        "f64" => {
            lanewise!(|a: f64, classes: u32| -> bool { in_classes!(a, classes, f64::MIN_POSITIVE) })
        }
        _ => return None,
    })
}
