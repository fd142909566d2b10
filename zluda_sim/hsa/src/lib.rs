//! The simulated Radeon as `libhsa-runtime64.so.1`: the HSA runtime that AMD's own HIP, rocBLAS and
//! MIOpen run on when there is no GPU.
//!
//! This crate is the shell around `zluda_sim_isa`, which executes kernels. The exported functions
//! are in `api`, under their C names; they check their arguments and call the other modules, which
//! `runtime` ties together. What fails on hardware must fail here, and what hardware runs at the
//! same time must make progress independently here.

mod api;
mod board;
mod copy;
mod error;
mod fault;
mod handlers;
mod host;
mod loader;
mod memory;
mod queue;
mod runtime;
mod signal;
mod slab;
mod stats;
mod strict;
mod topology;
mod worker;

use hsa_abi::*;

macro_rules! export_all {
    ($($rows:tt)*) => {
        zluda_common::export! { library = error::Hsa, api = crate::api; $($rows)* }
    };
}

hsa_functions!(export_all);
