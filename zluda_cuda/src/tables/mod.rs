//! The private tables behind `cuGetExportTable`: those without which the CUDA runtime does not
//! start, and our own for cuBLAS and cuDNN.
//!
//! A table is an array of pointer-sized slots, of which the first holds its size in bytes (but for
//! the store's). The handshake signs the tables' addresses, so each is a `static`. The names are ours.

mod bridge;
mod handshake;
mod runtime;
mod store;

use std::ffi::c_void;

use cuda_abi::driver::CUresult;
use zluda_common::border::{self, Outcome};

pub use store::Store;

use crate::error::Result;
use crate::exports::Address;

/// The table of a key.
pub fn find(key: [u8; 16]) -> Option<*const c_void> {
    let slots: &[Address] = match u128::from_be_bytes(key) {
        0x6bd5fb6c_5bf4e74a_8987d939_12fd9df9 => &runtime::CORE,
        0xa094798c_2e742e74_93f20800_200c0a66 => &runtime::HOOKS,
        0x42d85a81_23f6cb47_8298f6e7_8a3aecdc => &runtime::THREAD,
        0x263e8860_7cd26143_92f6bbd5_006dfa7e => &runtime::GREEN,
        0x21318c60_97143248_8ca641ff_7324c8f2 => &runtime::TOOLS,
        0xc693336e_1121df11_a8c368f3_55d89593 => &store::TABLE,
        0xd4082055_bde6704b_8d34ba12_3c66e1f2 => &handshake::TABLE,
        _ if key == zluda_common::driver::TABLE_ID => {
            return Some((&raw const bridge::TABLE).cast());
        }
        CUFFT => {
            tracing::error!(
                "cuFFT needs private parts of NVIDIA's driver, and ZLUDA does not replace cuFFT yet"
            );
            return None;
        }
        _ => return None,
    };
    Some(slots.as_ptr().cast())
}

/// NVIDIA's libraries call slots beyond a table's stated size, so it has more than any of NVIDIA's.
type Table = [Address; 128];

/// The table that cuFFT cannot start without.
const CUFFT: u128 = 0x6e163fbe_b958444d_835ce182_aff1991e;

/// A table that states a size of `stated` slots and has the given functions. Every other slot says
/// that it is missing.
const fn table(stated: usize, functions: &[(usize, *const c_void)]) -> Table {
    extern "C" fn missing() -> CUresult {
        slot("a private function", &|| {
            Err(crate::error::Error::unsupported("a private function of NVIDIA's driver"))
        })
    }
    let mut slots = [Address(missing as *const c_void); _];
    slots[0] = Address(std::ptr::without_provenance(stated * size_of::<Address>()));
    let mut next = 0;
    while next < functions.len() {
        slots[functions[next].0] = Address(functions[next].1);
        next += 1;
    }
    slots
}

/// The body of a function in a table, guarded as an export is.
fn slot(name: &'static str, body: &dyn Fn() -> Result) -> CUresult {
    border::guard(name, CUresult::CUDA_ERROR_UNKNOWN, &|| body().finish(name))
}
