//! NVML, NVIDIA's management library, as far as the CUDA driver can answer it: which GPUs there are,
//! what they are and how much memory is free. Sensors and settings answer `NOT_SUPPORTED`.

mod api;
mod driver;
mod error;

use nvml_abi::*;

#[cfg(windows)]
zluda_common::dll!(imports_driver);

macro_rules! exports {
    ($($rows:tt)*) => {
        zluda_common::export! { library = crate::error::Library, api = crate::api; $($rows)* }
    };
}
nvml_abi::nvml_functions!(exports);
