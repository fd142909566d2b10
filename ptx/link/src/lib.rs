//! Links one relocatable AMDGPU object into a code object that HIP can load.
//!
//! This does the little that `ld.lld -shared` does for one object, in a millisecond and with
//! nothing to ship. The object reaches its module's variables as undefined symbols, through the
//! GOT. Every other reference is resolved here, or left to the loader as `R_AMDGPU_RELATIVE64`.

#![forbid(unsafe_code)]

mod input;
mod layout;
mod output;
mod relocate;

use ptx_ir::Variable;

/// Where a module's variables live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variables {
    /// In memory that the driver allocates, whose addresses it writes into [`Linked::slots`].
    Outside,
    /// In the code object, with their initial values, under their own names.
    Inside,
}

/// A code object.
#[derive(Debug)]
pub struct Linked {
    /// The ELF file.
    pub elf: Vec<u8>,
    /// What must be filled in before it is loaded. Empty for [`Variables::Inside`].
    pub slots: Vec<Slot>,
}

/// Eight bytes of the file that take the address of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Where they are in the file.
    pub offset: usize,
    /// An index into the module's variables.
    pub variable: usize,
    /// Bytes to add to its address.
    pub addend: i64,
}

/// Why an object cannot be linked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object names something that neither it nor the module defines.
    #[error("`{0}` is used but not defined")]
    Undefined(String),
    /// The code object would be larger than its 32-bit offsets reach.
    #[error("the code and variables take more than 2 GiB")]
    TooLarge,
    /// The loader writes only whole addresses.
    #[error("`{0}` is initialised with a part of an address, which only the driver can fill in")]
    PartialPointer(String),
    /// The object is not what our back end makes.
    #[error("the object cannot be linked: {0}")]
    Unexpected(String),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Unexpected(error.to_string())
    }
}

/// Links `object`, whose undefined symbols are among `variables`.
pub fn link(object: &[u8], variables: &[Variable], place: Variables) -> Result<Linked, Error> {
    let mut program = input::read(object, variables, place)?;
    relocate::add_got(&mut program);
    let tables = output::Tables::reserve(&mut program);
    let layout = layout::place(&mut program.sections)?;
    let (rebases, slots) = relocate::apply(&mut program)?;
    tables.fill(&mut program, &rebases);
    Ok(Linked { elf: output::write(&program, &layout, &tables), slots })
}
