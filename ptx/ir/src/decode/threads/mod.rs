//! Instructions by which threads wait for each other, or for memory.

mod asynchronous;
mod barriers;
mod bulk;
pub(super) mod clusters;

pub(super) use barriers::proxy_fence;
