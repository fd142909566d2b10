//! The attributes of a stream or a kernel node that only tune NVIDIA's hardware. They are checked,
//! kept and handed back.

use std::collections::BTreeMap;

use cuda_abi::driver::{CUlaunchAttributeID as Attribute, CUlaunchAttributeValue};

use crate::error::{Error, Result, require};

/// The start of a value, which holds all of any hint.
type Words = [u32; 8];

#[derive(Clone, Default)]
pub struct Hints(BTreeMap<u32, Words>);

/// How many words the hint's field of the union has. The program may leave the others unset.
fn length(attribute: Attribute) -> usize {
    match attribute {
        Attribute::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => 7,
        Attribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => 3,
        _ => 1,
    }
}

/// Whether a launch that has this attribute is one that we can make.
pub fn check(attribute: Attribute, value: &CUlaunchAttributeValue) -> Result {
    // SAFETY: the attribute says which field of the union is set.
    unsafe {
        match attribute {
            Attribute::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => {
                require(value.syncPolicy.name().is_some())
            }
            Attribute::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN => {
                require(value.memSyncDomain.name().is_some())
            }
            Attribute::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
                require((0.0..=1.0).contains(&value.accessPolicyWindow.hitRatio))
            }
            Attribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
                if value.clusterDim.x.max(value.clusterDim.y).max(value.clusterDim.z) > 1 =>
            {
                Err(Error::unsupported("a cluster of several blocks"))
            }
            Attribute::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
                if value.deviceUpdatableKernelNode.deviceUpdatable != 0 =>
            {
                Err(Error::unsupported("a node that kernels update"))
            }
            other => {
                require(other.0 < Attribute::CU_LAUNCH_ATTRIBUTE_MAX.0 && other.name().is_some())
            }
        }
    }
}

impl Hints {
    pub fn with_priority(priority: i32) -> Self {
        let words = [priority as u32, 0, 0, 0, 0, 0, 0, 0];
        Hints([(Attribute::CU_LAUNCH_ATTRIBUTE_PRIORITY.0, words)].into())
    }

    pub fn priority(&self) -> i32 {
        self.0.get(&Attribute::CU_LAUNCH_ATTRIBUTE_PRIORITY.0).map_or(0, |words| words[0] as i32)
    }

    pub fn get(&self, attribute: Attribute) -> CUlaunchAttributeValue {
        let unset = match attribute {
            Attribute::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => {
                [u32::MAX, 0, 0, 0, 0, 0, 0, 0]
            }
            _ => Words::default(),
        };
        let mut value = CUlaunchAttributeValue::default();
        // SAFETY: the union is plain numbers, larger than the words and aligned as they are.
        unsafe {
            (&raw mut value).cast::<Words>().write(*self.0.get(&attribute.0).unwrap_or(&unset))
        };
        value
    }

    pub fn set(&mut self, attribute: Attribute, value: &CUlaunchAttributeValue) -> Result {
        check(attribute, value)?;
        let mut words = Words::default();
        // SAFETY: as in `get`, and only the field that is set is read.
        unsafe {
            words.as_mut_ptr().copy_from(std::ptr::from_ref(value).cast(), length(attribute))
        };
        self.0.insert(attribute.0, words);
        Ok(())
    }
}
