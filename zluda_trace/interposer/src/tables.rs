//! The driver's private tables. The program gets copies whose functions lead through us, and since
//! the handshake signs the tables' addresses, we answer it again for the copies.

use std::sync::OnceLock;

use cuda_abi::driver::CUdevice_attribute as Attribute;
use zluda_common::handshake::{Seen, fixed_answer};
use zluda_trace::api::private::{CORE, HANDSHAKE, STORE, table_name};

use crate::memory::Memory;
use crate::platform;
use crate::site::{self, Provider};
use crate::stand_in::ask_driver;
use crate::trampoline::Frame;

/// A first slot above this is not a size.
const SIZE_LIMIT: usize = 8 << 10;
const STORE_SLOTS: usize = 4;

struct Table {
    name: String,
    /// The real table's address, and its slots as they were.
    real: (usize, Vec<usize>),
    copy: Vec<usize>,
}

/// Filled from the start. The driver has about twenty tables.
static TABLES: [OnceLock<Table>; 64] = [const { OnceLock::new() }; _];

pub fn wrap_result(provider: &'static Provider, frame: &Frame, memory: Memory) -> Option<()> {
    let key = memory.bytes(frame.argument(1), 16)?.try_into().ok()?;
    if key == zluda_common::driver::TABLE_ID {
        return None;
    }
    let (name, real) = (table_name(key), memory.word(frame.argument(0))?);
    let count = match memory.word(real)? {
        _ if name == STORE => STORE_SLOTS,
        size @ 8..=SIZE_LIMIT if size % 8 == 0 => size / 8,
        _ => return None,
    };
    let slots: Vec<_> =
        (0..count).map(|slot| memory.word(real + 8 * slot)).collect::<Option<_>>()?;
    let wrap = |(slot, &word): (usize, &usize)| match platform::object_at(word).is_some() {
        true => site::wrap(provider, &format!("{name}[{slot}]"), word),
        false => word,
    };
    let copy: Vec<_> = slots.iter().enumerate().map(wrap).collect();
    let new = || Table { name: name.clone(), real: (real, slots.clone()), copy: copy.clone() };
    let table = TABLES.iter().map(|it| it.get_or_init(new)).find(|it| it.real.0 == real)?;
    // SAFETY: the driver has just written there.
    unsafe { (frame.argument(0) as *mut *const usize).write_unaligned(table.copy.as_ptr()) };
    Some(())
}

pub fn answer_again(frame: &Frame) -> Option<()> {
    let (question, time) = (frame.argument(0) as u32, frame.argument(1) as u64);
    if fixed_answer(question).is_some() {
        return None;
    }
    let find = |name| TABLES.iter().map_while(OnceLock::get).find(|it| it.name == name);
    let (core, handshake) = (find(CORE)?, find(HANDSHAKE)?);
    let answer = frame.argument(2) as *mut [u8; 16];
    // The two forms differ on a partitioned GPU. The right one gives the driver's own answer.
    for uuid_function in ["cuDeviceGetUuid", "cuDeviceGetUuid_v2"] {
        let addresses = [core.real.0, handshake.real.0, handshake.real.1[1]];
        let Some(seen) = seen(uuid_function, addresses) else { continue };
        // SAFETY: the driver has just written there.
        if seen.sign(question, time) == unsafe { answer.read() } {
            let addresses =
                [core.copy.as_ptr().addr(), handshake.copy.as_ptr().addr(), handshake.copy[1]];
            // SAFETY: as above.
            unsafe { answer.write(Seen { addresses, ..seen }.sign(question, time)) };
            return Some(());
        }
    }
    tracing::error!(
        "the tracer does not know this driver's handshake; the CUDA runtime will fail with 103"
    );
    None
}

fn seen(uuid_function: &str, addresses: [usize; 3]) -> Option<Seen> {
    fn ask<T: Default>(function: &str, b: usize, c: usize) -> Option<T> {
        let mut value = T::default();
        // SAFETY: each function below writes a `T` through its first argument, and takes numbers besides.
        unsafe { ask_driver(function, [(&raw mut value).expose_provenance(), b, c]) }
            .then_some(value)
    }
    let device = |ordinal| {
        let device = ask::<i32>("cuDeviceGet", ordinal as usize, 0)? as usize;
        let attribute = |which: Attribute| ask("cuDeviceGetAttribute", which.0 as usize, device);
        let pci_address = [
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
        ];
        Some((ask(uuid_function, device, 0)?, pci_address))
    };
    let devices = (0..ask::<u32>("cuDeviceGetCount", 0, 0)?).map(device).collect::<Option<_>>()?;
    Some(Seen { driver_version: ask("cuDriverGetVersion", 0, 0)?, addresses, devices })
}
