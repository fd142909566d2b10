//! Instructions that cross lanes, against the manual's rules for where each lane reads.

use super::harness::{Module, State, execute, random, run_snippet, snippet};

/// What `v0` holds before, and so in a lane that is not written.
const OLD: u32 = 7;
const SPARSE: u64 = 0xfedc_ba98_7654_3216;

/// `v1` is 100 plus the lane's number, and `v2` is random.
fn start(exec: u64) -> State {
    let (mut state, mut random) = (State::default(), random(1));
    state.exec = exec;
    state.v[0] = [OLD; 64];
    state.v[1] = std::array::from_fn(|lane| 100 + lane as u32);
    state.v[2] = std::array::from_fn(|_| random() as u32);
    state
}

type Source = fn(usize) -> Option<usize>;

/// What a lane gets if its source is inactive or does not exist.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Kept,
    Zero,
    /// Inactive lanes are read; a lane without a source is kept.
    Fetched,
}

fn check(cases: &[(String, Source, Missing)]) {
    for wave_size in [32, 64] {
        let name = |index| format!("case{index}");
        let source =
            cases.iter().enumerate().map(|(index, case)| snippet(&name(index), wave_size, &case.0));
        let module = Module::assemble(&source.collect::<String>(), wave_size);
        for (exec, (index, (code, source, missing))) in [u64::MAX, SPARSE]
            .into_iter()
            .flat_map(|exec| cases.iter().enumerate().map(move |case| (exec, case)))
        {
            let got = run_snippet(&module, &name(index), wave_size, &start(exec)).unwrap();
            let active = |lane: &usize| exec >> lane & 1 != 0;
            for lane in 0..wave_size as usize {
                let from = source(lane).filter(|from| active(from) || *missing == Missing::Fetched);
                let expected = match from {
                    _ if !active(&lane) => OLD,
                    Some(from) => 100 + from as u32,
                    None if *missing == Missing::Zero => 0,
                    None => OLD,
                };
                assert_eq!(
                    got.v[0][lane], expected,
                    "wave{wave_size} `{code}`, lane {lane}, exec {exec:#x}"
                );
            }
        }
    }
}

#[test]
fn dpp16_follows_its_control_and_its_bounds() {
    let controls: [(&str, Source); 8] = [
        ("quad_perm:[3,0,0,1]", |lane| Some(lane / 4 * 4 + [3, 0, 0, 1][lane % 4])),
        ("row_shl:3", |lane| (lane % 16 < 13).then(|| lane + 3)),
        ("row_shr:5", |lane| (lane % 16 >= 5).then(|| lane - 5)),
        ("row_ror:5", |lane| Some(if lane % 16 >= 5 { lane - 5 } else { lane + 11 })),
        ("row_mirror", |lane| Some(lane / 16 * 16 + 15 - lane % 16)),
        ("row_half_mirror", |lane| Some(lane / 8 * 8 + 7 - lane % 8)),
        ("row_share:9", |lane| Some(lane / 16 * 16 + 9)),
        ("row_xmask:6", |lane| Some(lane ^ 6)),
    ];
    let mut cases = Vec::new();
    for (control, source) in controls {
        cases.push((format!("v_mov_b32 v0, v1 {control}"), source, Missing::Kept));
        cases.push((format!("v_or_b32 v0, v1, v3 {control} bound_ctrl:1"), source, Missing::Zero));
        cases.push((format!("v_add3_u32 v0, v1, v3, 0 {control} fi:1"), source, Missing::Fetched));
    }
    let masked: Source = |lane| (lane / 16 % 2 == 1 && lane / 4 % 4 == 2).then_some(lane ^ 1);
    cases.push((
        "v_mov_b32 v0, v1 row_xmask:1 row_mask:0xa bank_mask:4".into(),
        masked,
        Missing::Kept,
    ));
    check(&cases);
}

#[test]
fn permutations_follow_their_selectors() {
    const SELECTORS: &str = "s_mov_b32 s0, 0x89abcdef; s_mov_b32 s1, 0x01234567";
    let octet: Source = |lane| Some(lane / 8 * 8 + [7, 7, 0, 1, 2, 5, 4, 3][lane % 8]);
    let case =
        |code: &str, source: Source, missing| (format!("{SELECTORS}; {code}"), source, missing);
    check(&[
        case("v_mov_b32 v0, v1 dpp8:[7,7,0,1,2,5,4,3]", octet, Missing::Zero),
        case("v_mov_b32 v0, v1 dpp8:[7,7,0,1,2,5,4,3] fi:1", octet, Missing::Fetched),
        case("v_permlane16_b32 v0, v1, s0, s1", |lane| Some(lane ^ 15), Missing::Kept),
        case(
            "v_permlanex16_b32 v0, v1, s0, s1 op_sel:[1,0]",
            |lane| Some(lane ^ 31),
            Missing::Fetched,
        ),
        case(
            "v_permlanex16_b32 v0, v1, s0, s1 op_sel:[0,1]",
            |lane| Some(lane ^ 31),
            Missing::Zero,
        ),
        case(
            "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)",
            |lane| Some(lane ^ 16),
            Missing::Zero,
        ),
        case(
            "ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,8,3)",
            |lane| Some(lane / 8 * 8 + 3),
            Missing::Zero,
        ),
        case(
            "ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM,1,0,3,2)",
            |lane| Some(lane ^ 1),
            Missing::Zero,
        ),
        case(
            "ds_swizzle_b32 v0, v1 offset:swizzle(ROTATE,0,3)",
            |lane| Some(lane / 32 * 32 + (lane + 3) % 32),
            Missing::Zero,
        ),
        case(
            "ds_bpermute_b32 v0, v31, v1 offset:20",
            |lane| Some(lane / 32 * 32 + (lane + 5) % 32),
            Missing::Zero,
        ),
        case(
            "ds_permute_b32 v0, v31, v1 offset:20",
            |lane| Some(lane / 32 * 32 + (lane + 27) % 32),
            Missing::Zero,
        ),
    ]);
}

#[test]
fn single_lanes_are_reached_whatever_exec_says() {
    let code = "v_readfirstlane_b32 s0, v1; v_readlane_b32 s1, v1, s4; v_writelane_b32 v0, 9, 35";
    for (wave_size, exec, first, named, written) in
        [(32, 8, 103, 108, 3), (64, 1 << 50, 150, 140, 35), (64, 0, 100, 140, 35)]
    {
        let mut state = start(exec);
        state.s[4] = 64 + 40;
        let got = execute(wave_size, code, &state).unwrap();
        state.v[0][written] = 9;
        assert_eq!((got.s[0], got.s[1], got.v[0]), (first, named, state.v[0]));
    }
}

#[test]
fn a_wave64_spans_both_banks() {
    let code =
        "v_permlane64_b32 v1, v1; v_mbcnt_lo_u32_b32 v0, s0, 0; v_mbcnt_hi_u32_b32 v0, s1, v0
        v_cmp_lt_u32 s[2:3], s2, v2";
    let mut state = start(u64::MAX);
    state.s[..3].copy_from_slice(&[SPARSE as u32, (SPARSE >> 32) as u32, 1 << 31]);
    let got = execute(64, code, &state).unwrap();
    for lane in 0..64 {
        assert_eq!(got.v[1][lane], 100 + (lane as u32 ^ 32));
        assert_eq!(got.v[0][lane], (SPARSE & ((1 << lane) - 1)).count_ones());
        assert_eq!(got.s[2 + lane / 32] >> (lane % 32) & 1 != 0, state.v[2][lane] > 1 << 31);
    }
}
