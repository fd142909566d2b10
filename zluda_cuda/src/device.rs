//! The GPUs that we offer: those of HIP's whose waves are as wide as a warp.

use std::ffi::c_char;
use std::ops::RangeInclusive;

use cuda_abi::driver::CUdevice;

use crate::error::{Error, Result};
use crate::pool::Pools;
use crate::primary::Primary;
use crate::{driver, hip};

/// The threads of a warp, which is one wave.
pub const WARP_SIZE: i32 = 32;

/// The compute capability that we report, as major and minor.
pub const CAPABILITY: (i32, i32) = (8, 6);

pub struct Device {
    /// CUDA's number for it.
    pub ordinal: CUdevice,
    hip_ordinal: i32,
    pub name: String,
    /// LLVM's name for it, such as `gfx1101`.
    pub gfx: String,
    pub properties: hip::Properties,
    /// Stream priorities, from the most urgent to the default.
    pub priorities: RangeInclusive<i32>,
    pub primary: Primary,
    pub pools: Pools,
}

impl Device {
    pub fn get(ordinal: CUdevice) -> Result<&'static Device> {
        let devices = driver::devices()?;
        usize::try_from(ordinal).ok().and_then(|it| devices.get(it)).ok_or(Error::INVALID_DEVICE)
    }

    /// Makes this the calling thread's HIP device.
    pub fn bind(&self) -> Result {
        hip::set_device(self.hip_ordinal)
    }

    pub fn uuid(&self) -> [c_char; 16] {
        self.properties.uuid.bytes
    }

    /// Its PCI domain, bus and device.
    pub fn pci_address(&self) -> [i32; 3] {
        [self.properties.pciDomainID, self.properties.pciBusID, self.properties.pciDeviceID]
    }
}

/// Starts HIP and lists the usable GPUs. With none, it says why in one line.
pub fn discover() -> Result<Vec<Device>> {
    // HIP applies this variable itself, but takes an empty one to hide nothing.
    if let Ok(visible) = std::env::var("CUDA_VISIBLE_DEVICES")
        && !visible.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == 'G')
    {
        tracing::info!("CUDA_VISIBLE_DEVICES hides every GPU");
        return Err(Error::NO_DEVICE);
    }
    let count = hip::start().map_err(|missing| Error::NO_DEVICE.because(missing))?;
    let mut devices = Vec::new();
    let mut refused = Vec::new();
    for hip_ordinal in 0..count {
        let properties = hip::Properties::of(hip_ordinal)?;
        let name = text(&properties.name);
        let gfx = text(&properties.gcnArchName).split(':').next().unwrap_or_default().to_owned();
        if properties.warpSize != WARP_SIZE {
            refused.push(format!("{name} ({gfx})"));
            continue;
        }
        hip::set_device(hip_ordinal)?;
        let priorities = hip::most_urgent_priority()?..=0;
        let ordinal = devices.len() as CUdevice;
        tracing::info!("device {ordinal} is {name} ({gfx})");
        let (primary, pools) = Default::default();
        devices.push(Device {
            ordinal,
            hip_ordinal,
            name,
            gfx,
            properties,
            priorities,
            primary,
            pools,
        });
    }
    if !refused.is_empty() {
        let refused = refused.join(", ");
        tracing::warn!("{refused}: waves of 64 are not supported; an RX 5000 or later is needed");
    } else if devices.is_empty() {
        tracing::error!("ROCm finds no GPU; {}", zluda_common::rocm::how_to_get_a_gpu());
    }
    if devices.is_empty() { Err(Error::NO_DEVICE) } else { Ok(devices) }
}

fn text(field: &[c_char]) -> String {
    field.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte as u8)).collect()
}
