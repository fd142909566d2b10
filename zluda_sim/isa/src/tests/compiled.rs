//! Runs clang's code for `tests/kernels/functions.c`, and compares with the same C run on the host.

use super::harness::{
    Module, devices_of, dispatch, fixture, generations, llvm, output, random, with_mapped,
};
use crate::{Dispatch, Gpu};
use std::fs::{self, File};
use std::process::Command;
use std::sync::LazyLock;

const ROWS: usize = 8192;
/// A kernel with a value per wave takes only this many.
const ROWS_BY_WAVE: usize = 512;
const FLAGS: [&str; 3] = ["-w", "-ffp-contract=off", "-fno-math-errno"];

/// Three arguments and a result.
type Row = [u64; 4];

/// Arguments that are rich in what is hard: for each format, the extreme exponents and fractions,
/// and values of like size, which cancel.
fn arguments() -> Vec<Row> {
    let mut random = random(6);
    let mut number = move |width: u32, fraction_bits: u32| {
        let (top, fractions) =
            ((1u64 << (width - 1 - fraction_bits)) - 1, (1u64 << fraction_bits) - 1);
        let mut pick = |choices: &dyn Fn(u64) -> [u64; 8]| choices(random())[random() as usize % 8];
        let exponent =
            pick(&|any| [0, any % 30, top, top - any % 4, top / 2, top / 2 + any % 8, any, any]);
        let fraction = pick(&|any| [0, 1, !0, any >> (any % 64), any << (any % 64), any, any, any]);
        (random() & 1) << (width - 1) | (exponent & top) << fraction_bits | fraction & fractions
    };
    let mut argument = |(width, fraction_bits): (u32, u32)| {
        (0..64 / width).fold(0, |bits, part| bits | number(width, fraction_bits) << (part * width))
    };
    let formats = [(16, 10), (32, 23), (64, 52)].into_iter().cycle().take(ROWS);
    formats.map(|format| [argument(format), argument(format), argument(format), 0]).collect()
}

/// Each function's name, and the host's results.
static EXPECTED: LazyLock<Vec<(String, Vec<u64>)>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (program, input) = (folder.path().join("functions"), folder.path().join("rows"));
    let source = fixture("kernels/functions.c");
    // The one function that a host's C library may lack. Quadruple precision holds its exact result.
    let half_fma = "-D__builtin_fmaf16(a,b,c)=((half)((__float128)(a)*(b)+(c)))";
    output(
        llvm("clang")
            .args(FLAGS)
            .args([half_fma, "-fexcess-precision=16"])
            .arg(source)
            .args(["-lm", "-o"])
            .arg(&program),
    );
    fs::write(
        &input,
        arguments().iter().flatten().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(),
    )
    .unwrap();
    let text =
        String::from_utf8(output(Command::new(program).stdin(File::open(input).unwrap()))).unwrap();
    let parse = |line: &str| {
        let (name, results) = line.split_once(' ').unwrap();
        (
            name.to_owned(),
            results.split(' ').map(|word| u64::from_str_radix(word, 16).unwrap()).collect(),
        )
    };
    text.lines().map(parse).collect()
});

fn check(options: &[&str]) {
    generations().into_iter().for_each(|gpu| check_on(gpu, options));
}

fn check_on(gpu: &'static Gpu, options: &[&str]) {
    let object = tempfile::NamedTempFile::new().unwrap();
    output(
        llvm("clang")
            .args([
                "-target",
                "amdgcn-amd-amdhsa",
                &format!("-mcpu={}", gpu.name),
                "-nogpulib",
                "-c",
            ])
            .args(FLAGS.iter().chain(options))
            .arg(fixture("kernels/functions.c"))
            .arg("-o")
            .arg(object.path()),
    );
    let (module, arguments) = (Module::link(gpu, object.path()), arguments());
    let mut failures = Vec::new();
    assert!(!EXPECTED.is_empty());
    for device in devices_of(gpu) {
        for (function, expected) in EXPECTED.iter() {
            for (suffix, count, size) in [("lanes", ROWS, 64), ("waves", ROWS_BY_WAVE, 1)] {
                let (name, mut rows) =
                    (format!("{function}_{suffix}"), arguments[..count].to_vec());
                with_mapped(&device, &mut rows[..], |mut address| {
                    with_mapped(&device, &mut address, |kernarg| {
                        let grid = dispatch(count as u32 / size, size, kernarg);
                        module.run(&device, &name, &Dispatch { private_segment_size: 1024, ..grid })
                    })
                })
                .unwrap_or_else(|fault| panic!("{name} on {}: {fault}", gpu.name));
                let wrong = rows.iter().zip(expected).find(|(row, expected)| row[3] != **expected);
                failures.extend(
                    wrong.map(|(row, expected)| {
                        format!("{name}: {row:x?} should end in {expected:x}")
                    }),
                );
            }
        }
    }
    assert!(failures.is_empty(), "{}: {}", gpu.name, failures.join("\n"));
}

#[test]
fn optimised_wave32_code_matches_the_host() {
    check(&["-O2"]);
}

#[test]
fn wave64_code_without_register_halves_matches_the_host() {
    check(&["-O2", "-mwavefrontsize64", "-Xclang=-target-feature", "-Xclang=-real-true16"]);
}

#[test]
fn unoptimised_code_with_calls_and_spills_matches_the_host() {
    // With register halves and no optimisation, LLVM 22 swaps the bytes of only half of a word.
    check(&["-O0", "-Xclang=-target-feature", "-Xclang=-real-true16"]);
}
