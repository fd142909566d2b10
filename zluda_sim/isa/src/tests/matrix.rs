//! WMMA against a plain matrix product of small whole numbers, whose sums are exact.

use super::harness::{State, execute, random};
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
