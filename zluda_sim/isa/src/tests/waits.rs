//! Strict mode's checks within one wave: waits for loads, and the hazards of the vector ALU.

use super::harness::{dispatch, generations, gfx1101, kernels, kernels_for, strict, with_mapped};
use crate::{Device, FaultKind, Gpu};

/// `v[20:21]` points to global memory, `v[22:23]` to LDS, and `v24` is 0.
const PROLOGUE: &str = "v_mov_b32 v20, s0; v_mov_b32 v21, s1; s_mov_b64 s[8:9], src_shared_base
    v_mov_b32 v22, 0; v_mov_b32 v23, s9; v_mov_b32 v24, 0";

/// A case is code with a `#` in it; what mends the code, in place of that; what is not enough
/// there; and the start of the fault's message without the mend.
fn check(wave_sizes: &[u32], cases: &[[&str; 4]]) {
    check_on(gfx1101(), wave_sizes, cases);
}

fn check_on(gpu: &'static Gpu, wave_sizes: &[u32], cases: &[[&str; 4]]) {
    let filled = |&[code, mend, too_little, _]: &[&str; 4]| {
        [mend, too_little].map(|filling| format!("{PROLOGUE}; {}", code.replace('#', filling)))
    };
    let codes: Vec<_> = cases.iter().flat_map(filled).collect();
    let (lenient, strict) = (Device::new(gpu), Device::new(gpu).strict(1));
    for &wave_size in wave_sizes {
        let module = kernels_for(gpu, wave_size, &codes);
        let run = |device, index: usize| {
            with_mapped(device, &mut [0u32; 1024], |at| {
                module.run(device, &format!("k{index}"), &dispatch(1, wave_size, at))
            })
        };
        for (index, case @ [.., message]) in cases.iter().enumerate() {
            let mended = run(&strict, 2 * index).unwrap_or_else(|it| panic!("{case:?}: {it}"));
            assert_eq!(Ok(mended), run(&lenient, 2 * index), "{case:?}");
            assert_eq!(run(&lenient, 2 * index + 1).err(), None, "{case:?}");
            let fault = run(&strict, 2 * index + 1).expect_err(&format!("{case:?}"));
            assert!(matches!(fault.kind, FaultKind::Strict(_)), "{case:?}: {fault}");
            assert!(fault.to_string().starts_with(message), "{case:?}: {fault}");
        }
    }
}

#[test]
fn every_kind_of_use_needs_its_wait() {
    let vector = [
        "v_mov_b32 v5, v1",
        "v_mov_b32 v1, 0",
        "v_add_f64 v[4:5], v[0:1], 1.0",
        "v_fmac_f32 v1, v2, v3",
        "v_add_f16 v4.l, v1.h, v2.l",
        "v_pk_add_f16 v4, v2, v1",
        "v_mov_b32_dpp v4, v1 row_shl:1",
        "v_readfirstlane_b32 s8, v1",
        "v_writelane_b32 v1, 0, 3",
        "v_cmp_eq_u32 vcc, 0, v1",
        "ds_store_b32 v24, v1",
        "ds_load_b32 v1, v24",
        "ds_bpermute_b32 v4, v1, v24",
        "global_store_b64 v24, v[0:1], s[0:1]",
        "global_load_b32 v1, v1, s[0:1]",
        "scratch_store_b32 v1, v24, off",
    ]
    .map(|user| format!("global_load_b32 v1, v24, s[0:1]; #; {user}"));
    let scalar = [
        "s_add_u32 s8, s13, 1",
        "s_mov_b32 s13, 0",
        "s_load_b32 s13, s[0:1]",
        "s_load_b32 s8, s[0:1], s13",
        "v_mov_b32 v1, s13",
        "v_readfirstlane_b32 s13, v0",
        "buffer_load_b32 v1, off, s[12:15], 0",
    ]
    .map(|user| format!("s_load_b32 s13, s[0:1]; s_mov_b64 s[14:15], 0; #; {user}"));
    let (loads, lgkm) = ("s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)");
    let vector = vector.iter().map(|it| [it, loads, lgkm, "v1 is used before `s_waitcnt vmcnt`"]);
    let scalar =
        scalar.iter().map(|it| [it, lgkm, loads, "s13 is used before `s_waitcnt lgkmcnt`"]);
    check(&[32, 64], &vector.chain(scalar).collect::<Vec<_>>());
    let wmma = "ds_load_b32 v7, v24; #; v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[8:15], 0";
    check(&[32], &[[wmma, lgkm, loads, "v7 is used"]]);
}

#[test]
fn a_count_covers_only_what_must_have_returned() {
    let (load, lds) = ("global_load_b32 v1, v24, s[0:1]", "ds_load_b32 v1, v24");
    let (vmcnt, lgkmcnt) =
        (|n| format!("s_waitcnt vmcnt({n})"), |n| format!("s_waitcnt lgkmcnt({n})"));
    let (by_vmcnt, by_lgkmcnt) =
        ("v1 is used before `s_waitcnt vmcnt`", "v1 is used before `s_waitcnt lgkmcnt`");
    let using = |code: &str| format!("{code}; #; v_mov_b32 v5, v1");
    let realtime = "sendmsg(MSG_RTN_GET_REALTIME)";
    check(
        &[32, 64],
        &[
            [
                &using(&format!("{load}; {load}; global_load_b32 v2, v24, s[0:1]")),
                &vmcnt(1),
                &vmcnt(2),
                by_vmcnt,
            ],
            // Stores have their own counter, and so have atomics that return nothing.
            [
                &using(&format!("{load}; global_store_b32 v24, v0, s[0:1]")),
                &vmcnt(0),
                &vmcnt(1),
                by_vmcnt,
            ],
            [
                &using(&format!("{load}; global_atomic_or_b32 v24, v0, s[0:1]")),
                &vmcnt(0),
                &vmcnt(1),
                by_vmcnt,
            ],
            [
                &using("global_atomic_or_b32 v1, v24, v0, s[0:1] glc"),
                "s_waitcnt_vmcnt null, 0",
                "s_waitcnt_vscnt null, 0",
                by_vmcnt,
            ],
            [&using(&format!("{lds}; ds_store_b32 v24, v0")), &lgkmcnt(1), &lgkmcnt(2), by_lgkmcnt],
            [&using("ds_swizzle_b32 v1, v0"), "s_waitcnt_lgkmcnt null, 0", &vmcnt(0), by_lgkmcnt],
            // A scalar load may return before an earlier load of either kind.
            [
                &using(&format!("{lds}; s_load_b32 s8, s[0:1]")),
                &lgkmcnt(0),
                &lgkmcnt(1),
                by_lgkmcnt,
            ],
            [
                "s_load_b32 s8, s[0:1]; s_load_b32 s9, s[0:1]; #; s_mov_b32 s10, s8",
                &lgkmcnt(0),
                &lgkmcnt(1),
                "s8 is",
            ],
            ["s_load_b32 vcc_lo, s[0:1]; #; s_cbranch_vccz 0", &lgkmcnt(0), "", "s106 is"],
            [
                &format!(
                    "s_sendmsg_rtn_b32 s8, {realtime}; s_sendmsg_rtn_b32 s9, {realtime}; #; s_mov_b32 s10, s8"
                ),
                &lgkmcnt(1),
                &lgkmcnt(2),
                "s8 is",
            ],
            [&using("flat_load_b32 v1, v[20:21]"), &vmcnt(0), &lgkmcnt(0), by_vmcnt],
            [&using("flat_load_b32 v1, v[22:23]"), &lgkmcnt(0), &vmcnt(0), by_lgkmcnt],
            [
                &using(
                    "v_writelane_b32 v21, s9, 3; v_writelane_b32 v20, 0, 3; flat_load_b32 v1, v[20:21]",
                ),
                "s_waitcnt 0",
                &vmcnt(0),
                by_lgkmcnt,
            ],
            // The counter cannot pass 63.
            [
                &using(load),
                ".rept 63; scratch_load_b32 v2, v24, off; .endr",
                ".rept 62; scratch_load_b32 v2, v24, off; .endr",
                by_vmcnt,
            ],
            [
                "global_load_d16_hi_b16 v1, v24, s[0:1]; #",
                "ds_store_b16 v24, v1",
                "ds_store_b16_d16_hi v24, v1",
                by_vmcnt,
            ],
            [
                &format!("#; {load}; s_branch 0; v_mov_b32 v5, v1"),
                "s_mov_mask exec, 0",
                "",
                by_vmcnt,
            ],
        ],
    );
}

#[test]
fn the_vector_alu_needs_distance_after_some_instructions() {
    let plain = |count| format!(".rept {count}; v_mov_b32 v9, 0; .endr");
    let (used, too_soon) = ("v_rcp_f32 v1, v0; #; v_mul_f32 v2, v1, v1", "v1 is read too soon");
    let wmma = "v_wmma_f32_16x16x16_f16";
    let first = format!("{wmma} v[8:15], v[8:15], v[8:15], 0");
    check(
        &[32],
        &[
            [
                used,
                "s_waitcnt_depctr 0xfff",
                "s_waitcnt_depctr 0xfffe; s_nop 7; s_waitcnt 0",
                too_soon,
            ],
            [used, &plain(6), &plain(5), too_soon],
            [used, "v_exp_f32 v8, v0; v_log_f32 v9, v0", "v_exp_f32 v8, v0", too_soon],
            [used, "ds_store_b32 v24, v0", "s_branch 0", too_soon],
            [
                "v_sqrt_f64 v[0:1], 2.0; #",
                "v_mov_b32 v3, v2",
                "v_dual_mov_b32 v3, v2 :: v_dual_mov_b32 v4, v1",
                too_soon,
            ],
            [
                &format!("{first}; #; {wmma} v[0:7], v[8:15], v[8:15], 0"),
                "v_nop",
                "s_nop 0",
                "v8 is the result of the WMMA",
            ],
            [
                &format!("{wmma} v[0:7], v[8:15], v[8:15], 0; {wmma} v[0:7], v[8:15], #"),
                "v[8:15], v[0:7]",
                "v[0:7], 0",
                "v0 is the result",
            ],
            [
                "v_cmpx_gt_u32 8, v0; #; v_permlane16_b32 v1, v0, 0, 0",
                &plain(1),
                "v_nop",
                "no vector instruction stands",
            ],
        ],
    );
}

#[test]
fn a_missing_wait_names_both_instructions() {
    let module = kernels(32, &["s_nop 0; ds_load_b32 v1, v0; s_nop 0; v_not_b32 v2, v1"]);
    let fault = module.run(&strict(1), "k0", &dispatch(1, 32, 0)).unwrap_err();
    let expected = format!(
        "v1 is used before `s_waitcnt lgkmcnt` has waited for the load at entry+0x4, in \
         `v_not_b32` at pc {:#x} (entry+0x10), wave 0 of workgroup [0, 0, 0]",
        fault.location.as_ref().unwrap().pc
    );
    assert_eq!(fault.to_string(), expected);
}

#[test]
fn gfx10_has_its_own_fields_for_the_counts() {
    let using = |code: &str| format!("{code}; #; v_mov_b32 v5, v1");
    let loads =
        "global_load_dword v1, v24, s[0:1]; .rept 20; global_load_dword v2, v24, s[0:1]; .endr";
    let half = "global_load_short_d16_hi v1, v24, s[0:1]; v_mov_b32_sdwa v5, v1 src0_sel:#";
    check_on(
        generations()[0],
        &[32, 64],
        &[
            [
                &using(loads),
                "s_waitcnt vmcnt(20)",
                "s_waitcnt vmcnt(21) lgkmcnt(0)",
                "v1 is used before `s_waitcnt vmcnt`",
            ],
            [
                &using("ds_read_b32 v1, v24; ds_read_b32 v2, v24"),
                "s_waitcnt lgkmcnt(1)",
                "s_waitcnt vmcnt(0) lgkmcnt(2)",
                "v1 is",
            ],
            [half, "WORD_0", "BYTE_2", "v1 is"],
        ],
    );
}

#[test]
fn gfx12_has_a_counter_for_each_kind() {
    let using = |code: &str| format!("{code}; #; v_mov_b32 v5, v1");
    let (load, lds) = (using("global_load_b32 v1, v24, s[0:1]"), using("ds_load_b32 v1, v24"));
    let wmma = "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[0:3], 0; #; v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[8:11], 0";
    check_on(
        generations()[2],
        &[32],
        &[
            [
                &load,
                "s_wait_loadcnt 0",
                "s_wait_storecnt_dscnt 0",
                "v1 is used before `s_wait_loadcnt`",
            ],
            [&load, "s_wait_loadcnt_dscnt 0x1", "s_wait_loadcnt_dscnt 0x100", "v1 is"],
            [
                &load,
                "global_inv scope:SCOPE_DEV; s_wait_loadcnt 1",
                "global_wb scope:SCOPE_SYS; s_wait_loadcnt 1",
                "v1 is",
            ],
            [&lds, "s_wait_dscnt 0", "s_wait_kmcnt 0", "v1 is used before `s_wait_dscnt`"],
            [&lds, "s_wait_storecnt_dscnt 0x100", "s_wait_storecnt_dscnt 0x1", "v1 is"],
            [
                "s_load_u8 s8, s[0:1]; #; s_cvt_f32_u32 s10, s8",
                "s_wait_kmcnt 0",
                "s_wait_dscnt 0",
                "s8 is used before `s_wait_kmcnt`",
            ],
            [wmma, "v_nop", "s_nop 0", "v8 is the result of the WMMA"],
        ],
    );
}
