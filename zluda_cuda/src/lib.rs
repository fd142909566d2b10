//! The CUDA Driver API over HIP.
//!
//! [`exports`] makes every function of the API table an export, which calls the function of the
//! same name in [`api`]. Those check their arguments and use the model of CUDA's objects in the
//! other modules, which reach HIP only through the owning wrappers in [`hip`].

mod api;
mod attributes;
mod context;
mod device;
mod driver;
mod error;
mod event;
mod exports;
mod function;
mod graph;
mod hints;
mod hip;
mod host_function;
mod launch;
mod library;
mod link;
mod memory;
mod module;
#[cfg_attr(unix, path = "platform/unix.rs")]
#[cfg_attr(windows, path = "platform/windows.rs")]
mod platform;
mod pool;
mod primary;
mod program;
mod stream;
mod system;
mod tables;
mod texture;
mod thread;
mod transfer;
mod values;
mod variables;
mod visibility;
