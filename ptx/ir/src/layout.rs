//! The size, alignment and initial bytes of declared variables.

use std::ops::Range;

use ptx_parser::ast::{self, Initializer};

use crate::diagnostic::{Fault, Result};
use crate::limits::Gaps;
use crate::types::Type;

/// Larger than any GPU's memory, and small enough that sums of sizes cannot overflow.
const SIZE_LIMIT: u64 = 1 << 40;
const ALIGN_LIMIT: u64 = 1 << 20;
/// How far into a variable an initialiser may reach.
const INITIAL_LIMIT: u64 = 1 << 28;

/// The shape of a variable in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Size in bytes; zero for an array of unstated length.
    pub size: u64,
    /// Alignment in bytes, a power of two.
    pub align: u64,
    /// The size of one array element.
    pub(crate) stride: u64,
}

impl Layout {
    pub(crate) fn of(variable: &ast::Variable<'_>) -> Result<Self> {
        let stride = u64::from(element_type(variable).bytes() * variable.lanes);
        let listed = match &variable.initializer {
            Some(Initializer::List(elements)) => elements.len() as u64,
            _ => 0,
        };
        let size = (variable.dimensions.iter())
            .try_fold(stride, |size, length| size.checked_mul(length.unwrap_or(listed)));
        let align = variable.align.unwrap_or(stride);
        match size {
            Some(size) if size <= SIZE_LIMIT && align <= ALIGN_LIMIT => {
                Ok(Self { size, align, stride })
            }
            _ => {
                let message = format!(
                    "a variable may have at most {SIZE_LIMIT} bytes, aligned to at most {ALIGN_LIMIT}"
                );
                Err(Fault::unsupported(message).at(variable.span))
            }
        }
    }
}

/// Texture, sampler and surface references are 64-bit handles.
fn element_type(variable: &ast::Variable<'_>) -> Type {
    Type::from_name(variable.ty).unwrap_or(Type::B64)
}

/// An address in an initialiser, before its name is looked up.
pub(crate) struct NamedPointer<'a> {
    pub offset: u64,
    pub name: &'a str,
    pub addend: i64,
    /// Which of the address's bytes are stored. Packed structures list them one by one.
    pub bytes: Range<usize>,
}

/// What an initialiser puts in its variable.
#[derive(Default)]
pub(crate) struct Contents<'a> {
    pub bytes: Vec<u8>,
    pub pointers: Vec<NamedPointer<'a>>,
}

impl<'a> Contents<'a> {
    pub fn of(variable: &ast::Variable<'a>, layout: Layout, gaps: &mut Gaps) -> Result<Self> {
        let mut contents = Self::default();
        if let Some(initializer) = &variable.initializer {
            let mut dimensions = variable.dimensions.clone();
            dimensions.extend((variable.lanes > 1).then_some(Some(variable.lanes.into())));
            let place = Place { offset: 0, size: layout.size, ty: element_type(variable) };
            let filled = contents.fill(initializer, place, &dimensions, gaps);
            filled.map_err(|fault| fault.at(variable.span))?;
        }
        Ok(contents)
    }

    fn fill(
        &mut self,
        initializer: &Initializer<'a>,
        place: Place,
        dimensions: &[Option<u64>],
        gaps: &mut Gaps,
    ) -> Result<()> {
        let misfit = || Fault::malformed("the initialiser does not fit the variable");
        match (initializer, dimensions) {
            (Initializer::List(elements), [length, inner @ ..]) => {
                let length = length.unwrap_or(elements.len() as u64);
                if elements.len() as u64 > length {
                    return Err(misfit());
                }
                let size = place.size / length.max(1);
                (0..).zip(elements).try_for_each(|(index, element)| {
                    let offset = place.offset + index * size;
                    self.fill(&element, Place { offset, size, ..place }, inner, gaps)
                })
            }
            _ if !dimensions.is_empty() || place.size != place.ty.bytes().into() => Err(misfit()),
            (&Initializer::Constant(constant), _) => {
                self.write(place, place.ty.encode(constant).ok_or_else(misfit)?, gaps)
            }
            (&Initializer::Address { name, offset, byte }, _) => {
                if byte.is_none() && !matches!(place.size, 4 | 8) {
                    return Err(misfit());
                }
                self.point(place, name, offset, byte);
                self.write(place, 0, gaps)
            }
            (Initializer::List(_) | Initializer::Field(..), _) => Err(misfit()),
        }
    }

    fn write(&mut self, place: Place, bits: u64, gaps: &mut Gaps) -> Result<()> {
        if place.offset > INITIAL_LIMIT {
            return Err(Fault::unsupported("the initialiser is larger than 256 MiB"));
        }
        gaps.add(place.offset.saturating_sub(self.bytes.len() as u64))?;
        self.bytes.resize(place.offset as usize, 0);
        self.bytes.extend(&u128::from(bits).to_le_bytes()[..place.size as usize]);
        Ok(())
    }

    fn point(&mut self, place: Place, name: &'a str, addend: i64, byte: Option<u8>) {
        let Place { offset, size, .. } = place;
        let bytes = byte.map_or(0..size as usize, |index| index.into()..usize::from(index) + 1);
        if let Some(last) = self.pointers.last_mut()
            && (last.name, last.addend, last.bytes.end) == (name, addend, bytes.start)
            && last.offset + last.bytes.len() as u64 == offset
        {
            last.bytes.end = bytes.end;
            return;
        }
        self.pointers.push(NamedPointer { offset, name, addend, bytes });
    }
}

/// The part of a variable that an initialiser is for.
#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    size: u64,
    ty: Type,
}
