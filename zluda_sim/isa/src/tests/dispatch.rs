//! Grids, barriers, statistics, and waves that wait for each other.

use super::harness::{Module, devices, dispatch, kernel, with_mapped};
use crate::{Dispatch, FaultKind};
use std::thread;

/// Spins until the first word of the arguments is at least `s8`.
const WAIT: &str = "v_mov_b32 v1, 0; 1: global_load_b32 v2, v1, s[0:1] glc; s_waitcnt 0
    v_cmp_gt_u32 vcc, s8, v2; s_cbranch_vccnz 1b";
/// Adds one to that word.
const ARRIVE: &str =
    "s_mov_mask exec, 1; v_mov_b32 v1, 0; v_mov_b32 v2, 1; global_atomic_add_u32 v1, v2, s[0:1]";

#[test]
fn every_work_item_runs_once_in_a_grid_with_partial_workgroups() {
    let code = "v_bfe_u32 v1, v0, 0, 10; v_bfe_u32 v2, v0, 10, 10; v_bfe_u32 v3, v0, 20, 10
        v_mad_u32_u24 v1, s2, 7, v1; v_mad_u32_u24 v2, s3, 5, v2; v_mad_u32_u24 v3, s4, 3, v3
        v_mad_u32_u24 v2, v3, 32, v2; v_mad_u32_u24 v1, v2, 32, v1; v_lshlrev_b32 v1, 2, v1
        v_mov_b32 v2, 1; global_atomic_add_u32 v1, v2, s[0:1]";
    for (wave_size, device) in
        [32, 64].into_iter().flat_map(|wave| devices().map(move |device| (wave, device)))
    {
        let module = Module::assemble(&kernel("count", wave_size, code), wave_size);
        let mut counts = vec![0u32; 32 * 32 * 32];
        with_mapped(&device, &mut counts[..], |kernarg_address| {
            let grid = Dispatch {
                grid: [30, 29, 28],
                workgroup: [7, 5, 3],
                kernarg_address,
                ..Dispatch::default()
            };
            module.run(&device, "count", &grid).unwrap()
        });
        for (index, &count) in counts.iter().enumerate() {
            assert_eq!(
                count,
                u32::from(index % 32 < 30 && index / 32 % 32 < 29 && index / 1024 < 28)
            );
        }
    }
}

#[test]
fn statistics_count_a_wave64_vector_instruction_twice() {
    let code = "v_mov_b32 v1, 0; s_nop 0; global_load_b64 v[2:3], v1, s[0:1]; s_waitcnt 0
        global_store_b8 v1, v1, s[0:1]; ds_load_b32 v1, v1";
    let device = devices().last().unwrap();
    for (wave_size, waves, per_wave) in [(32, 4000, 4 + 3), (64, 2000, 2 * 4 + 3)] {
        let module = Module::assemble(&kernel("counted", wave_size, code), wave_size);
        let got = with_mapped(&device, &mut 0u64, |at| {
            module.run(&device, "counted", &dispatch(1000, 100, at))
        })
        .unwrap();
        assert_eq!((got.waves, got.instructions), (waves, waves * per_wave));
        assert_eq!((got.bytes_read, got.bytes_written), (800_000, 100_000));
    }
}

#[test]
fn a_barrier_waits_for_every_wave_that_has_not_ended() {
    let code = "v_cmp_le_u32 vcc, 128, v0; s_cbranch_vccz 1; s_endpgm
        v_lshlrev_b32 v1, 2, v0; ds_store_b32 v1, v0; s_waitcnt 0; s_barrier
        v_xor_b32 v2, 508, v1; ds_load_b32 v2, v2; s_waitcnt 0; global_store_b32 v1, v2, s[0:1]";
    let (module, device) =
        (Module::assemble(&kernel("reverse", 32, code), 32), devices().last().unwrap());
    let mut values = [0u32; 128];
    with_mapped(&device, &mut values, |at| module.run(&device, "reverse", &dispatch(1, 192, at)))
        .unwrap();
    assert!(values.into_iter().eq((0..128).rev()));
}

#[test]
fn a_wave_that_spins_on_lds_lets_the_others_run() {
    let code = "v_mov_b32 v1, 0; v_cmp_le_u32 vcc, 32, v0; s_cbranch_vccz 1f; ds_store_b32 v1, v1
        1: ds_load_b32 v2, v1; s_waitcnt 0; v_cmp_ne_u32 vcc, 0, v2; s_cbranch_vccnz 1b";
    let module = Module::assemble(&kernel("spin", 32, code), 32);
    assert_eq!(
        module.run(&devices().last().unwrap(), "spin", &dispatch(1, 64, 0)).unwrap().waves,
        2
    );
}

#[test]
fn workgroups_that_fit_together_can_wait_for_each_other() {
    let module =
        Module::assemble(&kernel("meet", 32, &format!("{ARRIVE}; s_mov_b32 s8, 60; {WAIT}")), 32);
    let device = devices().last().unwrap();
    for cooperative in [false, true] {
        let mut arrived = 0u32;
        with_mapped(&device, &mut arrived, |at| {
            module.run(&device, "meet", &Dispatch { cooperative, ..dispatch(30, 64, at) }).unwrap()
        });
        assert_eq!(arrived, 60);
    }
}

#[test]
fn spinning_dispatches_block_neither_others_nor_the_memory_map() {
    let source =
        kernel("wait", 32, &format!("s_mov_b32 s8, 1; {WAIT}")) + &kernel("arrive", 32, ARRIVE);
    let (module, device) = (Module::assemble(&source, 32), devices().last().unwrap());
    with_mapped(&device, &mut 0u32, |flag| {
        let run = |name| module.run(&device, name, &dispatch(4, 32, flag)).unwrap().waves;
        thread::scope(|scope| {
            let waiters = [(); 4].map(|()| scope.spawn(|| run("wait")));
            for _ in 0..20 {
                with_mapped(&device, &mut 0u32, |_| thread::yield_now());
            }
            assert!(waiters.iter().all(|waiter| !waiter.is_finished()));
            run("arrive");
            assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [4; 4]);
        });
    });
}

#[test]
fn halting_ends_an_endless_kernel() {
    let (module, device) =
        (Module::assemble(&kernel("endless", 32, "1: s_branch 1b"), 32), devices().last().unwrap());
    thread::scope(|scope| {
        let running = scope.spawn(|| module.run(&device, "endless", &dispatch(8, 32, 0)));
        device.halt();
        assert_eq!(running.join().unwrap().unwrap_err().kind, FaultKind::Halted);
    });
}
