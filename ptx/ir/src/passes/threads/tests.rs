//! Which functions are rewritten or warned of. `tests/ptx` tests what they compute.

use crate::op::{Control, Op, SyncOp, SystemOp};
use crate::program::{Instruction, Program};
use crate::{Module, decode};

const REGISTERS: &str = ".reg .b32 t, r, v, m, n, i; .reg .b64 a, b; .reg .pred p, q;";
const SHUFFLE: &str = "shfl.sync.bfly.b32 v, v, 1, 31, -1;";
const LOCK: &str = "{ spin: atom.global.cas.b32 r, [a], 0, 1; setp.ne.u32 q, r, 0; @q bra spin; }";
const UNLOCK: &str = "st.volatile.global.u32 [a], 0;";

/// In `body`, `t` is `%tid.x`, `v` and `p` differ between lanes, and `n` and `a` do not.
fn module(functions: &str, body: &str) -> Module {
    let source = format!(
        ".version 8.0\n.target sm_86\n.address_size 64\n{functions}
         .entry k(.param .u64 x, .param .u32 y) {{ {REGISTERS}
             ld.param.u64 a, [x]; ld.param.u32 n, [y]; mov.u32 t, %tid.x; mov.u32 i, 0;
             mad.wide.u32 b, t, 4, a; ld.global.u32 v, [b]; setp.lt.s32 p, v, 0;\n{body} }}"
    );
    Module::parse(source).unwrap()
}

#[derive(Debug, PartialEq)]
enum Outcome {
    LeftAlone,
    Rewritten,
    Warned(String),
}
use Outcome::{LeftAlone, Rewritten, Warned};

fn before_and_after(module: &Module) -> (Program, Program) {
    let before = decode::program(&module.source, &module.index, "k").unwrap();
    let mut after = before.clone();
    super::run(&mut after);
    (before, Program::clone(&crate::validate::validate(after).unwrap()))
}

fn outcome_with(functions: &str, body: &str) -> Outcome {
    let module = module(functions, body);
    let (before, after) = before_and_after(&module);
    let size = |it: &Program| it.functions.iter().map(|it| it.body.len()).collect::<Vec<_>>();
    match module.warnings(&after).pop() {
        Some(warning) => Warned(warning.message),
        None if size(&before) == size(&after) => LeftAlone,
        None => Rewritten,
    }
}

#[track_caller]
fn assert_all(expected: &Outcome, bodies: &[String]) {
    for body in bodies {
        assert_eq!(outcome_with("", body), *expected, "{body:.300}");
    }
}

fn in_both_arms(code: &str) -> String {
    format!("{{ @p bra other; {code} bra join; other: {code} join: }}")
}

/// `condition` sets `q`.
fn shuffling_either_way(condition: &str) -> String {
    format!("{condition} {}", in_both_arms(SHUFFLE).replace("@p", "@q"))
}

#[test]
fn ordinary_warp_code_is_left_alone() {
    assert_all(
        &LeftAlone,
        &[
            format!("{SHUFFLE} bar.sync 0; {SHUFFLE}"),
            format!("@p ret; {SHUFFLE} bar.sync 0;"),
            format!("@p bra skip; st.global.u32 [b], v; skip: {SHUFFLE}"),
            format!("sum: add.u32 t, t, 32; setp.lt.u32 q, t, n; @q bra sum; {SHUFFLE}"),
            format!(
                "round: {SHUFFLE} bar.sync 0; add.u32 i, i, 1; setp.lt.u32 q, i, n; @q bra round;"
            ),
            format!(
                "round: {SHUFFLE} setp.lt.s32 q, v, 0; vote.sync.any.pred q, q, -1; @q bra round;"
            ),
            shuffling_either_way("setp.eq.u32 q, n, 0;"),
            shuffling_either_way("setp.lt.u32 q, t, 64;"),
            shuffling_either_way("shr.u32 r, t, 5; setp.eq.u32 q, r, n;"),
            shuffling_either_way("shfl.sync.idx.b32 r, v, 0, 31, -1; setp.eq.u32 q, r, 0;"),
        ],
    );
}

#[test]
fn masks_that_fit_their_branch_are_left_alone() {
    let shuffle = "shfl.sync.idx.b32 v, v, 0, 31";
    assert_all(
        &LeftAlone,
        &[
            in_both_arms(&format!("{{ .reg .b32 own; activemask.b32 own; {shuffle}, own; }}")),
            format!("vote.sync.ballot.b32 m, p, -1; @p {shuffle}, m; {SHUFFLE}"),
            format!("setp.lt.u32 q, t, 16; @q {shuffle}, 0xffff; {SHUFFLE}"),
            in_both_arms("vote.ballot.b32 v, p;"),
        ],
    );
}

#[test]
fn lanes_that_meet_from_different_places_take_turns() {
    assert_all(
        &Rewritten,
        &[
            in_both_arms(SHUFFLE),
            shuffling_either_way("setp.lt.u32 q, t, 48;"),
            in_both_arms("barrier.sync 0;"),
            in_both_arms("bar.warp.sync -1;"),
            format!("@p {SHUFFLE} @!p {SHUFFLE}"),
            format!(
                "round: setp.eq.u32 q, i, v; @q {SHUFFLE} add.u32 i, i, 1; setp.lt.u32 q, i, n; @q bra round;"
            ),
        ],
    );
}

#[test]
fn loops_that_get_on_or_wait_for_other_warps_are_left_alone() {
    let after = |code: &str| format!("again: {code} @q bra again; st.global.u32 [b], r;");
    assert_all(
        &LeftAlone,
        &[
            after(
                "add.u32 m, v, 1; atom.global.cas.b32 r, [a], v, m; setp.ne.u32 q, r, v; mov.u32 v, r;",
            ),
            after("atom.global.cas.b32 r, [b], 0, v; add.u64 b, b, 4; setp.ne.u32 q, r, 0;"),
            after("atom.global.add.u32 r, [a], 1; setp.lt.u32 q, r, n;"),
            after("ld.volatile.global.u32 r, [a]; setp.eq.u32 q, r, 0;"),
            "setp.ne.u32 p, t, 0; @p bra all; red.global.add.u32 [a], 1;
         again: ld.acquire.gpu.global.u32 r, [a]; setp.ne.u32 q, r, n; @q bra again;
         all: bar.sync 0; st.global.u32 [b], v;"
                .into(),
        ],
    );
}

#[test]
fn a_barrier_of_the_grid_in_a_loop_is_not_rewritten() {
    let body =
        "round: @p trap; st.global.u32 [b], v; barrier.sync 0; setp.ne.u32 q, t, 0; @q bra all;
        { .reg .pred early; atom.release.gpu.global.add.u32 m, [a], 1;
          again: ld.acquire.gpu.global.u32 r, [a]; setp.eq.u32 early, r, m; @early bra again; }
        all: barrier.sync 0;
        { .reg .pred more; add.u32 i, i, 1; setp.lt.u32 more, i, n; @more bra round; }";
    let (_, after) = before_and_after(&module("", body));
    assert!(after.functions[0].body.iter().all(|it| it.op != Op::Sync(SyncOp::WarpBarrier)));
}

#[test]
fn locks_take_turns() {
    assert_all(&Rewritten, &[
        format!("{LOCK} {UNLOCK}"),
format!("@p bra wait; {UNLOCK} ret; wait: {LOCK}"),
        format!("again: atom.global.exch.b32 r, [a], 1; setp.ne.u32 q, r, 0; @!q {UNLOCK} @q bra again;"),
        format!("@p bra set; again: ld.volatile.global.u32 r, [a]; setp.ne.u32 q, r, 0; @q bra again; ret; set: {UNLOCK}"),
        "again: add.u64 b, b, 4; atom.global.cas.b32 r, [b], 0, 1; setp.ne.u32 q, r, 0; @q bra again;
         atom.global.exch.b32 r, [b], 0;".into(),
    ]);
}

#[test]
fn a_callee_is_inlined_or_else_warned_of() {
    let function = |code: &str| {
        format!(".func f() {{ {REGISTERS} mov.u32 v, %laneid; mov.u64 a, 0; {code} }}")
    };
    let (apart, recursion) = (in_both_arms("call f;"), "setp.eq.u32 p, v, v; @!p call f;");
    assert_eq!(outcome_with(&function(SHUFFLE), "call f; call f;"), LeftAlone);
    assert_eq!(outcome_with(&function(SHUFFLE), &apart), Rewritten);
    assert_eq!(outcome_with(&function(LOCK), &format!("call f; {UNLOCK}")), Rewritten);
    for obstacle in [recursion, "alloca.u64 b, 8;"] {
        assert_eq!(
            outcome_with(&function(&format!("{SHUFFLE} {obstacle}")), &apart),
            Warned(super::MEETING_IN_A_CALLEE.into())
        );
        assert_eq!(
            outcome_with(&function(&format!("{LOCK} {obstacle}")), "call f;"),
            Warned(super::SPIN_IN_A_CALLEE.into())
        );
    }
}

#[test]
fn only_loops_that_wait_look_out_for_a_failure() {
    let checks = |code: &str| {
        let (_, after) = before_and_after(&module("", &format!("@p trap; again: {code}")));
        let is_check =
            |it: &&Instruction| it.op == Op::Control(Control::System(SystemOp::IsStopping));
        after.functions[0].body.iter().filter(is_check).count()
    };
    let on_load = "ld.global.u32 r, [a]; setp.eq.u32 q, r, 0; @q bra again;";
    assert_eq!(checks("bar.sync 0; add.u32 i, i, 1; setp.lt.u32 q, i, n; @q bra again;"), 0);
    assert_eq!(checks(on_load), 0);
    assert_eq!(checks(&format!("barrier.sync 1, 64; {on_load}")), 1);
    assert_eq!(checks("mbarrier.test_wait.parity.shared.b64 q, [n], 0; @!q bra again;"), 1);
    assert_eq!(
        checks(
            "ld.volatile.global.u32 r, [a]; ways: .branchtargets again, out; brx.idx r, ways; out:"
        ),
        1
    );
}

/// A warning would show that the work was not in proportion to the size.
#[test]
fn large_functions_are_followed_to_their_end() {
    let skip = "{ @p bra skip; st.global.u32 [b], v; skip: }";
    let retry = "{ .reg .b32 old, new, seen; .reg .pred lost; ld.global.u32 old, [b];
        again: add.u32 new, old, 1; atom.global.cas.b32 seen, [b], old, new;
        setp.ne.u32 lost, seen, old; mov.u32 old, seen; @lost bra again; }";
    let fresh = "{ .reg .b32 own; @p ld.global.u32 own, [b]; add.u32 v, v, own; }";
    let round =
        |code: String| format!("round: {code} add.u32 i, i, 1; setp.lt.u32 q, i, n; @q bra round;");
    let lock = format!("{LOCK} {UNLOCK}");
    assert_all(
        &LeftAlone,
        &[
            round(format!("{skip} {SHUFFLE} bar.sync 0;").repeat(4000)),
            format!("{fresh} {SHUFFLE} @p ret;").repeat(4000),
            round(retry.repeat(3000)),
            round("atom.global.add.u32 r, [b], 1;".repeat(10_000)),
        ],
    );
    assert_all(&Rewritten, &[lock.repeat(3000), in_both_arms(SHUFFLE).repeat(3000)]);
}

#[test]
fn what_cannot_be_followed_in_proportion_to_its_size_is_warned_of() {
    let heads: String = (0..2000).map(|depth| format!("head{depth}: add.u32 v, v, 1;")).collect();
    let ends: String = (0..2000).rev().map(|depth| format!("@p bra head{depth};")).collect();
    assert_all(&Warned(super::TOO_INTRICATE.into()), &[format!("{heads} {SHUFFLE} {ends}")]);
}

#[test]
fn inlining_ends_where_calls_multiply() {
    let level = |n| format!(".func f{}() {{ call f{n}; call f{n}; }}", n + 1);
    let levels: String = (0..40).map(level).collect();
    let functions = format!(".func f0() {{ bar.warp.sync -1; }} {levels}");
    assert_eq!(outcome_with(&functions, "call f40;"), LeftAlone);
}
