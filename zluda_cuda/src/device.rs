//! The GPUs that we offer: those of HIP's whose waves are as wide as a warp.

use std::ffi::c_char;
use std::ops::RangeInclusive;

use cuda_abi::driver::{CUdevice, CUmemLocation, CUmemLocationType};

use crate::error::{Error, Result};
use crate::pool::Pools;
use crate::primary::Primary;
use crate::visibility::{self, Candidate};
use crate::{driver, hip};

/// The threads of a warp, which is one wave.
pub const WARP_SIZE: i32 = 32;

/// The compute capability that we report, as major and minor.
pub const CAPABILITY: (i32, i32) = (8, 6);

pub struct Device {
    /// CUDA's number for it.
    pub ordinal: CUdevice,
    pub hip_ordinal: i32,
    pub name: String,
    /// LLVM's name for it, such as `gfx1101`.
    pub gfx: String,
    pub properties: hip::Properties,
    /// Stream priorities, from the most urgent to the default.
    pub priorities: RangeInclusive<i32>,
    /// Then every thread is on it already.
    is_hips_only: bool,
    pub primary: Primary,
    pub pools: Pools,
}

impl Device {
    fn new(ordinal: CUdevice, hip_ordinal: i32, is_hips_only: bool) -> Result<Self> {
        let properties = hip::Properties::of(hip_ordinal)?;
        let (name, gfx) = (text(&properties.name), gfx(&properties));
        hip::set_device(hip_ordinal)?;
        let (priorities, (primary, pools)) = (hip::most_urgent_priority()?..=0, Default::default());
        tracing::info!("device {ordinal} is {name} ({gfx})");
        Ok(Device {
            ordinal,
            hip_ordinal,
            name,
            gfx,
            properties,
            priorities,
            is_hips_only,
            primary,
            pools,
        })
    }

    pub fn get(ordinal: CUdevice) -> Result<&'static Device> {
        let devices = driver::devices()?;
        usize::try_from(ordinal).ok().and_then(|it| devices.get(it)).ok_or(Error::INVALID_DEVICE)
    }

    /// Makes this the calling thread's HIP device.
    #[inline(always)]
    pub fn bind(&self) -> Result {
        if self.is_hips_only { Ok(()) } else { hip::set_device(self.hip_ordinal) }
    }

    pub fn location(&self) -> CUmemLocation {
        CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: self.ordinal }
    }

    /// Whether its kernels can be given the memory of another device.
    pub fn reaches(&self, peer: &Device) -> Result<bool> {
        Ok(self.ordinal != peer.ordinal
            && hip::can_access_peer(self.hip_ordinal, peer.hip_ordinal)?)
    }

    pub fn is_or_reaches(&self, other: &Device) -> Result<bool> {
        Ok(self.ordinal == other.ordinal || self.reaches(other)?)
    }

    /// Gives its kernels all the memory of a device that it reaches.
    pub fn open(&self, peer: &Device) -> Result {
        self.bind().and_then(|()| hip::enable_peer_access(peer.hip_ordinal))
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
    let choice = visibility::choice();
    let hides_all = || {
        tracing::info!("CUDA_VISIBLE_DEVICES hides every GPU");
        Err(Error::NO_DEVICE)
    };
    if choice
        .as_ref()
        .is_some_and(|it| !it.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == 'G'))
    {
        return hides_all();
    }
    let count = visibility::hiding_choice(hip::start)
        .map_err(|missing| Error::NO_DEVICE.because(missing))?;
    let all =
        (0..count).map(|it| Ok((it, hip::Properties::of(it)?))).collect::<Result<Vec<_>>>()?;
    let (usable, refused): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(_, it)| it.warpSize == WARP_SIZE);
    if !refused.is_empty() {
        let refused = refused
            .iter()
            .map(|(_, it)| format!("{} ({})", text(&it.name), gfx(it)))
            .collect::<Vec<_>>()
            .join(", ");
        tracing::warn!("{refused}: waves of 64 are not supported; an RX 5000 or later is needed");
    } else if usable.is_empty() {
        tracing::error!("ROCm finds no GPU; {}", zluda_common::rocm::how_to_get_a_gpu());
    }
    let candidate = |(_, it): &(_, hip::Properties)| Candidate {
        is_integrated: it.integrated != 0,
        uuid: u128::from_be_bytes(it.uuid.bytes.map(|byte| byte as u8)),
    };
    let chosen =
        visibility::select(&usable.iter().map(candidate).collect::<Vec<_>>(), choice.as_deref());
    if chosen.is_empty() {
        return if usable.is_empty() { Err(Error::NO_DEVICE) } else { hides_all() };
    }
    (0..)
        .zip(chosen)
        .map(|(ordinal, place)| Device::new(ordinal, usable[place].0, count == 1))
        .collect()
}

fn gfx(properties: &hip::Properties) -> String {
    text(&properties.gcnArchName).split(':').next().unwrap_or_default().to_owned()
}

fn text(field: &[c_char]) -> String {
    field.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte as u8)).collect()
}
