//! `zluda run`: which libraries the program gets, and that it is otherwise left alone.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::{TempDir, tempdir_in};
use zluda_tests::{Build, Cuda, Run, Stats, dist, launched, scratch, zluda};

fn temporary() -> TempDir {
    tempdir_in(scratch("command")).unwrap()
}

fn run(program: impl AsRef<OsStr>) -> Command {
    let mut command = zluda();
    command.args(["run", "--"]).arg(program);
    command
}

/// Puts a library that is not ours at `folder/name`.
fn decoy(folder: &Path, name: &str) -> PathBuf {
    let library = Build::host("command/library.cpp").args(["-shared", "-fPIC"]).build();
    fs::create_dir_all(folder).unwrap();
    fs::copy(library, folder.join(name)).unwrap();
    folder.join(name)
}

/// `which.cpp`, linked to a decoy driver that its `DT_RPATH` leads to; and that decoy's folder.
fn program_with_rpath() -> (PathBuf, PathBuf) {
    static BUILT: std::sync::OnceLock<(PathBuf, PathBuf)> = std::sync::OnceLock::new();
    let build = || {
        let folder = scratch("command/rpath");
        for name in ["libcuda.so.1", "libcublas.so.12.1.3.1", "libcudart.so.12", "libamdhip64.so.7"]
        {
            decoy(&folder, name);
        }
        let _ = symlink("libcublas.so.12.1.3.1", folder.join("libcublas.so"));
        let program = Build::host("command/which.cpp")
            .args(["-Wl,--disable-new-dtags,--no-as-needed", "-l:libcuda.so.1"])
            .path_arg("-L", &folder)
            .path_arg("-Wl,-rpath,", &folder);
        (program.build(), folder)
    };
    BUILT.get_or_init(build).clone()
}

fn files(output: String) -> Vec<PathBuf> {
    output.lines().map(|line| Path::new(line).canonicalize().unwrap()).collect()
}

fn ours(name: &str) -> PathBuf {
    dist().join(name).canonicalize().unwrap()
}

/// A folder called `name` with just what `zluda run` needs.
fn copy_of_dist(parent: &Path, name: &str) -> PathBuf {
    let folder = parent.join(name);
    fs::create_dir_all(&folder).unwrap();
    // `cp` writes the command, so that no child of this process holds it open for writing.
    let files = ["zluda", "libzluda_redirect.so", "libcuda.so.1"].map(|file| dist().join(file));
    Command::new("cp").args(files).arg(&folder).run().clean();
    folder
}

#[test]
fn our_driver_wins_over_the_programs_rpath() {
    let (program, decoys) = program_with_rpath();
    let without = Command::new(&program).env("LD_LIBRARY_PATH", dist()).run().clean();
    assert_eq!(files(without), [decoys.join("libcuda.so.1").canonicalize().unwrap()]);
    assert_eq!(files(run(&program).run().clean()), [ours("libcuda.so.1")]);
    let in_a_child =
        run("sh").args(["-c", "cd / && LD_LIBRARY_PATH= \"$0\"; true"]).arg(program).run();
    assert_eq!(files(in_a_child.clean()), [ours("libcuda.so.1")]);
}

#[test]
fn our_libraries_win_over_full_paths_and_no_others_are_touched() {
    let (program, decoys) = program_with_rpath();
    let names =
        ["libcuda.so.580.65.06", "libcublas.so.12.1.3.1", "libcublas.so", "libcudart.so.12"];
    let loaded = run(program).args(names.map(|name| decoys.join(name))).run().clean();
    let cudart = decoys.join("libcudart.so.12").canonicalize().unwrap();
    let cublas = ours("libcublas.so.12");
    assert_eq!(files(loaded), [ours("libcuda.so.1"), cublas.clone(), cublas, cudart]);
}

#[test]
fn our_driver_wins_over_the_stub_of_wsl() {
    let (root, program) = (temporary(), Build::host("command/which.cpp").build());
    let wsl = root.path().join("usr/lib/wsl/lib");
    let stubs = ["libcuda.so.1", "libcuda.so", "libcuda.so.1.1"].map(|name| decoy(&wsl, name));
    let loaded = |command: &mut Command| {
        files(command.env("LD_LIBRARY_PATH", &wsl).arg("libcuda.so.1").args(&stubs).run().clean())
    };
    assert!(!loaded(&mut Command::new(&program)).contains(&ours("libcuda.so.1")));
    assert_eq!(loaded(&mut run(&program)), vec![ours("libcuda.so.1"); 4]);
}

#[test]
fn only_the_simulator_replaces_the_users_rocm() {
    let (program, decoys) = program_with_rpath();
    let hip = decoys.join("libamdhip64.so.7");
    assert_eq!(files(run(&program).arg(&hip).run().clean()), [hip.canonicalize().unwrap()]);
    let loaded = launched(&program).arg(&hip).arg("libhsa-runtime64.so.1").run().clean();
    assert_eq!(
        files(loaded),
        [ours("sim/rocm/lib/libamdhip64.so.7"), ours("sim/libhsa-runtime64.so.1")]
    );
}

#[test]
fn a_program_runs_on_the_simulator_whatever_rocm_path_says() {
    let (rocm, stats) = (temporary(), Stats::new());
    decoy(&rocm.path().join("lib"), "libamdhip64.so.7");
    let program = Build::cuda(Cuda::V12, "command/tally.cu").build();
    // The file is named relatively, and the program changes its directory.
    let mut command = zluda();
    command.env("ROCM_PATH", rocm.path()).current_dir(stats.path().parent().unwrap());
    command.args(["run", "--sim=gfx1101", "--stats"]).arg(stats.path().file_name().unwrap());
    command.args(["--", "sh", "-c", "cd / && \"$0\" && \"$0\""]).arg(program);
    assert_eq!(command.run().clean(), "92 102 122 142 ".repeat(2));
    let kernels = stats.dispatches().into_iter().filter(|it| !it.is_hips_own()).map(|it| it.kernel);
    assert_eq!(kernels.collect::<Vec<_>>(), ["weigh", "collect", "weigh", "collect"]);
}

#[test]
fn the_simulator_keeps_its_own_tuning_results() {
    let mut command = launched("sh");
    command.env("MIOPEN_USER_DB_PATH", "/theirs").env_remove("MIOPEN_CUSTOM_CACHE_DIR");
    command
        .env("XDG_CACHE_HOME", "/xdg")
        .args(["-c", "echo $MIOPEN_USER_DB_PATH $MIOPEN_CUSTOM_CACHE_DIR"]);
    assert_eq!(command.run().clean(), "/theirs/zluda-sim /xdg/zluda/sim/miopen\n");
}

#[test]
fn the_program_has_its_own_status_streams_and_arguments() {
    let script = "printf '[%s]' \"$@\"; echo $PPID >&2; exit 42";
    let ran = run("sh").args(["-c", script, "sh", "--sim", "", "a b", "--"]).run();
    assert_eq!((ran.status.code(), &*ran.stdout), (Some(42), "[--sim][][a b][--]"));
    assert_eq!(ran.stderr, format!("{}\n", std::process::id()));
    assert_eq!(run("sh").args(["-c", "kill -TERM $$"]).run().status.signal(), Some(libc::SIGTERM));
    let piped =
        Command::new("sh").args(["-c", "echo in | \"$0\" run cat"]).arg(dist().join("zluda")).run();
    assert_eq!(piped.clean(), "in\n");
}

#[test]
fn a_library_with_static_thread_local_storage_still_loads() {
    let library = Build::host("command/static_tls.cpp").args(["-shared", "-fPIC"]).build();
    let program = Build::host("command/which.cpp").arg("-Wl,--no-as-needed").arg(&library).build();
    assert_eq!(files(run(program).arg(&library).run().clean()), [library.canonicalize().unwrap()]);

    // The room that this takes is not passed on, and the arguments survive.
    for tunables in [None, Some("glibc.malloc.check=0")] {
        let mut shell = run("sh");
        shell
            .env("LD_PRELOAD", &library)
            .env_remove("GLIBC_TUNABLES")
            .envs(tunables.map(|it| ("GLIBC_TUNABLES", it)));
        shell.args(["-c", "echo \"${GLIBC_TUNABLES-none}\" $# \"$2\"", "sh", "", "a b"]);
        assert_eq!(shell.run().clean(), format!("{} 2 a b\n", tunables.unwrap_or("none")));
    }
}

#[test]
fn sigpipe_is_as_the_caller_left_it() {
    for (trap, signal) in [("", Some(libc::SIGPIPE)), ("trap '' PIPE;", None)] {
        let script = format!("{trap} exec \"$0\" run -- sh -c 'kill -PIPE $$'");
        let ran = Command::new("sh").args(["-c", &script]).arg(dist().join("zluda")).run();
        assert_eq!((ran.status.signal(), &*ran.stderr), (signal, ""));
    }
}

#[test]
fn the_folder_may_have_spaces_be_deep_and_be_reached_by_a_link() {
    let (parent, (program, _)) = (temporary(), program_with_rpath());
    for (link, name) in [("a", "my zluda (new)".into()), ("b", "deep/".repeat(60))] {
        let folder = copy_of_dist(parent.path(), &name);
        symlink(folder.join("zluda"), parent.path().join(link)).unwrap();
        let loaded = Command::new(parent.path().join(link)).arg("run").arg(&program).run().clean();
        assert_eq!(files(loaded), [folder.join("libcuda.so.1").canonicalize().unwrap()]);
    }
}

#[track_caller]
fn assert_fails(command: &mut Command, status: i32, words: &str) {
    let ran = command.run();
    assert!(ran.status.code() == Some(status) && ran.stderr.contains(words), "{ran:#?}");
    assert_eq!(ran.stdout, "");
}

#[test]
fn mistakes_are_named_with_their_fix() {
    assert_fails(&mut run("no-such-program"), 127, "no-such-program: it is not on the PATH");
    assert_fails(run("libcuda.so.1").current_dir(dist()), 127, "write ./libcuda.so.1");
    assert_fails(&mut run("/"), 126, "it is a folder");
    assert_fails(zluda().args(["run", "--sim", "gfx1101", "--", "true"]), 127, "--sim=gfx1101");
    assert_fails(zluda().args(["run", "--sim=gfx9", "--", "true"]), 2, "has only gfx1");
    assert_fails(zluda().args(["run", "--stats", "s", "--", "true"]), 2, "--sim");
    assert_fails(zluda().args(["run", "--sim"]), 2, "<PROGRAM>");
    let stats = ["run", "--sim", "--stats", "/no/such/folder", "--", "echo", "ran"];
    assert_fails(zluda().args(stats), 125, "cannot write the statistics to /no/such/folder");
}

#[test]
fn a_folder_that_cannot_work_is_refused() {
    let parent = temporary();
    let from = |folder: &Path, args: &[&str]| {
        let mut command = Command::new(folder.join("zluda"));
        command
            .env("ZLUDA_TOOLS_DIR", parent.path())
            .arg("run")
            .args(args)
            .args(["--", "echo", "ran"]);
        command
    };
    assert_fails(&mut from(&copy_of_dist(parent.path(), "12:30"), &[]), 125, "has `:`");
    let folder = copy_of_dist(parent.path(), "partial");
    assert_fails(&mut from(&folder, &["--sim"]), 125, "libhsa-runtime64.so.1 is missing");
    decoy(&folder.join("sim"), "libhsa-runtime64.so.1");
    assert_fails(&mut from(&folder, &["--sim"]), 125, "zluda setup` once");
    fs::create_dir_all(parent.path().join("rocm-7/lib")).unwrap();
    assert_eq!(from(&folder, &["--sim"]).run().clean(), "ran\n");
    fs::remove_file(folder.join("libcuda.so.1")).unwrap();
    assert_fails(&mut from(&folder, &[]), 125, "libcuda.so.1 is missing");
}
