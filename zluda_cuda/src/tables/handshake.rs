//! The table through which the CUDA runtime makes its [handshake](zluda_common::handshake).

use std::ffi::c_void;

use cuda_abi::driver::CUresult;
use zluda_common::border::Out;
use zluda_common::handshake::{Seen, fixed_answer};

use super::{Table, runtime, slot, table};
use crate::driver;

pub static TABLE: Table = table(3, &[(1, answer as *const c_void)]);

extern "C" fn answer(question: u32, time: u64, out: Out<[u8; 16]>) -> CUresult {
    slot("the runtime's handshake", &|| {
        let answer = match fixed_answer(question) {
            Some(answer) => answer,
            None => seen()?.sign(question, time),
        };
        Ok(out.set(answer)?)
    })
}

fn seen() -> crate::error::Result<Seen> {
    let devices = driver::devices()?.iter();
    Ok(Seen {
        driver_version: driver::VERSION as u32,
        addresses: [runtime::CORE.as_ptr().addr(), TABLE.as_ptr().addr(), TABLE[1].0.addr()],
        devices: devices.map(|it| (it.uuid().map(|byte| byte as u8), it.pci_address())).collect(),
    })
}
