//! Interfaces, whole diagnostics, the passes and the validator.

use crate::op::{Control, Op, Space};
use crate::program::{Label, Operand, Program, Register};
use crate::system::Service;
use crate::validate::validate;
use crate::*;

const TRAP_FLAG: &str = Service::Failure.name();
const HEADER: &str = ".version 8.1\n.target sm_86\n.address_size 64\n";

fn load(text: &str) -> Result<Module, Diagnostic> {
    Module::parse(format!("{HEADER}{text}"))
}

/// A module whose kernel `k` has `body` on line 6.
fn kernel(declarations: &str, body: &str) -> Module {
    let registers = ".reg .pred p; .reg .b16 h; .reg .b32 r<4>; .reg .b64 a; .reg .f32 f;";
    load(&format!("{declarations}\n.entry k(.param .u64 x) {{ {registers}\n{body}\n}}")).unwrap()
}

fn lowered(body: &str) -> Program {
    Program::clone(&kernel(".shared .b32 s;", body).lower("k").unwrap())
}

#[test]
fn kernels_have_natural_layouts_and_bounds() {
    let module = load(
        ".entry k(.param .u8 a, .param .align 16 .b8 b[20], .param .u16 c,
                  .param .u64 .ptr .align 1 d, .param .u8 e) .maxntid 64, 2 {}
         .extern .entry declared(); .func f() {}",
    );
    let [k] = &module.unwrap().interface().kernels.clone()[..] else { panic!("one kernel") };
    let places: Vec<_> = k.parameters.iter().map(|p| (p.offset, p.size)).collect();
    assert_eq!(places, [(0, 1), (16, 20), (36, 2), (40, 8), (48, 1)]);
    assert_eq!((k.parameter_bytes, k.split_grid_offset()), (49, 52));
    assert_eq!((k.max_threads, k.required_threads), (Some([64, 2, 1]), None));
}

#[test]
fn variables_have_their_bytes_and_pointers() {
    let module = load(
        ".extern .global .u64 p[2]; .shared .b8 s[4];
         .const .align 8 .s16 t[3][2] = {{1}, {-2, 3}};
         .global .attribute(.managed) .u64 p[] = {7, generic(later)-4};
         .global .v2 .f32 later = {1.0, 0f80000000};",
    )
    .unwrap();
    let [t, p, later] = &module.interface().variables[..] else { panic!("three variables") };
    assert_eq!((t.space, t.size, t.align), (VariableSpace::Const, 12, 8));
    assert_eq!(t.initial, [1, 0, 0, 0, 0xfe, 0xff, 3, 0]);
    assert_eq!((p.size, p.managed, p.initial[0]), (16, true, 7));
    assert_eq!(p.pointers, [Pointer { offset: 8, target: 2, addend: -4, bytes: 0..8 }]);
    assert_eq!((later.align, &later.initial[..]), (8, &[0, 0, 0x80, 0x3f, 0, 0, 0, 0x80][..]));
}

#[test]
fn only_a_module_that_traps_has_the_flag() {
    assert!(kernel("", "ret;").interface().variable(TRAP_FLAG).is_none());
    let module = kernel("", "@p trap;");
    assert_eq!(module.interface().variable(TRAP_FLAG).unwrap().size, Service::BYTES);
    assert!(module.lower("k").unwrap().statics.iter().any(|it| it.name == TRAP_FLAG));
}

#[test]
fn faults_of_the_whole_module() {
    for (text, message) in [
        (
            ".entry k() {\n\tmov.u32 \t%r1 %r2;\r\n}",
            "malformed PTX in kernel k at line 5: expected `,` or `;`, found `%r2`: `mov.u32 %r1 %r2;`",
        ),
        (
            ".entry k() { ret;\n\n",
            "malformed PTX in kernel k at line 4: expected a statement or `}`, found the end of the text: `.entry k() { ret;`",
        ),
        (
            ".global .u8 a;\n.entry a() {}",
            "malformed PTX at line 5: `a` is defined twice: `.entry a`",
        ),
        (
            ".global .u8 a[1] = {1, 2};",
            "malformed PTX at line 4: the initialiser does not fit the variable: `.global .u8 a[1]`",
        ),
        (".global .u64 a = b;", "malformed PTX at line 4: `b` is not declared: `.global .u64 a`"),
        (
            ".global .u64 a[1<<62];",
            "unsupported PTX at line 4: a variable may have at most 1099511627776 bytes, aligned to at most 1048576: `.global .u64 a[1<<62]`",
        ),
        (
            ".entry k(.param .b8 a[40000]) {}",
            "malformed PTX at line 4: the parameters take more than 32764 bytes: `.param .b8 a[40000]`",
        ),
    ] {
        assert_eq!(load(text).unwrap_err().to_string(), message);
    }
    assert_eq!(
        Module::parse(".version 3.2 .target sm_30 .address_size 32".into())
            .unwrap_err()
            .to_string(),
        "unsupported PTX at line 1: 32-bit addresses are not supported: `.target sm_30 .address_size 32`"
    );
}

#[test]
fn faults_of_one_kernel() {
    let declarations = ".extern .func vprintf(); .extern .func __profile(); .global .texref t; \
        .extern .func elsewhere(); .func g(.param .u64 v) {} \
        .global .u64 table = elsewhere; .global .u64 object = table;";
    let malformed = [
        ("frob.u32 r0;", "`frob` is not an instruction"),
        ("add.s32 r0, r1, r4;", "`r4` is not declared"),
        ("add.s32 r0, r1;", "wrong number of operands"),
        ("add.s32 r0, r1, a;", "a `.b64` register is used as `.s32`"),
        ("add.s32 r0, r1, 1.5;", "an operand is not of type `.s32`"),
        ("add.f32 f, f, x;", "an operand is not of type `.f32`"),
        ("add.s32 1, r1, r2;", "a destination must be a register"),
        ("add r0, r1, r2;", "`add` needs a type"),
        ("mul.s32 r0, r1, r2;", "`mul` needs one of `.lo`, `.hi`, `.wide`"),
        ("@r0 ret;", "a `.b32` register is used as `.pred`"),
        ("bra nowhere;", "`nowhere` is not a label"),
        ("ld.global.u32 h, [a];", "a `.b16` register is used as `.u32`"),
        ("ld.global.u32 r0, a;", "expected an address"),
        ("st.param.u64 [x], a;", "constants and a kernel's parameters are read-only"),
        ("call g, (r0);", "the call does not fit the parameters of `g`"),
        ("suq.width.b32 r0, [t];", "expected a `.surfref` or a 64-bit register"),
        (
            "tex.3d.v4.f32.f32 {f, f, f, f}, [t, {f, f, f, f, f}];",
            "a vector does not fit the geometry",
        ),
        ("tex.1d.v2.f32.f32 {f, f}, [t, f];", "`tex` gives four values"),
        ("tex.1d.v4.f32.s32 {f, f, f, f}, [t, r0], {r1}, f;", "wrong number of operands"),
        ("suld.b.1d.b32 r0, [a, r0];", "`suld` needs one of `.trap`, `.clamp`, `.zero`"),
        ("sust.b.1d.v4.b64.trap [a, r0], {a, a, a, a};", "the vector is too long for a surface"),
        ("call k;", "`k` is not a `.func`"),
        ("call vprintf;", "the call does not fit the parameters of `vprintf`"),
        ("mov.u64 a, vprintf;", "`vprintf` is a system call, and has no address"),
        ("call a, (), r0;", "`r0` is no prototype or table of functions"),
    ];
    let unsupported = [
        ("wgmma.fence.sync.aligned;", "`wgmma` is not supported"),
        ("cvt.rn.satfinite.e4m3x2.f32 h, f, f;", "`cvt` with `.e4m3x2` is not supported"),
        ("cvt.rn.f16x2.e5m2x2 r0, h;", "`cvt` with `.e5m2x2` is not supported"),
        ("ld.shared::cluster.u32 r0, [a];", "`ld` with `.shared::cluster` is not supported"),
        ("call __profile;", "`__profile` signals NVIDIA's profiler, which is not here"),
        ("call elsewhere;", "`elsewhere` is not defined in any PTX of the module"),
        (
            "barrier.cluster.arrive;",
            "`barrier.cluster` that arrives and waits apart is not supported",
        ),
        (
            "barrier.cluster.wait;",
            "`barrier.cluster` that arrives and waits apart is not supported",
        ),
        ("mov.u32 r0, %aggr_smem_size;", "`%aggr_smem_size` is not supported"),
        (
            "tex.2dms.v4.f32.s32 {f, f, f, f}, [t, {r0, r1, r2, r2}];",
            "CUDA cannot create a multisample texture",
        ),
        (
            "mov.u64 a, object;",
            "`object` is initialised with the address of something that no PTX of the module defines",
        ),
    ];
    for (kind, cases) in [("malformed", &malformed[..]), ("unsupported", &unsupported[..])] {
        for (body, message) in cases {
            assert_eq!(
                kernel(declarations, body).lower("k").unwrap_err().to_string(),
                format!("{kind} PTX in kernel k at line 6: {message}: `{body}`")
            );
        }
    }
}

#[test]
fn a_kernel_fails_alone_and_with_its_callees() {
    let source = ".version 9.4\n.target sm_120a\n.func newer() {\n future.x::y [%a], {%b};\n}
        .entry bad() { call newer; } .entry good() { ret; }";
    let module = Module::parse(source.into()).unwrap();
    assert_eq!((module.interface().version, module.interface().target), ((9, 4), 120));
    assert!(module.lower("good").is_ok());
    assert_eq!(
        module.lower("bad").unwrap_err().to_string(),
        "unsupported PTX in kernel bad at line 4: `future` is not supported: `future.x::y [%a], {%b};`"
    );
}

#[test]
fn implicit_widths_become_conversions() {
    let printed = lowered("@!p ld.shared.s8 r0, [s+2];").to_string();
    let lines: Vec<_> = printed.lines().filter(|line| line.contains('@')).collect();
    assert!(lines[0].starts_with("  @!r1 r3:s8 = Memory(") && lines[0].ends_with(" static0+0"));
    assert!(lines[1].starts_with("  @!r1 r2:b32 = Convert(Convert { to: B32, from: S8,"));
}

#[test]
fn generic_accesses_are_global_unless_a_window_is_exposed() {
    let space = |body| match lowered(body).functions[0].body[0].op {
        Op::Memory(access) => access.space,
        ref other => panic!("{other:?}"),
    };
    assert_eq!(space("ld.u32 r0, [a]; cvta.global.u64 a, a;"), Space::Global);
    assert_eq!(space("ld.u32 r0, [a]; cvta.shared.u64 a, s;"), Space::Generic);
    assert_eq!(space("ld.u32 r0, [a]; cvta.local.u64 a, a;"), Space::Generic);
    assert_eq!(space("ld.u32 r0, [s];"), Space::Shared);
}

#[test]
fn the_hardware_flushes_only_if_nothing_needs_subnormals() {
    for (other, flushes) in [
        ("cvt.rn.f16.f32 h, f;", true),
        ("atom.global.add.f32 f, [a], f;", true),
        ("cvt.rp.ftz.f16.f32 h, f;", false),
        ("atom.shared.add.f32 f, [s], f;", false),
        ("setp.lt.f32 p, f, f;", false),
        ("neg.bf16 h, h;", false),
    ] {
        assert_eq!(
            lowered(&format!("mul.ftz.f32 f, f, f; {other}")).flushes_f32,
            flushes,
            "{other}"
        );
    }
    assert!(!lowered("ex2.approx.ftz.f32 f, f;").flushes_f32);
}

#[test]
fn only_an_early_exit_that_varies_and_writes_is_moved() {
    let is_moved = |index: &str, way_out: &str| {
        let body = format!(
            "mov.u32 r0, {index}; setp.eq.u32 p, r0, 3; @p bra out; bar.sync 0; out: {way_out}"
        );
        lowered(&body).to_string().contains("WarpBarrier")
    };
    assert!(is_moved("%tid.x", "st.shared.u32 [s], 0;"));
    assert!(!is_moved("%ctaid.x", "st.shared.u32 [s], 0;"));
    assert!(!is_moved("%tid.x", "ret;"));
    assert!(!is_moved("%tid.x", "activemask.b32 r0; st.shared.u32 [s], r0;"));
}

#[test]
fn the_validator_refuses_broken_programs() {
    type Damage = fn(&mut program::Function);
    let damages: [(Damage, &str); 6] = [
        (|f| f.body[0].inputs.clear(), "wrong number of operands"),
        (|f| f.body[0].results[0] = Some(Register(0)), "a register of the wrong width"),
        (|f| f.body[0].guard = Some(Operand::Not(Register(99))), "a register of the wrong width"),
        (|f| f.label_count += 1, "a label is not placed exactly once"),
        (|f| f.body[1].op = Op::Control(Control::Branch(Label(9))), "a branch to no label"),
        (|f| drop(f.body.pop()), "the body does not end in a return"),
    ];
    for (damage, message) in damages {
        let mut program = lowered("add.s32 r0, r1, 1; ret;");
        damage(&mut program.functions[0]);
        let diagnostic = validate(program).unwrap_err().quoting("");
        assert_eq!(diagnostic.kind, DiagnosticKind::Internal);
        assert_eq!(diagnostic.message, format!("invalid IR: {message}"));
    }
}

#[test]
fn large_counts_and_long_chains_cost_little() {
    assert_eq!(
        lowered(".reg .b32 %x<100000000>; mov.b32 %x99999999, 0;").functions[0].registers.len(),
        2
    );
    let chain: String = (0..5000).map(|n| format!(".func f{n}() {{ call f{}; }}", n + 1)).collect();
    let module = kernel(&format!("{chain} .func f5000() {{}}"), "call f0;");
    assert_eq!(module.lower("k").unwrap().functions.len(), 5002);
    let deep = kernel("", &format!("{}{}", "{".repeat(300), "}".repeat(300))).lower("k");
    assert_eq!(deep.unwrap_err().message, "scopes are nested more than 256 deep");
}

#[test]
fn the_survey_refuses_just_what_lowering_refuses() {
    let module = load(
        ".shared .b8 big[40000];
         .func ping(); .func pong() { call ping; } .func ping() { call pong; }
         .func bad() { frobnicate; }
         .func unused() { frobnicate; }
         .func middle() { call ping; call bad; }
         .func wide(.param .b64 x) {}
         .func misfit() { .param .b32 x; call wide, (x); }
         .func uses_big() { st.shared.u8 [big], 0; }
         .func has_own() { .shared .b8 s[40000]; st.shared.u8 [s], 0; }
         .func deep_stack() { .local .b8 l[600000]; st.local.u8 [l], 0; }
         .entry recursive() { call ping; }
         .entry own() { call middle; twiddle; }
         .entry far() { call middle; }
         .entry near() { call middle; call misfit; }
         .entry shared_once() { st.shared.u8 [big], 0; call uses_big; }
         .entry shared_twice() { .shared .b8 s[40000]; st.shared.u8 [s], 0; call has_own; }
         .entry stack() { call deep_stack; }",
    )
    .unwrap();
    let found = module.untranslatable();
    let places: Vec<_> = found.iter().map(|it| (it.kernel.as_deref().unwrap(), it.line)).collect();
    assert_eq!(
        places,
        [
            ("own", Some(15)),
            ("far", Some(6)),
            ("near", Some(10)),
            ("shared_twice", None),
            ("stack", None)
        ]
    );
    for kernel in &module.interface().kernels {
        let surveyed = found.iter().find(|it| it.kernel.as_ref() == Some(&kernel.name));
        assert_eq!(module.lower(&kernel.name).is_err(), surveyed.is_some(), "{}", kernel.name);
        if kernel.name != "near" {
            assert_eq!(module.lower(&kernel.name).err().as_ref(), surveyed);
        }
    }
}
