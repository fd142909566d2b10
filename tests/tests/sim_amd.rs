//! The simulator against AMD's own work: its decoder on their kernels, and their test programs.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use zluda_sim_isa::Gpu;
use zluda_sim_isa::audit::Listed;
use zluda_tests::{Build, Run, Stats, dist, llvm_tool, simulated, tool};

const GPUS: [&str; 3] = ["gfx1030", "gfx1101", "gfx1201"];

fn files_in(folder: &Path) -> Vec<PathBuf> {
    Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()))
}

/// Adds the instructions of a code object, or of that for `gpu` in an offload bundle.
fn disassemble(bytes: &[u8], gpu: &str, all: &mut BTreeSet<Listed>) {
    let folder = tempfile::tempdir().unwrap();
    let (bundle, object) = (folder.path().join("bundle"), folder.path().join("object"));
    if bytes.starts_with(b"\x7fELF") {
        fs::write(&object, bytes).unwrap();
    } else {
        fs::write(&bundle, bytes).unwrap();
        let mut bundler = Command::new(llvm_tool("clang-offload-bundler"));
        bundler.args([
            "--unbundle",
            "--type=o",
            &format!("--targets=hipv4-amdgcn-amd-amdhsa--{gpu}"),
        ]);
        bundler.arg("--input").arg(bundle).arg("--output").arg(&object).run().success();
    }
    let mut objdump = Command::new(llvm_tool("llvm-objdump"));
    let mut child = objdump
        .args(["-d", "--no-leading-addr"])
        .arg(object)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut seen = std::collections::HashSet::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        if line.split_once("//").is_some_and(|(text, _)| seen.insert(text.to_owned())) {
            all.extend(Listed::parse(&line));
        }
    }
    assert!(child.wait().unwrap().success());
}

fn assert_decoded(gpu: &str, all: &BTreeSet<Listed>, least: usize) {
    // Zeros and `s_code_end` pad the space between kernels.
    let code = all.iter().filter(|it| it.words != [0] && it.text != "s_code_end");
    let wrong = Vec::from_iter(code.filter_map(|it| it.check(Gpu::named(gpu).unwrap()).err()));
    assert!(
        wrong.is_empty(),
        "{gpu}: {} differ:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(12)].join("\n")
    );
    assert!(all.len() > least, "only {} distinct instructions were found for {gpu}", all.len());
    println!("{gpu}: {} distinct instructions", all.len());
}

fn check_tensile(wanted: fn(&str) -> bool) {
    for gpu in GPUS {
        let mut all = BTreeSet::new();
        for file in files_in(&dist().join("sim/rocm/lib/rocblas/5/library")) {
            let name = file.to_string_lossy();
            if [".co", ".hsaco"].iter().any(|end| name.ends_with(&format!("{gpu}{end}")))
                && wanted(&name)
            {
                disassemble(&fs::read(&file).unwrap(), gpu, &mut all);
            }
        }
        assert_decoded(gpu, &all, 5000);
    }
}

#[test]
fn some_of_rocblass_products_decode_as_llvm_says() {
    check_tensile(|name| {
        name.contains("Kernels.so")
            || name.contains("Ailk_Bljk")
                && (name.contains("Type_SS_") || name.contains("Type_HH_HPA"))
    });
}

#[test]
#[ignore = "slow"]
fn all_of_rocblass_products_decode_as_llvm_says() {
    check_tensile(|_| true);
}

/// The other routines' kernels lie in the library itself, as bundles that each begin on a page.
#[test]
#[ignore = "slow"]
fn rocblass_other_kernels_decode_as_llvm_says() {
    let library = fs::read(dist().join("sim/rocm/lib/librocblas.so.5")).unwrap();
    let is_bundle = |at: &usize| {
        [&b"CCOB"[..], b"__CLANG_OFFLOAD_BUNDLE__"].iter().any(|it| library[*at..].starts_with(it))
    };
    let starts = Vec::from_iter((0..library.len()).step_by(4096).filter(is_bundle));
    assert!(starts.len() > 50);
    for gpu in GPUS {
        let mut all = BTreeSet::new();
        for (&start, &next) in starts.iter().zip(starts[1..].iter().chain([&library.len()])) {
            let compressed =
                u64::from_le_bytes(library[start + 8..][..8].try_into().unwrap()) as usize;
            let end = if library[start..].starts_with(b"CCOB") { start + compressed } else { next };
            disassemble(&library[start..end], gpu, &mut all);
        }
        assert_decoded(gpu, &all, 100_000);
    }
}

/// MIOpen compiles its kernels as it needs them, and HIP then writes each code object to the current folder.
#[test]
#[ignore = "slow"]
fn miopens_kernels_decode_as_llvm_says() {
    let program = Build::host("sim/convolution.cpp").rocm().arg("-lMIOpen").build();
    for gpu in GPUS {
        let mut all = BTreeSet::new();
        for case in ["nchw_f32", "nchw_f16", "nhwc_f32", "nhwc_f16"] {
            let folder = tempfile::tempdir().unwrap();
            let mut command = simulated(&program);
            command.envs([
                ("ZLUDA_SIM_GPU", gpu),
                ("GPU_DUMP_CODE_OBJECT", "1"),
                ("MIOPEN_DEBUG_CONV_WINOGRAD", "0"),
            ]);
            command.arg(case).current_dir(&folder).run().success();
            files_in(folder.path())
                .iter()
                .for_each(|file| disassemble(&fs::read(file).unwrap(), gpu, &mut all));
        }
        assert_decoded(gpu, &all, 10_000);
    }
}

/// The tests that passed, and those that failed.
fn outcomes(program: &str, gpu: &str, arguments: &[&str], is_idle: bool) -> [BTreeSet<String>; 2] {
    let (tests, stats) = (tool("rocm-tests"), Stats::new());
    let folders = [dist().join("sim"), dist().join("sim/rocm/lib"), tests.join("lib")];
    let mut command = simulated(tests.join("usr/libexec/rocm").join(program));
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap()).args(arguments);
    command.envs([
        ("ZLUDA_SIM_GPU", gpu),
        ("MIOPEN_DEBUG_CONV_WINOGRAD", "0"),
        ("GTEST_LISTENER", "PASS_LINE_IN_LOG"),
    ]);
    command.env("ZLUDA_SIM_STATS", stats.path());
    if is_idle {
        command.env("LD_PRELOAD", Build::host("sim/idle.cpp").args(["-shared", "-fPIC"]).build());
    }
    let ran = command.run();
    assert!(ran.stdout.contains("[==========]") && ran.stdout.contains(" ran."), "{ran:?}");
    assert_eq!(stats.dispatches().iter().all(|it| it.is_hips_own()), is_idle);
    ["[       OK ] ", "[  FAILED  ] "].map(|mark| {
        let names =
            ran.stdout.lines().filter_map(|line| line.strip_prefix(mark)?.split([' ', ',']).next());
        names.filter(|it| it.contains('.')).map(String::from).collect()
    })
}

/// All must pass, and at least `telling` of them must fail when no kernel is executed.
fn check_program(program: &str, arguments: &[&str], telling: usize) {
    for gpu in GPUS {
        let [passed, failed] = outcomes(program, gpu, arguments, false);
        assert!(failed.is_empty(), "{gpu}: {failed:?}");
        let [_, noticed] = outcomes(program, gpu, arguments, true);
        assert!(
            noticed.len() >= telling && noticed.is_subset(&passed),
            "{gpu}: {noticed:?} of {passed:?}"
        );
        println!("{gpu}: {} pass, and {} of them fail with no kernel", passed.len(), noticed.len());
    }
}

/// Every 37th small case of the products. The data file has a header, and then records that begin
/// with the names of a function and of a test.
#[test]
#[ignore = "slow"]
fn rocblass_own_tests_pass_and_need_the_kernels() {
    let file = tool("rocm-tests").join("usr/share/librocblas5-tests/data/rocblas_gtest.data");
    let (mut data, mut cut, mut record, mut count) =
        (BufReader::new(fs::File::open(file).unwrap()), vec![0; 592], [0; 576], 0);
    data.read_exact(&mut cut).unwrap();
    while data.read_exact(&mut record).is_ok() {
        let [function, test] = [0, 64]
            .map(|at| std::ffi::CStr::from_bytes_until_nul(&record[at..]).unwrap().to_bytes());
        if matches!(function, b"gemm" | b"gemm_ex" | b"gemm_strided_batched")
            && matches!(test, b"gemm_small" | b"gemm_strided_batched_small")
        {
            cut.extend(if count % 37 == 0 { &record[..] } else { &[] });
            count += 1;
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, cut).unwrap();
    check_program(
        "librocblas5-tests/rocblas-test",
        &["--data", file.path().to_str().unwrap()],
        150,
    );
}

#[test]
#[ignore = "slow"]
fn miopens_own_tests_pass_and_need_the_kernels() {
    let suites = ["GemmFwd*", "DirectNaiveFwd"].map(|solver| {
        ["FP32", "FP16"].map(|it| format!("Smoke/GPU_UnitTestConvSolver{solver}_{it}.*"))
    });
    check_program(
        "libmiopen1-tests/miopen_gtest",
        &[&format!("--gtest_filter={}", suites.concat().join(":"))],
        8,
    );
}
