//! The handshake by which the CUDA runtime recognises its driver. Without the right answer it
//! fails with error 103. The answer signs what the runtime has seen of the process and its devices.

use hmac::{Mac, SimpleHmac};
use md2::Md2;

const KEY: u128 = 0x146addae_53a9a752_aa084136_0bf55a9f;

/// What the runtime has seen of the driver.
pub struct Seen {
    /// The result of `cuDriverGetVersion`.
    pub driver_version: u32,
    /// The addresses of the core table, of the handshake's table, and of the function in that.
    pub addresses: [usize; 3],
    /// Each device's UUID, and its PCI domain, bus and device.
    pub devices: Vec<([u8; 16], [i32; 3])>,
}

/// The answer to a question that is the same everywhere. `question` is the runtime's version plus
/// 0, 1 or 2; the last needs [`Seen::sign`].
pub fn fixed_answer(question: u32) -> Option<[u8; 16]> {
    match question % 10 {
        0 => Some(0x5c67cb03_1c184133_e8d14c1f_aa83d38e_u128.to_be_bytes()),
        1 => Some(0x5c67cb03_1c184118_e8d14c1f_aa83d38e_u128.to_be_bytes()),
        _ => None,
    }
}

impl Seen {
    /// The answer for the calling thread.
    pub fn sign(&self, question: u32, time: u64) -> [u8; 16] {
        let numbers = [self.driver_version, question, std::process::id(), thread_id()];
        let mut message: Vec<u8> = numbers.into_iter().flat_map(u32::to_le_bytes).collect();
        message.extend(self.addresses.into_iter().flat_map(usize::to_le_bytes));
        message.extend(time.to_le_bytes());
        for (uuid, pci_address) in &self.devices {
            message.extend(uuid);
            message.extend(pci_address.map(i32::to_le_bytes).as_flattened());
        }
        sign(&message)
    }
}

#[cfg(unix)]
fn thread_id() -> u32 {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as u32 }
}

#[cfg(windows)]
fn thread_id() -> u32 {
    // SAFETY: `GetCurrentThreadId` has no preconditions.
    unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadId() }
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
