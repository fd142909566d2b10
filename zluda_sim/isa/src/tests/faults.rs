//! Each kind of fault, beside the nearest thing that is allowed.

use super::harness::{Module, State, devices, dispatch, execute, kernel};
use crate::lower::{NOT_SIMULATED, UNKNOWN_OPCODE};
use crate::wave::POISON;
use crate::{Dispatch, FaultKind};

/// The fault that `code` has in its last instruction, if any.
fn fault(code: &str) -> Option<FaultKind> {
    let fault = execute(32, code, &State::default()).err()?;
    let last = code.rsplit("; ").next().unwrap().replace(".long ", "");
    let instruction = fault.location.unwrap().instruction;
    assert!(last.starts_with(&instruction), "`{code}` failed in `{instruction}`: {}", fault.kind);
    Some(fault.kind)
}

#[test]
fn global_accesses_must_stay_inside_an_allocation() {
    assert_eq!(fault("global_load_b64 v[0:1], v0, s[20:21] offset:2040"), None);
    let beyond = fault("global_load_b64 v[0:1], v0, s[20:21] offset:2041");
    assert!(matches!(beyond, Some(FaultKind::Memory { bytes: 8, write: false, .. })));
    let one_lane = fault("v_writelane_b32 v0, 2048, 17; global_store_b8 v0, v0, s[20:21]");
    assert!(matches!(one_lane, Some(FaultKind::Memory { bytes: 1, write: true, .. })));
    let null = |bytes, write| Some(FaultKind::Memory { address: 8, bytes, write });
    assert_eq!(fault("flat_atomic_add_u32 v[0:1], v0 offset:8"), null(4, true));
    assert_eq!(fault("s_load_b128 s[0:3], s[0:1], 8"), null(16, false));
    assert_eq!(fault("s_mov_b64 s[20:21], 8; buffer_load_u8 v0, off, s[20:23], 0"), null(1, false));
    assert_eq!(fault("s_mov_mask exec, 0; flat_load_b32 v0, v[0:1]"), None);
}

#[test]
fn code_is_read_only() {
    assert_eq!(fault("s_getpc_b64 s[0:1]; global_load_b32 v1, v0, s[0:1]"), None);
    let store = fault("s_getpc_b64 s[0:1]; global_store_b32 v0, v1, s[0:1]");
    assert!(matches!(store, Some(FaultKind::Memory { write: true, .. })));
}

#[test]
fn atomics_must_be_aligned() {
    assert_eq!(fault("ds_add_u64 v0, v[0:1] offset:4"), Some(FaultKind::Misaligned { address: 4 }));
}

#[test]
fn lds_and_scratch_end_where_the_dispatch_says() {
    assert_eq!(
        fault("ds_store_b32 v0, v0 offset:1020; scratch_store_b32 v0, v0, off offset:60"),
        None
    );
    assert_eq!(
        fault("ds_store_b32 v0, v0 offset:1021"),
        Some(FaultKind::Lds { address: 1021, size: 1024 })
    );
    assert_eq!(
        fault("ds_load_u8 v0, v0 offset:1024"),
        Some(FaultKind::Lds { address: 1024, size: 1024 })
    );
    let scratch = fault("scratch_load_b32 v0, v0, off offset:61");
    assert_eq!(scratch, Some(FaultKind::Scratch { address: 61, size: 64 }));
}

#[test]
fn registers_end_where_the_descriptor_says() {
    let beyond = |register| Some(FaultKind::Register { register, count: 32 });
    assert_eq!(fault("v_mov_b32 v0, v31; s_branch 1; v_mov_b32 v0, v32"), None);
    assert_eq!(fault("v_mov_b32 v0, v32"), beyond(32));
    assert_eq!(fault("v_add_f64 v[31:32], 0, 0"), beyond(32));
    assert_eq!(fault("ds_load_b128 v[30:33], v0"), beyond(33));
    assert_eq!(fault("s_mov_b32 m0, 40; v_movrels_b32 v0, v1"), beyond(41));
}

#[test]
fn fresh_registers_hold_poison() {
    let got = execute(64, "v_mov_b32 v0, v29; s_mov_b32 s0, s63", &State::default()).unwrap();
    assert_eq!((got.v[0], got.s[0]), ([POISON; 64], POISON));
    assert!(f32::from_bits(POISON).is_nan() && half::f16::from_bits(POISON as u16).is_nan());
}

#[test]
fn unknown_instructions_traps_and_wild_jumps_stop_the_wave() {
    assert_eq!(fault(".long 0xffffffff"), Some(UNKNOWN_OPCODE));
    assert_eq!(fault(".long 0x00000000"), Some(UNKNOWN_OPCODE));
    assert_eq!(fault("s_code_end"), Some(NOT_SIMULATED));
    assert_eq!(fault("buffer_load_format_x v0, off, s[20:23], 0"), Some(NOT_SIMULATED));
    assert_eq!(fault("s_trap 2"), Some(FaultKind::Trap { id: 2 }));
    assert_eq!(
        fault("s_mov_b64 s[0:1], 64; s_setpc_b64 s[0:1]"),
        Some(FaultKind::Jump { target: 64 })
    );
}

#[test]
fn wmma_operands_must_match_between_half_waves() {
    let multiply = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]";
    assert_eq!(
        fault(&format!("v_writelane_b32 v9, 1, 4; v_writelane_b32 v9, 1, 20; {multiply}")),
        None
    );
    let differing = fault(&format!("v_writelane_b32 v9, 1, 20; {multiply}"));
    assert_eq!(differing, Some(FaultKind::WmmaHalvesDiffer { register: 9 }));
}

#[test]
fn a_workgroup_must_fit() {
    let with = |name, vgprs: &str| kernel(name, 32, "").replace("vgpr 32", vgprs);
    let module = Module::assemble(&(with("fits", "vgpr 192") + &with("large", "vgpr 200")), 32);
    let device = devices().next().unwrap();
    let short_of = |name, dispatch: Dispatch| match module.run(&device, name, &dispatch) {
        Ok(_) => "nothing",
        Err(crate::Fault { kind: FaultKind::DoesNotFit { resource, .. }, location: None }) => {
            resource
        }
        Err(other) => panic!("{other}"),
    };
    let full = Dispatch { group_segment_size: 65536, ..dispatch(1, 1024, 0) };
    assert_eq!(short_of("fits", full.clone()), "nothing");
    assert_eq!(short_of("large", full.clone()), "vector registers per SIMD");
    assert_eq!(short_of("fits", dispatch(1, 1025, 0)), "work-items");
    assert_eq!(
        short_of("fits", Dispatch { group_segment_size: 65537, ..full.clone() }),
        "bytes of LDS"
    );
    let scratch = Dispatch { private_segment_size: 1 << 18, ..full };
    assert_eq!(short_of("fits", scratch), "bytes of scratch per wave");
    let cooperative = Dispatch { cooperative: true, ..dispatch(31, 1024, 0) };
    assert_eq!(short_of("fits", cooperative), "workgroups running at once");
    let empty = module.run(&device, "fits", &dispatch(1, 0, 0)).unwrap_err();
    assert!(matches!(empty.kind, FaultKind::InvalidDispatch(_)));
}

#[test]
fn a_fault_says_where_it_happened() {
    let code = "s_cmp_eq_u32 s2, 2; s_cbranch_scc0 2; ds_load_b32 v0, v0 offset:989";
    let module = Module::assemble(&kernel("reader", 32, code), 32);
    let fault = module.run(&devices().next().unwrap(), "reader", &dispatch(3, 64, 0)).unwrap_err();
    let expected = format!(
        "LDS access at 0x3fd is beyond the workgroup's 1024 bytes, in `ds_load_b32` at pc {:#x} \
         (entry+0x8), wave 1 of workgroup [2, 0, 0]",
        fault.location.as_ref().unwrap().pc
    );
    assert_eq!(fault.to_string(), expected);
}
