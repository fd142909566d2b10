//! Finds the PTX in an image: a fatbin, the wrapper around one, a cubin that kept it, or plain text.
//!
//! Reading an [`Image`] only walks headers and copies the chosen entries, so that a program may
//! load thousands; [`Unit::text`] decompresses. No size stated in an image is trusted.

mod compression;
mod container;
mod cubin;
mod file;
mod memory;
mod unit;

pub use file::{EMPTY_SIZE, LINKED_WRAPPER_SIGNATURE, SIGNATURE, machine_code, size_of_first};
pub use memory::stored_bytes;
pub use unit::{TEXT_LIMIT, Unit};

use container::Choice;

const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";

/// Why an image gives no PTX. Each displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The image is sound, but holds no PTX. The text says what it holds instead.
    #[error(
        "the image has no PTX, only {0}; rebuild it with PTX, \
         as in `nvcc -gencode arch=compute_86,code=compute_86`"
    )]
    NoPtx(String),
    /// The image contradicts itself or is cut short.
    #[error("the image is damaged: {0}")]
    Damaged(String),
    /// The image holds more PTX than [`TEXT_LIMIT`] allows, or says so.
    #[error("the image is too large: {0}")]
    TooLarge(String),
}

fn damaged(why: impl Into<String>) -> Error {
    Error::Damaged(why.into())
}

/// The PTX of an image. It does not borrow from the image.
#[derive(Clone, Debug)]
pub struct Image {
    units: Vec<Unit>,
}

impl Image {
    /// Reads the contents of a file: PTX text, fatbins end to end, or a cubin.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        match bytes.first_chunk() {
            Some(&container::MAGIC) => Self::from_containers(container::split(bytes)?),
            Some(&WRAPPER_MAGIC) => {
                Err(damaged("it is a fatbin wrapper, whose pointers mean nothing in a file"))
            }
            Some(&ELF_MAGIC) => Ok(Self { units: cubin::units(bytes)? }),
            _ => Ok(Self { units: vec![Unit::from_text(bytes)?] }),
        }
    }

    /// Gives the name by which diagnostics call the image, such as the path of its file.
    #[must_use]
    pub fn named(mut self, name: &str) -> Self {
        self.units.iter_mut().for_each(|unit| unit.set_image_name(name));
        self
    }

    /// One unit for each translation unit, and at least one. Only separate compilation makes several.
    pub fn units(&self) -> &[Unit] {
        &self.units
    }

    /// Its one unit, or else itself.
    pub fn into_only_unit(mut self) -> Result<Unit, Self> {
        if self.units.len() == 1 { Ok(self.units.remove(0)) } else { Err(self) }
    }

    /// The bytes of PTX that it claims to hold.
    pub fn size(&self) -> usize {
        self.units.iter().map(Unit::size).sum()
    }

    fn from_containers(containers: Vec<&[u8]>) -> Result<Self, Error> {
        let (mut units, mut others) = (Vec::new(), Vec::new());
        for container in containers {
            match container::choose(container)? {
                Choice::Ptx(unit) => units.push(unit),
                Choice::None(contents) => others.extend(contents),
            }
        }
        if units.is_empty() {
            return Err(Error::NoPtx(container::describe(&others)));
        }
        let image = Self { units };
        unit::check_size(image.size() as u64)?;
        Ok(image)
    }
}
