//! How far strict mode moves approximate results. `tests/tests/sim_strict.rs` checks that LLVM's
//! divisions and square roots survive it.

use super::harness::{Module, dispatch, kernels, random, strict, with_mapped};
use std::f64::consts::TAU;

/// Code that applies `instruction` to each lane's two words, in place.
fn applying(instruction: &str) -> String {
    let registers = if instruction.ends_with("f64") { "v[2:3], v[2:3]" } else { "v2, v2" };
    format!(
        "v_lshl_add_u32 v0, s2, 5, v0; v_lshlrev_b32 v0, 3, v0; global_load_b64 v[2:3], v0, s[0:1]
        s_waitcnt 0; {instruction} {registers}; global_store_b64 v0, v[2:3], s[0:1]"
    )
}

fn apply(module: &Module, seed: u64, inputs: &[u64]) -> Vec<u64> {
    let (device, mut values) = (strict(seed), inputs.to_vec());
    values.resize(inputs.len().next_multiple_of(32), 0);
    let workgroups = values.len() as u32 / 32;
    with_mapped(&device, &mut values[..], |at| {
        module.run(&device, "k0", &dispatch(workgroups, 32, at))
    })
    .unwrap();
    values[..inputs.len()].to_vec()
}

/// Numbers between 0 and 8.
fn numbers() -> impl Iterator<Item = f64> {
    std::iter::repeat_with(random(5)).take(1024).map(|bits| bits as f64 / 2f64.powi(61))
}

#[test]
fn single_precision_is_within_an_ulp_and_often_not_the_nearest() {
    type Function = fn(f64) -> f64;
    let infinity = f32::INFINITY;
    // With the manual's examples.
    let instructions: [(_, Function, &[[f32; 2]]); 7] = [
        ("v_rcp_f32", f64::recip, &[[-infinity, -0.0], [-2.0, -0.5], [0.0, infinity]]),
        ("v_rsq_f32", |a| a.sqrt().recip(), &[[-0.0, -infinity], [4.0, 0.5], [infinity, 0.0]]),
        ("v_sqrt_f32", f64::sqrt, &[[-0.0, -0.0], [4.0, 2.0], [infinity, infinity]]),
        ("v_exp_f32", f64::exp2, &[[-infinity, 0.0], [-0.0, 1.0], [infinity, infinity]]),
        ("v_log_f32", f64::log2, &[[0.0, -infinity], [1.0, 0.0], [infinity, infinity]]),
        ("v_sin_f32", |a| (a * TAU).sin(), &[[f32::MIN, 0.0], [-0.0, -0.0], [0.25, 1.0]]),
        ("v_cos_f32", |a| (a * TAU).cos(), &[[f32::MIN, 1.0], [-0.0, 1.0], [0.25, 0.0]]),
    ];
    let inputs: Vec<u64> = numbers().map(|it| (it as f32).to_bits().into()).collect();
    let value = |bits: &u64| f32::from_bits(*bits as u32);
    for (instruction, function, examples) in instructions {
        let module = kernels(32, &[applying(instruction)]);
        let results = apply(&module, 1, &inputs);
        assert_eq!(results, apply(&module, 1, &inputs));
        assert_ne!(results, apply(&module, 2, &inputs));
        let mut moved = 0;
        for (input, result) in inputs.iter().map(value).zip(results.iter().map(value)) {
            let exact = function(input.into());
            let within = f64::from(result.next_down()) < exact && exact < result.next_up().into();
            assert!(within, "{instruction} of {input} is {result}");
            moved += usize::from(result != exact as f32);
        }
        assert!(moved > inputs.len() / 3, "{instruction}: {moved}");

        let column = |at: usize| Vec::from_iter(examples.iter().map(|it| it[at].to_bits().into()));
        for seed in 1..9 {
            assert_eq!(apply(&module, seed, &column(0)), column(1), "{instruction}");
        }
    }
}

#[test]
fn double_precision_has_only_half_its_bits() {
    type Exact = fn(f64) -> f64;
    let instructions: [(_, Exact); 3] =
        [("v_rcp_f64", f64::recip), ("v_rsq_f64", |a| a.sqrt().recip()), ("v_sqrt_f64", f64::sqrt)];
    let exact = [0.0, 1.0, 4.0, f64::INFINITY];
    let inputs: Vec<_> = exact.into_iter().chain(numbers()).map(f64::to_bits).collect();
    for (instruction, function) in instructions {
        let results = apply(&kernels(32, &[applying(instruction)]), 1, &inputs);
        let error = |(&input, result): (&u64, u64)| {
            result.abs_diff(function(f64::from_bits(input)).to_bits())
        };
        let errors: Vec<_> = inputs.iter().zip(results).map(error).collect();
        assert_eq!(errors[..exact.len()], [0; 4], "{instruction}");
        assert!((1 << 27..1 << 29).contains(errors.iter().max().unwrap()), "{instruction}");
    }
}
