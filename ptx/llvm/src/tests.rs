//! What the generated code looks like. What it computes is tested by running it, in `tests/ptx`.

use super::*;

const LANGUAGE: &str = include_str!("../../../tests/ptx/language.ptx");

fn options(gfx: &str, split_grid: bool) -> Options {
    Options { gfx: gfx.into(), split_grid, ..Options::default() }
}

/// A module whose kernel `k` runs `body` with `a` holding a pointer of the thread's own.
fn kernel(body: &str) -> Module {
    let source = format!(
        ".version 8.1\n.target sm_90\n.address_size 64\n.global .u32 counter;
         .entry k(.param .u64 x, .param .u8 y) {{
             .reg .b16 h; .reg .b32 r; .reg .b64 a, d; .reg .f32 f;
             ld.param.u64 a, [x]; mov.u32 r, %tid.x; mad.wide.u32 a, r, 8, a; {body} }}"
    );
    Module::parse(source).unwrap()
}

fn assembly(module: &Module, options: &Options) -> String {
    String::from_utf8(translate(module, Kernels::All, options, Some(FileType::Assembly)).unwrap().0)
        .unwrap()
}

fn code(body: &str) -> String {
    assembly(&kernel(body), &options("gfx1101", false))
}

#[test]
fn global_pointers_become_global_accesses() {
    for space in [".global", ""] {
        let code = code(&format!(
            "ld{space}.u64 d, [a]; ld{space}.u32 r, [d+8]; st{space}.u32 [a], r; red{space}.add.u32 [d], r;"
        ));
        for wanted in
            ["global_load_b64", "global_load_b32", "global_store_b32", "global_atomic_add"]
        {
            assert!(code.contains(wanted), "no {wanted} in {code}");
        }
        assert!(!code.contains("\tflat_") && !code.contains("\tscratch_"), "{code}");
    }
}

#[test]
fn a_barrier_for_shared_memory_leaves_loads_the_scalar_cache() {
    let code = code(
        ".shared .b32 s; st.shared.u32 [s], r; bar.sync 0;
         ld.param.u64 d, [x]; ld.global.u32 r, [d+64]; st.global.u32 [a], r;",
    );
    assert!(code.contains("s_barrier") && !code.contains("global_load"), "{code}");
}

#[test]
fn a_barrier_at_the_top_of_a_loop_waits_for_stores() {
    let body = ".reg .pred p; again: bar.sync 0; st.global.u32 [a], r;
         sub.u32 r, r, 1; setp.ne.u32 p, r, 0; @p bra again;";
    for (gfx, wait) in [("gfx1010", "vscnt"), ("gfx1030", "vscnt"), ("gfx1201", "storecnt")] {
        let code = assembly(&kernel(body), &options(gfx, false));
        assert!(code.split("s_barrier").next().unwrap().contains(wait), "{code}");
    }
}

#[test]
fn a_simple_kernel_is_as_short_as_a_native_one() {
    let code =
        code("ld.global.f32 f, [a]; mul.f32 f, f, 3.0; add.f32 f, f, 1.0; st.global.f32 [a], f;");
    let vector: Vec<_> = code.lines().filter(|line| line.starts_with("\tv_")).collect();
    // Masking the thread's index, scaling it, and one fused multiply-add.
    assert!(vector.len() <= 3 && vector.iter().any(|line| line.contains("v_fma")), "{code}");
}

#[test]
fn fast_mathematics_uses_the_flushing_mode() {
    let code = code("ld.global.f32 f, [a]; fma.rn.ftz.f32 f, f, f, f; st.global.f32 [a], f;");
    assert!(
        code.contains(".amdhsa_float_denorm_mode_32 0") && !code.contains("v_cndmask"),
        "{code}"
    );
}

#[test]
fn barriers_and_fences_wait_for_memory() {
    let between = |instruction| {
        let code = code(&format!(
            "st.global.u32 [a], r; {instruction} ld.global.u32 r, [a+512]; st.global.u32 [a+4], r;"
        ));
        code[code.find("global_store").unwrap()..code.find("global_load").unwrap()].to_owned()
    };
    let (barrier, fence) = (between("bar.sync 0;"), between("membar.gl;"));
    assert!(barrier.find("s_waitcnt_vscnt").unwrap() < barrier.find("s_barrier").unwrap());
    assert!(barrier.contains("buffer_gl0_inv"), "{barrier}");
    assert!(fence.contains("s_waitcnt_vscnt") && fence.contains("buffer_gl1_inv"), "{fence}");
}

#[test]
fn the_object_is_version_5_with_waves_of_32_and_variables_in_the_got() {
    let code = code("st.global.u32 [counter], r;");
    for wanted in [".amdhsa_code_object_version 5", ".wavefront_size: 32", "counter@gotpcrel32@lo"]
    {
        assert!(code.contains(wanted), "no {wanted} in {code}");
    }
}

#[test]
fn a_split_grid_has_two_more_arguments() {
    let module = kernel("mov.u32 r, %nctaid.x; st.global.u32 [a], r;");
    let offsets = |split_grid| {
        let code = assembly(&module, &options("gfx1101", split_grid));
        let explicit = code.split("- .offset:").filter(|argument| argument.contains("by_value"));
        explicit
            .map(|rest| rest.split_whitespace().next().unwrap().parse().unwrap())
            .collect::<Vec<u32>>()
    };
    let first = module.interface().kernels[0].split_grid_offset();
    assert_eq!((offsets(false), offsets(true)), (vec![0, 8], vec![0, 8, first, first + 4]));
}

#[test]
fn each_generation_compiles_what_differs_between_them() {
    let module = kernel(
        "ld.global.f32 f, [a]; rcp.approx.f32 f, f; fma.rm.f32 f, f, f, f; dp4a.s32.s32 r, f, r, r;
         dp4a.u32.s32 r, r, r, r; shfl.sync.bfly.b32 r, r, 1, 31, -1; bar.sync 0; mov.u64 d, %clock64;
         add.rz.f64 d, d, d; atom.global.add.f64 d, [a], d; st.global.u32 [a], r;",
    );
    let language = Module::parse(LANGUAGE.into()).unwrap();
    for gfx in ["gfx1010:xnack-", "gfx1030", "gfx1151", "gfx1201"] {
        for module in [&module, &language] {
            assert!(
                compile(module, Kernels::All, &options(gfx, true)).unwrap().starts_with(b"\x7fELF")
            );
        }
    }
}

#[test]
fn what_a_gpu_cannot_hold_is_a_diagnostic() {
    let error =
        |body, gfx| compile(&kernel(body), Kernels::One("k"), &options(gfx, false)).unwrap_err();
    assert!(
        error("", "gfx90a")
            .message
            .starts_with("cannot compile for `gfx90a`; the GPUs with waves of 32 are gfx1010, ")
    );
    assert_eq!(
        error(".shared .b8 s[70000]; st.shared.u8 [s], h;", "gfx1101").to_string(),
        "unsupported PTX in kernel k: it needs 70000 bytes of shared memory, and the limit is 65536"
    );
    // This one only LLVM finds.
    let stack = error(".local .b8 l[500000]; mov.u64 d, l; st.global.u64 [a], d;", "gfx1101");
    assert_eq!(stack.kind, DiagnosticKind::Unsupported, "{stack}");
}

/// Swaps each word of a module for others: whatever comes of it, the fault is never ours.
#[test]
fn damaged_text_never_gives_an_internal_error() {
    let words: Vec<_> = LANGUAGE.split_inclusive([' ', '.', ',', ';', '[', '(']).collect();
    let mut refused = 0;
    for index in (0..words.len()).filter(|&index| !words[index].trim().is_empty()) {
        let mut damaged = words.clone();
        damaged[index] = words[(index * 31 + 7) % words.len()];
        let outcome = Module::parse(damaged.concat()).and_then(|module| {
            module
                .interface()
                .kernels
                .iter()
                .try_for_each(|kernel| module.lower(&kernel.name).map(drop))
        });
        if let Err(diagnostic) = outcome {
            assert_ne!(diagnostic.kind, DiagnosticKind::Internal, "{diagnostic}");
            refused += 1;
        }
    }
    assert!(refused > words.len() / 4);
}
