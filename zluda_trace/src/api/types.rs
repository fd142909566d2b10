//! C types, as far as printing a value needs them.

use cuda_abi::Shape;

pub(super) type Shapes = &'static [(&'static str, Shape)];

/// A C type. Numbers are sizes in bytes.
#[derive(Clone, Debug)]
pub enum Type {
    /// A signed integer.
    Signed(usize),
    /// An unsigned integer.
    Unsigned(usize),
    /// A float.
    Float(usize),
    /// A `char`. An array of them is text, or else bytes.
    Char,
    /// A pointer or a handle, of the host or the device.
    Address(usize),
    /// A pointer to text, which is recorded in its place where a function gives one.
    Text,
    /// An enum, and its values with their names.
    Enum(usize, &'static [(i64, &'static str)]),
    /// An array and its length.
    Array(Box<Type>, usize),
    /// A struct, and the name, offset and type of each field.
    Struct(usize, Vec<(&'static str, usize, Type)>),
    /// A union, or other bytes whose meaning the type does not tell.
    Bytes(usize),
    /// `void`, or a struct that the headers do not define.
    Opaque,
}

impl Type {
    /// The type that the generated bindings write as `text`.
    pub(super) fn parse(text: &str, shapes: Shapes) -> Self {
        match text {
            "*const c_char" => Self::Text,
            _ if text.starts_with('*') || text.starts_with("Option") => Self::Address(8),
            "CUdeviceptr_v2" => Self::Address(8),
            "CUdeviceptr_v1" => Self::Address(4),
            "c_char" => Self::Char,
            "i8" | "c_schar" => Self::Signed(1),
            "i16" | "c_short" => Self::Signed(2),
            "i32" | "c_int" => Self::Signed(4),
            "i64" | "c_long" | "c_longlong" | "isize" => Self::Signed(8),
            "u8" | "c_uchar" | "bool" => Self::Unsigned(1),
            "u16" | "c_ushort" => Self::Unsigned(2),
            "u32" | "c_uint" => Self::Unsigned(4),
            "u64" | "c_ulong" | "c_ulonglong" | "usize" => Self::Unsigned(8),
            "__half" => Self::Float(2),
            "f32" => Self::Float(4),
            "f64" => Self::Float(8),
            _ => Self::array(text, shapes).or(Self::named(text, shapes)).unwrap_or(Self::Opaque),
        }
    }

    fn array(text: &str, shapes: Shapes) -> Option<Self> {
        let (element, length) =
            text.strip_prefix('[')?.strip_suffix("usize]")?.rsplit_once("; ")?;
        Some(Self::Array(Box::new(Self::parse(element, shapes)), length.parse().ok()?))
    }

    fn named(text: &str, shapes: Shapes) -> Option<Self> {
        Some(match shapes.iter().find(|(name, _)| *name == text)?.1 {
            Shape::Alias(target) => Self::parse(target, shapes),
            Shape::Enum(size, names) => Self::Enum(size, names),
            Shape::Union(size) => Self::Bytes(size),
            // Storage that the caller provides and the library alone understands.
            Shape::Struct(..) if text.ends_with("Opaque_t") => Self::Opaque,
            Shape::Struct(size, fields) => {
                let field = |&(name, offset, ty): &(&'static str, _, _)| {
                    (name.trim_end_matches('_'), offset, Self::parse(ty, shapes))
                };
                Self::Struct(size, fields.iter().map(field).collect())
            }
        })
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        match *self {
            Self::Signed(size)
            | Self::Unsigned(size)
            | Self::Float(size)
            | Self::Address(size)
            | Self::Enum(size, _)
            | Self::Struct(size, _)
            | Self::Bytes(size) => size,
            Self::Char => 1,
            Self::Text => 8,
            Self::Array(ref element, length) => element.size() * length,
            Self::Opaque => 0,
        }
    }

    /// Whether it is a float or made of floats, and so travels in vector registers.
    pub fn is_floating(&self) -> bool {
        match self {
            Self::Float(size) => *size > 2,
            Self::Struct(_, fields) => fields.iter().all(|(.., ty)| ty.is_floating()),
            _ => false,
        }
    }
}
