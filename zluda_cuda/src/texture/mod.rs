//! Arrays, textures and surfaces. All are linear memory, which kernels read through a
//! [`ptx_jit::texture::Descriptor`] that is made here.

pub mod array;
mod format;
pub mod limits;
mod objects;
pub mod reference;
mod resource;
mod sampler;

pub use format::Format;
pub use objects::{Object, Objects};
pub use resource::Resource;
pub use sampler::{FLAGS as SAMPLER_FLAGS, check as check_sampler};
