//! WMMA against a plain matrix product of small whole numbers, whose sums are exact.

use super::harness::{State, execute, execute_on, generations, random};
use half::{bf16, f16};

type Encode = fn(i32) -> u32;
const HALF: Encode = |value| f16::from_f32(value as f32).to_bits().into();
const BFLOAT: Encode = |value| bf16::from_f32(value as f32).to_bits().into();
const SINGLE: Encode = |value| (value as f32).to_bits();
const INTEGER: Encode = |value| value as u32;

/// Multiplies A in `v0` by B in `v8` onto C in `v16`. Elements have `bits` bits.
fn check(mnemonic: &str, modifiers: &str, bits: usize, element: Encode, result: Encode) {
    let mut random = random(2);
    let mut matrix = || [[0; 16]; 16].map(|row| row.map(|_| (random() % 7) as i32 - 3));
    let (a, b, c) = (matrix(), matrix(), matrix());
    for wave_size in [32, 64] {
        let groups = wave_size / 16;
        let (mut state, mut expected) = (State::default(), Vec::new());
        for (lane, k) in (0..wave_size).flat_map(|lane| (0..16).map(move |k| (lane, k))) {
            let place = |value| (element(value) & ((1 << bits) - 1)) << (k * bits % 32);
            state.v[k * bits / 32][lane] |= place(a[lane % 16][k]);
            state.v[8 + k * bits / 32][lane] |= place(b[k][lane % 16]);
        }
        for (row, column) in (0..16).flat_map(|row| (0..16).map(move |column| (row, column))) {
            let (register, lane) = (16 + row / groups, row % groups * 16 + column);
            let product: i32 = (0..16).map(|k| a[row][k] * b[k][column]).sum();
            state.v[register][lane] = result(c[row][column]);
            expected.push((register, lane, result(product + c[row][column])));
        }
        let (last, d) = (bits / 2 - 1, format!("v[16:{}]", 15 + 16 / groups));
        let code = format!("{mnemonic} {d}, v[0:{last}], v[8:{}], {d} {modifiers}", 8 + last);
        let got = execute(wave_size as u32, &code, &state).unwrap();
        for (register, lane, expected) in expected {
            assert_eq!(got.v[register][lane], expected, "`{code}`: v{register}, lane {lane}");
        }
    }
}

#[test]
fn floating_products_are_exact() {
    check("v_wmma_f32_16x16x16_f16", "", 16, HALF, SINGLE);
    check("v_wmma_f32_16x16x16_bf16", "", 16, BFLOAT, SINGLE);
    check("v_wmma_f16_16x16x16_f16", "", 16, HALF, |value| HALF(value) | 0x1234 << 16);
    check("v_wmma_f16_16x16x16_f16", "op_sel:[0,0,1]", 16, HALF, |value| {
        HALF(value) << 16 | 0x1234
    });
    check("v_wmma_bf16_16x16x16_bf16", "", 16, BFLOAT, BFLOAT);
}

#[test]
fn integer_products_are_exact() {
    check("v_wmma_i32_16x16x16_iu8", "neg_lo:[1,1,0]", 8, INTEGER, INTEGER);
    check("v_wmma_i32_16x16x16_iu4", "neg_lo:[1,1,0]", 4, INTEGER, INTEGER);
}

#[test]
fn a_constant_addend_and_negation_apply_to_every_element() {
    let mut state = State::default();
    state.v[..16].fill([HALF(3) << 16 | HALF(1); 64]);
    let code = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], 2.0 neg_hi:[1,0,0]";
    let got = execute(32, code, &state).unwrap();
    assert!(got.v[16..].iter().all(|register| register[..32] == [SINGLE(8 - 8 * 9 + 2); 32]));
}

/// As [`check`], in the layouts that AMD's matrix instruction calculator gives for RDNA4.
fn check_gfx12(
    mnemonic: &str,
    modifiers: &str,
    [bits, depth, sum_bits]: [usize; 3],
    element: Encode,
    result: Encode,
) {
    let mut random = random(3);
    let mut matrix = || [[0; 32]; 16].map(|row| row.map(|_| (random() % 7) as i32 - 3));
    let (a, b, c) = (matrix(), matrix(), matrix());
    for wave_size in [32, 64] {
        let mut state = State::default();
        let place = |k: usize| match (bits, depth, wave_size) {
            (16, _, 32) => (2 * (k / 8) + k / 2 % 2, k / 4 % 2),
            (16, ..) => (k / 2 % 2, 2 * (k / 8) + k / 4 % 2),
            (8, _, 32) => (k / 4 % 2, k / 8),
            (8, ..) => (0, 2 * (k / 4 % 2) + k / 8),
            (_, 16, _) => (0, k / 8),
            (_, _, 32) => (k / 8 % 2, k / 16),
            _ => (0, 2 * (k / 8 % 2) + k / 16),
        };
        for (i, k) in (0..16).flat_map(|i| (0..depth).map(move |k| (i, k))) {
            let ((register, group), at) = (place(k), k * bits % 32);
            state.v[register][16 * group + i] |= (element(a[i][k]) & ((1 << bits) - 1)) << at;
            state.v[8 + register][16 * group + i] |= (element(b[i][k]) & ((1 << bits) - 1)) << at;
        }
        let mut expected = state.clone();
        for (i, j) in (0..16).flat_map(|i| (0..16).map(move |j| (i, j))) {
            let (index, upper) =
                if wave_size == 32 { (i % 8, 0) } else { (i % 4, 32 * (i / 4 % 2)) };
            let (register, lane, at) =
                (16 + index * sum_bits / 32, upper + 16 * (i / 8) + j, index * sum_bits % 32);
            state.v[register][lane] |= result(c[i][j]) << at;
            expected.v[register][lane] |=
                result((0..depth).map(|k| a[i][k] * b[j][k]).sum::<i32>() + c[i][j]) << at;
        }
        let range = |first: usize, bits: usize| {
            format!("v[{first}:{}]", first + (16 * bits).div_ceil(32 * wave_size) - 1)
        };
        let [a, b, d] = [range(0, depth * bits), range(8, depth * bits), range(16, 16 * sum_bits)];
        let code = format!("{mnemonic} {d}, {a}, {b}, {d} {modifiers}");
        let got = execute_on(generations()[2], wave_size as u32, &code, &state).unwrap();
        assert!(got.v == expected.v, "`{code}`");
    }
}

#[test]
fn gfx12_has_its_own_layouts() {
    check_gfx12("v_wmma_f32_16x16x16_f16", "", [16, 16, 32], HALF, SINGLE);
    check_gfx12("v_wmma_f32_16x16x16_bf16", "", [16, 16, 32], BFLOAT, SINGLE);
    check_gfx12("v_wmma_f16_16x16x16_f16", "", [16, 16, 16], HALF, HALF);
    check_gfx12("v_wmma_bf16_16x16x16_bf16", "", [16, 16, 16], BFLOAT, BFLOAT);
    check_gfx12("v_wmma_i32_16x16x16_iu8", "neg_lo:[1,1,0]", [8, 16, 32], INTEGER, INTEGER);
    check_gfx12("v_wmma_i32_16x16x16_iu4", "neg_lo:[1,1,0]", [4, 16, 32], INTEGER, INTEGER);
    check_gfx12("v_wmma_i32_16x16x32_iu4", "neg_lo:[1,1,0]", [4, 32, 32], INTEGER, INTEGER);
}
