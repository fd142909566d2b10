//! Strict mode's checks between waves: barriers, fences, caches and the order of turns.
//!
//! The sequences that pass are those of LLVM's memory model for gfx11.

use super::harness::{
    Module, devices, devices_of, dispatch, generations, kernel, kernels, kernels_for, range_of,
    strict, with_mapped,
};
use crate::{Access, Device, Fault, FaultKind, Grain, Violation};
use std::collections::HashSet;

const SEEDS: std::ops::Range<u64> = 1..9;
const RELEASE: &str = "s_waitcnt vmcnt(0) lgkmcnt(0); s_waitcnt_vscnt null, 0";
const ACQUIRE: &str = "buffer_gl1_inv; buffer_gl0_inv";

/// Cache lines of global memory.
#[derive(Default)]
#[repr(C, align(128))]
struct Lines([[u32; 32]; 4]);

/// Where the data, the two flags and the answer lie.
const DATA: &str = "s[0:1]";
const FLAG: &str = "s[0:1] offset:128";
const READY: &str = "s[0:1] offset:256";
const ANSWER: &str = "s[0:1] offset:384";

/// Code for two waves of a workgroup, or two workgroups. `v1` is 0, and `v2` is 7.
fn pair(writer: &str, reader: &str) -> String {
    format!(
        "v_mov_b32 v1, 0; v_mov_b32 v2, 7; v_readfirstlane_b32 s8, v0; s_or_b32 s8, s8, s2
        s_cbranch_scc1 9f; {writer}; s_endpgm
        9: {reader}; s_waitcnt 0; global_store_b32 v1, v3, {ANSWER}"
    )
}

fn spin(flag: &str, bits: &str) -> String {
    format!(
        "1: global_load_b32 v4, v1, {flag} {bits}; s_waitcnt 0; v_cmp_eq_u32 vcc, 0, v4; s_cbranch_vccnz 1b"
    )
}

/// What the reader has in `v3` at its end.
fn answer(module: &Module, device: &Device, workgroups: u32) -> Result<u32, Fault> {
    let mut lines = Lines::default();
    with_mapped(device, &mut lines, |at| {
        module.run(device, "k0", &dispatch(workgroups, 64 / workgroups, at))
    })?;
    Ok(lines.0[3][0])
}

/// The outcome in strict mode, which must be the same for every seed. Without it, the answer is 7.
fn outcome(module: &Module, workgroups: u32) -> Result<u32, Violation> {
    assert_eq!(answer(module, &devices_of(module.gpu).last().unwrap(), workgroups), Ok(7));
    let outcomes = SEEDS.map(|seed| {
        answer(module, &Device::new(module.gpu).strict(seed), workgroups).map_err(|fault| {
            match fault.kind {
                FaultKind::Strict(violation) => violation,
                _ => panic!("{fault}"),
            }
        })
    });
    let outcomes: Vec<_> = outcomes.collect();
    let kind = |it: &Result<u32, Violation>| it.clone().map_err(|it| std::mem::discriminant(&it));
    assert!(outcomes.iter().all(|it| kind(it) == kind(&outcomes[0])), "{outcomes:?}");
    outcomes[0].clone()
}

fn between_waves(writer: &str, reader: &str) -> Result<u32, Violation> {
    outcome(&kernels(32, &[pair(writer, reader)]), 1)
}

fn between_workgroups(writer: &str, reader: &str) -> Result<u32, Violation> {
    outcome(&kernels(32, &[pair(writer, reader)]), 2)
}

#[test]
fn an_lds_store_must_be_waited_for_before_the_barrier() {
    let with = |store: &str, wait: &str, load: &str| {
        between_waves(
            &format!("{store}; {wait}; s_barrier; {RELEASE}"),
            &format!("s_barrier; {load}"),
        )
    };
    let (store, load) = ("ds_store_b32 v1, v2", "ds_load_b32 v3, v1");
    let flat = "s_mov_b64 s[8:9], src_shared_base; v_mov_b32 v6, 0; v_mov_b32 v7, s9; flat_store_b32 v[6:7], v2";
    for (store, load) in [(store, load), (flat, load), (store, "ds_or_rtn_b32 v3, v1, v1")] {
        assert_eq!(with(store, "s_waitcnt lgkmcnt(0)", load), Ok(7));
        let unwaited = with(store, "s_waitcnt_vscnt null, 0", load);
        assert!(matches!(
            unwaited,
            Err(Violation::UnwaitedStore { space: "LDS", address: 0, wave: 0, .. })
        ));
    }
    // Only the bytes that are read matter.
    assert_eq!(with(store, "s_waitcnt 0; ds_store_b8 v1, v2 offset:1", "ds_load_u8 v3, v1"), Ok(7));
}

#[test]
fn a_barrier_needs_both_fences_for_global_memory() {
    let (store, load) =
        (format!("global_store_b32 v1, v2, {DATA}"), format!("global_load_b32 v3, v1, {DATA}"));
    let with = |release: &str, acquire: &str| {
        between_waves(
            &format!("{store}; {release}; s_barrier"),
            &format!("s_barrier; {acquire}; {load}"),
        )
    };
    assert_eq!(with(RELEASE, "buffer_gl0_inv"), Ok(7));
    let unwaited = with("s_waitcnt 0", "buffer_gl0_inv");
    assert!(matches!(unwaited, Err(Violation::UnwaitedStore { space: "global", .. })));
    assert!(matches!(
        with(RELEASE, "buffer_gl1_inv"),
        Err(Violation::StaleAfterBarrier { wave: 0, .. })
    ));
    assert_eq!(
        between_waves(&format!("{store}; {RELEASE}; s_barrier"), &format!("s_barrier; {load} glc")),
        Ok(7)
    );
    // A wave that ends has waited.
    assert_eq!(between_waves(&store, &format!("s_barrier; buffer_gl0_inv; {load}")), Ok(7));

    let bare =
        kernel("k0", 32, &pair(&format!("{store}; s_barrier"), &format!("s_barrier; {load}")));
    let one_unit = bare.replace(".end_amdhsa", ".amdhsa_workgroup_processor_mode 0\n.end_amdhsa");
    assert_eq!(outcome(&Module::assemble(&one_unit, 32), 1), Ok(7));
}

#[test]
fn a_flag_passes_its_data_only_after_a_release() {
    let reader = format!("{}; {ACQUIRE}; global_load_b32 v3, v1, {DATA}", spin(FLAG, "glc"));
    let flags = [
        format!("global_store_b32 v1, v2, {FLAG}"),
        format!("global_store_b32 v1, v2, {FLAG}; s_waitcnt_vscnt null, 0"),
        format!("global_atomic_swap_b32 v5, v1, v2, {FLAG} glc"),
    ];
    for flag in flags {
        let writer = |release| format!("global_store_b32 v1, v2, {DATA}; {release}; {flag}");
        for between in [between_waves, between_workgroups] {
            assert_eq!(between(&writer(RELEASE), &reader), Ok(7), "{flag}");
            assert_eq!(between(&writer("s_waitcnt 0"), &reader), Ok(0), "{flag}");
        }
    }
}

/// The writer of data that the reader has had the time to cache.
fn late_writer() -> String {
    let store = |to| format!("global_store_b32 v1, v2, {to}");
    format!("{}; {}; {RELEASE}; {}", spin(READY, "glc"), store(DATA), store(FLAG))
}

fn late_reader(first: &str, then: &str) -> String {
    format!("{first}; s_waitcnt 0; global_store_b32 v1, v2, {READY}; {}; {then}", spin(FLAG, "glc"))
}

#[test]
fn a_cached_line_stays_until_an_acquire_of_the_right_scope() {
    let (writer, load) = (late_writer(), format!("global_load_b32 v3, v1, {DATA}"));
    let neighbour = format!("{load} offset:64");
    for (then, near, far) in [
        (load.clone(), 0, 0),
        (format!("global_load_u8 v3, v1, {DATA}"), 0, 0),
        (format!("buffer_gl1_inv; {load}"), 0, 0),
        (format!("buffer_gl0_inv; {load}"), 7, 0),
        (format!("{ACQUIRE}; {load}"), 7, 7),
        (format!("{load} glc"), 7, 7),
        (format!("{load} glc; {load}"), 7, 7),
        (format!("global_atomic_or_b32 v3, v1, v1, {DATA} glc"), 7, 7),
    ] {
        let reader = late_reader(&neighbour, &then);
        assert_eq!(between_waves(&writer, &reader), Ok(near), "{then}");
        assert_eq!(between_workgroups(&writer, &reader), Ok(far), "{then}");
    }
    assert_eq!(between_workgroups(&writer, &late_reader("", &load)), Ok(7), "never cached");
}

#[test]
fn no_fence_invalidates_the_scalar_cache() {
    let load = "s_load_b32 s9, s[0:1]";
    for (first, then, expected) in [(load, ACQUIRE, 0), (load, "s_dcache_inv", 7), ("", "", 7)] {
        let then = format!("{then}; {load}; s_waitcnt 0; v_mov_b32 v3, s9");
        assert_eq!(between_workgroups(&late_writer(), &late_reader(first, &then)), Ok(expected));
    }
}

#[test]
fn a_spin_must_get_past_the_caches() {
    let with = |bits: &str| {
        let first = format!("global_load_b32 v3, v1, {DATA}");
        let then = format!("{}; v_mov_b32 v3, v4", spin(DATA, bits));
        between_workgroups(&late_writer(), &late_reader(&first, &then))
    };
    assert_eq!(with("glc"), Ok(7));
    assert_eq!(with(&format!("; s_waitcnt 0; {ACQUIRE}")), Ok(7));
    assert!(matches!(with(""), Err(Violation::StaleSpin { .. })));
    // Other loads evict the line in the end.
    assert_eq!(with(&format!("; global_load_b32 v5, v1, {ANSWER}")), Ok(7));
}

#[test]
fn the_seed_decides_the_order_of_waves_and_workgroups() {
    let code = "v_mov_b32 v1, 0; v_mov_b32 v2, 4; s_mov_mask exec, 1; v_lshl_add_u32 v0, s2, 7, v0
        global_atomic_add_u32 v3, v1, v2, s[0:1] glc; s_waitcnt 0; global_store_b32 v3, v0, s[0:1] offset:4";
    let module = kernels(32, &[code]);
    let order = |seed, workgroups| {
        let (device, mut arrivals) = (strict(seed), [0u32; 5]);
        let grid = |at| dispatch(workgroups, 128 / workgroups, at);
        with_mapped(&device, &mut arrivals, |at| module.run(&device, "k0", &grid(at))).unwrap();
        arrivals
    };
    for workgroups in [1, 4] {
        assert!(SEEDS.into_iter().all(|seed| order(seed, workgroups) == order(seed, workgroups)));
        let firsts: HashSet<_> = (1..64).map(|seed| order(seed, workgroups)[1]).collect();
        assert_eq!(firsts.len(), 4);
    }
}

#[test]
fn float_atomics_need_coarse_grained_memory() {
    let operations = ["add_f32", "max_f32", "add_u32"];
    let module = kernels(
        32,
        &operations.map(|it| format!("v_mov_b32 v1, 0; global_atomic_{it} v1, v0, s[0:1]")),
    );
    let mut word = 0u32;
    let range = range_of(&raw mut word, 4);
    let run = |device: Device, grain, name| {
        // SAFETY: the word outlives the device.
        unsafe { device.memory().map(range.clone(), Access::ReadWrite, grain) };
        module.run(&device, name, &dispatch(1, 32, range.start)).err().map(|fault| fault.kind)
    };
    for name in ["k0", "k1"] {
        let lost = Violation::FloatAtomic { address: range.start };
        assert_eq!(run(strict(1), Grain::Fine, name), Some(lost.into()));
        assert_eq!(run(strict(1), Grain::Coarse, name), None);
        assert_eq!(run(devices().next().unwrap(), Grain::Fine, name), None);
    }
    assert_eq!(run(strict(1), Grain::Fine, "k2"), None);
}

#[test]
fn gfx10_and_gfx12_need_their_own_fences_around_a_barrier() {
    let [gfx10, _, gfx12] = generations();
    let split = "s_barrier_signal -1; s_barrier_wait -1";
    for (gpu, barrier, [release, weak_release], [acquire, weak_acquire], coherent) in [
        (
            gfx10,
            "s_barrier",
            ["s_waitcnt_vscnt null, 0", "s_waitcnt 0"],
            ["buffer_gl0_inv", "buffer_gl1_inv"],
            "glc",
        ),
        (
            gfx12,
            split,
            ["s_wait_storecnt 0", "s_wait_loadcnt_dscnt 0"],
            ["global_inv scope:SCOPE_SE", "global_inv"],
            "scope:SCOPE_SE",
        ),
    ] {
        let with = |release: &str, acquire: &str, bits: &str| {
            let writer = format!("global_store_b32 v1, v2, {DATA}; {release}; {barrier}");
            let code = pair(
                &writer,
                &format!("{barrier}; {acquire}; global_load_b32 v3, v1, {DATA} {bits}"),
            );
            // gfx12 has the workgroup's number elsewhere, and there is only one.
            outcome(&kernels_for(gpu, 32, &[format!("s_mov_b32 s2, 0; {code}")]), 1)
        };
        assert_eq!([with(release, acquire, ""), with(release, "", coherent)], [Ok(7), Ok(7)]);
        assert!(matches!(with(weak_release, acquire, ""), Err(Violation::UnwaitedStore { .. })));
        assert!(matches!(
            with(release, weak_acquire, ""),
            Err(Violation::StaleAfterBarrier { .. })
        ));
    }
}
