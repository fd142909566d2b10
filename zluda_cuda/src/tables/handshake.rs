//! The handshake by which the CUDA runtime recognises its driver. Without the right answer it
//! fails with error 103. The answer signs what the runtime has seen of the process and its devices.

use std::ffi::c_void;

use cuda_abi::driver::CUresult;
use hmac::{Mac, SimpleHmac};
use md2::Md2;
use zluda_common::border::Out;

use super::{runtime, slot, table};
use crate::exports::Address;
use crate::{driver, platform};

pub static TABLE: [Address; 3] = table(&[(1, answer as *const c_void)]);

const KEY: u128 = 0x146addae_53a9a752_aa084136_0bf55a9f;

/// `version` is the runtime's, plus 0, 1 or 2 for the three questions that it asks.
extern "C" fn answer(version: u32, time: u64, out: Out<[u8; 16]>) -> CUresult {
    slot("the runtime's handshake", &|| {
        let answer = match version % 10 {
            0 => 0x5c67cb03_1c184133_e8d14c1f_aa83d38e_u128.to_be_bytes(),
            1 => 0x5c67cb03_1c184118_e8d14c1f_aa83d38e_u128.to_be_bytes(),
            _ => sign(&message(version, time)?),
        };
        Ok(out.set(answer)?)
    })
}

fn message(version: u32, time: u64) -> crate::error::Result<Vec<u8>> {
    let numbers = [driver::VERSION as u32, version, std::process::id(), platform::thread_number()];
    let addresses = [runtime::CORE.as_ptr().addr(), TABLE.as_ptr().addr(), TABLE[1].0.addr()];
    let mut message: Vec<u8> = numbers.into_iter().flat_map(u32::to_le_bytes).collect();
    message.extend(addresses.into_iter().flat_map(usize::to_le_bytes));
    message.extend(time.to_le_bytes());
    for device in driver::devices()? {
        message.extend(device.uuid().map(|byte| byte as u8));
        message.extend(device.pci_address().into_iter().flat_map(i32::to_le_bytes));
    }
    Ok(message)
}

fn sign(message: &[u8]) -> [u8; 16] {
    <SimpleHmac<Md2> as Mac>::new(&KEY.to_be_bytes().into())
        .chain_update(message)
        .finalize()
        .into_bytes()
        .into()
}

#[cfg(test)]
mod tests {
    /// A message for two devices, and the answer to it that NVIDIA's runtime 12.8 accepts.
    #[test]
    fn signs_as_the_runtime_expects() {
        let hex = "c8320000322f0000741d000000a0459ee8153d9e207f000070743d9e207f000090b3309e207f0000\
                   323c2e6b00000000000102030405060708090a0b0c0d0e0f020000000300000001000000\
                   101112131415161718191a1b1c1d1e1f020000000400000001000000";
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let message: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
        assert_eq!(
            u128::from_be_bytes(super::sign(&message)),
            0x255cdd61_6fb7354a_5f561989_67547df9
        );
    }
}
