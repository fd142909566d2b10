//! Instructions by which threads wait for each other, or for memory.

mod asynchronous;
mod barriers;

pub(super) use barriers::proxy_fence;
