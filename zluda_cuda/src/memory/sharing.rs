//! Device memory of other processes.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Allocation, Kind, Owner};
use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::hip::{self, SharedHandle};

/// By the id of the context that opened each, and its handle.
static OPENED: Mutex<BTreeMap<(u64, SharedHandle), Opened>> = Mutex::new(BTreeMap::new());

struct Opened {
    address: u64,
    count: usize,
    /// Whether the program frees it, in place of closing it.
    is_pooled: bool,
}

pub fn export(allocation: &Allocation) -> Result<SharedHandle> {
    allocation.owner.device().bind()?;
    // A guest knows memory that it has opened before by its handle.
    let mut handle = allocation.shared.lock();
    let exported = handle.take().map_or_else(|| allocation.memory.export().map(Box::new), Ok)?;
    Ok(**handle.insert(exported))
}

pub fn open(life: Arc<Life>, handle: SharedHandle, is_pooled: bool) -> Result<u64> {
    require(handle != [0; 64])?;
    let (mut all, key) = (OPENED.lock(), (life.id, handle));
    if let Some(opened) = all.get_mut(&key) {
        opened.count += 1;
        return Ok(opened.address);
    }
    let (memory, size) = hip::Memory::import(handle)?;
    let address = super::adopt(Owner::Context(life), Arc::new(memory), Kind::Device, size, true);
    all.insert(key, Opened { address, count: 1, is_pooled });
    Ok(address)
}

pub fn close(address: u64, is_pooled: bool) -> Result {
    let mut all = OPENED.lock();
    let (&key, opened) = all
        .iter_mut()
        .find(|(_, it)| (it.address, it.is_pooled) == (address, is_pooled))
        .ok_or(Error::INVALID_VALUE)?;
    opened.count -= 1;
    if opened.count > 0 {
        return Ok(());
    }
    all.remove(&key);
    drop(all);
    super::free(address, |_| true)
}

/// The memory goes with the context's other allocations.
pub(super) fn release_owned_by(life: &Life) {
    OPENED.lock().retain(|(owner, _), _| *owner != life.id);
}
