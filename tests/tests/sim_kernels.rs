//! Native HIP kernels, built by clang, give the CPU's results on the simulator in both wave sizes,
//! with and without strict mode.

use zluda_tests::{Build, Run, simulated, strictly_simulated};

fn run(wave_size: u32, case: &str) -> [String; 2] {
    let wave = if wave_size == 64 { "-mwavefrontsize64" } else { "-mno-wavefrontsize64" };
    let program = Build::hip("sim/kernels.hip").arg(wave).arg(format!("-DWAVE={wave_size}"));
    let program = program.build();
    [simulated(&program), strictly_simulated(&program)].map(|mut it| it.arg(case).run().clean())
}

macro_rules! cases {
    ($($case:ident),*) => {$(
        mod $case {
            #[test]
            fn wave32() {
                super::run(32, stringify!($case));
            }

            #[test]
            fn wave64() {
                super::run(64, stringify!($case));
            }
        }
    )*};
}

cases!(
    indices,
    integers,
    arithmetic,
    math_library,
    lds_and_barriers,
    atomics,
    shuffles,
    scratch_and_calls,
    divergence,
    variables,
    device_heap
);

#[test]
fn device_printf() {
    for output in [32, 64].into_iter().flat_map(|wave_size| run(wave_size, "device_printf")) {
        let mut lines: Vec<_> = output.lines().collect();
        lines.sort_unstable();
        let expected = [
            "thread 000: 0.00 0x1",
            "thread 050: 6.25 0x1000",
            "thread 100: 12.50 0x2000000",
            "thread 150: 18.75 0x2000000000",
        ];
        assert_eq!(lines, expected);
    }
}
