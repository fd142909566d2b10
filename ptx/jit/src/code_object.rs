//! A compiled kernel, before the addresses of its module's variables are known.

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Error};

/// A code object with holes for the addresses of variables, which differ from run to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeObject {
    pub(crate) elf: Vec<u8>,
    pub(crate) slots: Vec<Slot>,
    /// A line for each thing that may not go as on an NVIDIA GPU.
    pub(crate) warnings: Vec<String>,
}

/// Eight bytes of the file that take the address of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// Where they are in the file.
    pub offset: usize,
    /// An index into the module's variables.
    pub variable: usize,
    /// Bytes to add to its address.
    pub addend: i64,
}

impl CodeObject {
    #[doc(hidden)]
    pub fn new(elf: Vec<u8>, slots: Vec<Slot>) -> Self {
        Self { elf, slots, warnings: Vec::new() }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_warnings(self, warnings: &[Diagnostic]) -> Self {
        Self { warnings: warnings.iter().map(Diagnostic::to_string).collect(), ..self }
    }

    /// The bytes of its file.
    pub fn size(&self) -> usize {
        self.elf.len()
    }

    /// The indices of the module's variables that the code uses, some perhaps more than once.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().map(|slot| slot.variable)
    }

    /// The bytes for `hipModuleLoadData`. `addresses` has the device address of each of the
    /// module's [`Interface::variables`](crate::Interface::variables), in order.
    pub fn bind(&self, addresses: &[u64]) -> Result<Vec<u8>, Error> {
        let mut elf = self.elf.clone();
        for slot in &self.slots {
            let place = elf.get_mut(slot.offset..).and_then(<[u8]>::first_chunk_mut);
            let (Some(place), Some(address)) = (place, addresses.get(slot.variable)) else {
                let why = format!("a compiled kernel does not fit its module: {slot:?}");
                return Err(Error::WorkerFailed(why));
            };
            *place = address.wrapping_add_signed(slot.addend).to_le_bytes();
        }
        Ok(elf)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binding_writes_each_address_and_nothing_else() {
        let code = CodeObject::new(vec![9; 10], vec![Slot { offset: 1, variable: 1, addend: -1 }]);
        assert_eq!(code.bind(&[0, 0x0403_0202]).unwrap(), [9, 1, 2, 3, 4, 0, 0, 0, 0, 9]);
        assert!(code.bind(&[0]).is_err());
    }
}
