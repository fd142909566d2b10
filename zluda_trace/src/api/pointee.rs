//! What to record of the memory that a parameter points to.
//!
//! C's types do not say whether a pointer is to one value or many, on the host or the device. The
//! headers' names do, by conventions that this file follows.

use super::Type;
use super::types::Shapes;

/// How many values there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// One.
    One,
    /// Characters up to a NUL.
    Terminated,
    /// As many as the parameter `given` says, or as the function stored through `returned`, if fewer.
    Many {
        /// The index of a parameter.
        given: usize,
        /// The index of a parameter.
        returned: Option<usize>,
    },
}

/// The memory behind a pointer.
#[derive(Clone, Debug)]
pub struct Pointee {
    /// The type of one value.
    pub ty: Type,
    /// Its size in bytes.
    pub size: usize,
    /// How many values there are.
    pub count: Count,
    /// Whether it is recorded after a call that succeeds, and not before the call.
    pub is_output: bool,
    /// Whether a setting may have put it in device memory.
    pub may_be_on_device: bool,
}

type Declared<'a> = [(&'a str, &'a str)];

impl Pointee {
    pub(super) fn of(
        function: &str,
        declared: &Declared,
        index: usize,
        shapes: Shapes,
    ) -> Option<Self> {
        let (name, text) = declared[index];
        let (is_output, target) = match text.strip_prefix("*mut ") {
            Some(target) => (true, target),
            None => (false, text.strip_prefix("*const ")?),
        };
        let mut ty = Type::parse(target, shapes);
        let is_scale = matches!(name, "alpha" | "beta");
        let count = match ty {
            Type::Char => Count::Terminated,
            // The value of a cuBLASLt attribute.
            Type::Opaque if name == "buf" => {
                ty = Type::Bytes(1);
                Count::Many { given: position(declared, &["sizeInBytes"])?, returned: None }
            }
            Type::Opaque => return None,
            _ if !is_scale && is_bulk(function, name, target) => return None,
            _ => array_length(name, declared).unwrap_or(Count::One),
        };
        Some(Self { size: ty.size(), ty, count, is_output, may_be_on_device: is_scale })
    }
}

/// Operands, which are large or on the device, and lists whose length no parameter gives.
fn is_bulk(function: &str, name: &str, target: &str) -> bool {
    if function.starts_with("cublas") && !function.starts_with("cublasLt") {
        !function.contains("Get") && !function.contains("Create")
    } else if function.starts_with("cudnn") {
        name.starts_with("dev")
            || name.ends_with("abels")
            || name.ends_with("Lengths")
            || name.ends_with("WinIdx")
    } else {
        target == "*mut c_void"
            && (matches!(name, "kernelParams" | "extra") || name.ends_with("Values"))
    }
}

fn position(declared: &Declared, names: &[&str]) -> Option<usize> {
    declared.iter().position(|(name, ty)| names.contains(name) && !ty.starts_with('*'))
}

fn array_length(name: &str, declared: &Declared) -> Option<Count> {
    let given = if name.ends_with('A') {
        position(declared, &["nbDims", "nbDimsRequested", "arrayLength", "arrayLengthRequested"])?
    } else if matches!(name, "perfResults" | "heuristicResultsArray" | "algoIdsArray") {
        position(declared, &["requestedAlgoCount"])?
    } else {
        let counts_it = |(other, ty): &(&str, &str)| {
            !ty.starts_with('*')
                && other.strip_prefix("num").is_some_and(|what| what.eq_ignore_ascii_case(name))
        };
        let is_list = name.ends_with("Array") || name.ends_with("List");
        (declared.iter().position(counts_it)).or(position(
            declared,
            &["count", "numDevices", "numExtSems"],
        )
        .filter(|_| is_list))?
    };
    let returned = declared.iter().position(|&(name, ty)| {
        ty == "*mut c_int"
            && matches!(name, "nbDims" | "arrayLength" | "returnedAlgoCount" | "returnAlgoCount")
    });
    Some(Count::Many { given, returned })
}
