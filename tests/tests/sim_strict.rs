//! Strict mode shows the mistakes of whole HIP programs, which pass without it.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use zluda_tests::{Build, Run, simulated, strictly_simulated, zluda};

fn program() -> PathBuf {
    Build::hip("sim/strict.hip").build()
}

fn expect_fault(case: &str, parts: &[&str]) {
    assert_eq!(simulated(program()).arg(case).run().clean(), "hipSuccess\n");
    let ran = strictly_simulated(program()).arg(case).run().success();
    assert!(ran.stdout.ends_with("hipErrorLaunchFailure\n"), "{ran:#?}");
    for part in parts {
        assert!(ran.stderr.contains(part), "no `{part}` in: {}", ran.stderr);
    }
}

#[test]
fn a_missing_wait() {
    expect_fault("missing_wait", &["kernel hasty: v9 is used before `s_waitcnt vmcnt`"]);
}

#[test]
fn a_hazard_in_inline_assembly() {
    expect_fault("hazard_in_assembly", &["after a transcendental instruction", "`v_add_f32`"]);
}

#[test]
fn a_barrier_without_fences() {
    expect_fault("barrier_without_fences", &["kernel reverse: global address", "without waiting"]);
}

#[test]
fn a_float_atomic_on_host_memory() {
    expect_fault("float_atomic_on_the_host", &["fine-grained", "`global_atomic_add_f32`"]);
}

#[test]
fn a_missing_acquire_gives_the_old_value_and_is_logged() {
    assert_eq!(simulated(program()).arg("messages").run().clean(), "7\n7\n");
    let ran =
        strictly_simulated(program()).arg("messages").env("ZLUDA_LOG", "info").run().success();
    assert_eq!(ran.stdout, "7\n0\n");
    assert!(ran.stderr.contains("loads got an older value"), "{}", ran.stderr);
}

#[test]
fn the_host_cannot_touch_device_memory() {
    let case = "host_reads_device_memory";
    assert_eq!(simulated(program()).arg(case).run().success().stdout, "5\n");
    let ran = strictly_simulated(program()).arg(case).run();
    let (address, report) = ran.stderr.split_once('\n').unwrap();
    let expected = format!("zluda: error: the host touched the device memory at {address};");
    assert!(report.starts_with(&expected), "{ran:#?}");
    assert_eq!(ran.status.signal(), Some(libc::SIGSEGV));

    let other = strictly_simulated(program()).arg("host_reads_null").run();
    assert_eq!((other.status.signal(), &*other.stderr), (Some(libc::SIGSEGV), ""));
}

#[test]
fn queues_overtake_each_other() {
    strictly_simulated(program()).arg("overtaking").run().clean();
}

/// LLVM has other sequences for a kernel that flushes denormals.
#[test]
fn divisions_and_square_roots_still_round_correctly() {
    for program in
        [program(), Build::hip("sim/strict.hip").arg("-fgpu-flush-denormals-to-zero").build()]
    {
        for seed in ["1", "2", "3"] {
            simulated(&program)
                .arg("divisions_and_roots")
                .env("ZLUDA_SIM_STRICT", seed)
                .run()
                .clean();
        }
    }
}

#[test]
fn the_command_turns_it_on() {
    let trace = tempfile::tempdir().unwrap();
    let trace = ["trace", "-o", trace.path().to_str().unwrap()];
    for command in [&["run"][..], &trace] {
        for (options, seed) in
            [(&["--sim"][..], ""), (&["--sim", "--strict"], "1"), (&["--strict=42", "--sim"], "42")]
        {
            let shell = ["--", "sh", "-c", "printf %s \"$ZLUDA_SIM_STRICT\""];
            assert_eq!(
                zluda().args(command).args(options).args(shell).run().success().stdout,
                seed
            );
        }
    }
    let ran =
        zluda().args(["run", "--sim", "--strict", "--"]).arg(program()).arg("missing_wait").run();
    assert!(ran.stderr.contains("is used before `s_waitcnt"), "{ran:#?}");

    for (options, complaint) in [
        (&["--strict"][..], "--sim"),
        (&["--sim", "--strict=0"], "a seed is a whole number"),
        (&["--sim", "--strict=yes"], "a seed is a whole number"),
    ] {
        let ran = zluda().arg("run").args(options).args(["--", "true"]).run();
        assert!(!ran.status.success() && ran.stderr.contains(complaint), "{ran:#?}");
    }
}

#[test]
fn the_variable_is_a_seed_or_off() {
    let with =
        |value| simulated(program()).arg("missing_wait").env("ZLUDA_SIM_STRICT", value).run();
    for off in ["", "0"] {
        assert_eq!(with(off).clean(), "hipSuccess\n");
    }
    let ran = with("yes");
    assert!(ran.stderr.starts_with("zluda: error: ZLUDA_SIM_STRICT is `yes`;"), "{ran:#?}");
    assert!(!ran.status.success());
}
