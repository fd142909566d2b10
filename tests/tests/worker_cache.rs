//! The kernel cache and the worker, as a CUDA program meets them on a sound machine and on a faulty one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use tempfile::tempdir;
use zluda_tests::{Build, Cuda, Run, dist, scratch, simulated};

/// Runs `tally.cu`, checks its answer, and gives its log. Its variables make sure that no address
/// is kept with a kernel, as they lie elsewhere in each run.
fn tally(cache: &Path) -> String {
    checked(simulated(program()).env("ZLUDA_CACHE_DIR", cache))
}

fn program() -> PathBuf {
    Build::cuda(Cuda::V12, "command/tally.cu").build()
}

fn checked(command: &mut Command) -> String {
    let ran = command.env("ZLUDA_LOG", "ptx_jit=debug").run().success();
    assert_eq!(ran.stdout, "92 102 122 142 ");
    ran.stderr
}

fn kernels(cache: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(cache).unwrap().map(|it| it.unwrap().path());
    files.filter(|it| it.extension().unwrap() == "kernel").collect()
}

fn compiles(log: &str) -> usize {
    log.matches("compiled kernel").count()
}

#[test]
fn a_second_run_starts_no_worker_and_a_damaged_entry_is_replaced() {
    let cache = tempdir().unwrap();
    let cold = tally(cache.path());
    assert_eq!((compiles(&cold), cold.matches("zluda_worker").count()), (2, 1), "{cold}");
    assert!(cold.contains("info: compiled kernel weigh for gfx1101 in "), "{cold}");
    let warm = tally(cache.path());
    assert_eq!((compiles(&warm), warm.contains("zluda_worker")), (0, false), "{warm}");

    let entry = kernels(cache.path()).remove(0);
    let sound = fs::read(&entry).unwrap();
    let mut damaged = sound.clone();
    damaged[sound.len() / 2] ^= 1;
    fs::write(&entry, damaged).unwrap();
    let mended = tally(cache.path());
    assert_eq!((compiles(&mended), mended.contains("warning")), (1, false), "{mended}");
    assert!(fs::read(entry).unwrap() == sound);
}

#[test]
fn a_cache_that_cannot_be_written_costs_one_warning() {
    let log = tally(Path::new("/dev/null/cache"));
    assert_eq!((compiles(&log), log.matches("warning").count()), (2, 1), "{log}");
}

/// Runs the program after `mount`, a script that has the cache's folder as `$0`, with mounts of its own.
fn tally_after(mount: &str, cache: &Path) -> String {
    let mut command = simulated("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", &format!("{mount}; exec \"$1\"")]);
    checked(command.arg(cache).arg(program()).env("ZLUDA_CACHE_DIR", cache))
}

#[test]
fn a_full_disk_costs_one_warning() {
    let log = tally_after(
        r#"mount -t tmpfs -o size=4k none "$0"; head -c 4096 /dev/zero > "$0/ballast""#,
        tempdir().unwrap().path(),
    );
    assert_eq!((compiles(&log), log.matches("warning").count()), (2, 1), "{log}");
    assert!(log.contains("No space left"), "{log}");
}

#[test]
fn a_read_only_cache_gives_what_it_has() {
    let cache = tempdir().unwrap();
    tally(cache.path());
    fs::remove_file(&kernels(cache.path())[0]).unwrap();
    let log = tally_after(r#"mount --bind -o ro "$0" "$0""#, cache.path());
    assert_eq!((compiles(&log), log.matches("warning").count()), (1, 1), "{log}");
    assert!(log.contains("Read-only"), "{log}");
}

#[test]
fn eight_programs_share_one_empty_cache_and_compile_each_kernel_once() {
    let (cache, _built) = (tempdir().unwrap(), program());
    let log = thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| tally(cache.path()))).map(|it| it.join().unwrap()).concat()
    });
    assert_eq!((compiles(&log), log.contains("warning")), (2, false), "{log}");
    assert_eq!((kernels(cache.path()).len(), compiles(&tally(cache.path()))), (2, 0));
}

#[test]
fn a_user_with_no_home_gets_the_right_answer() {
    // The system has no home on record for this user either.
    let mut command = Command::new("/usr/bin/unshare");
    command.arg("--map-user=54321").arg(dist().join("zluda"));
    let log = checked(command.env_clear().args(["run", "--sim", "--"]).arg(program()));
    assert_eq!(compiles(&log), 2, "{log}");
}

/// A copy of our folder, in one whose name has spaces.
fn moved() -> tempfile::TempDir {
    let folder =
        tempfile::Builder::new().prefix("my own files ").tempdir_in(scratch("command")).unwrap();
    Command::new("cp").arg("-al").arg(dist().join(".")).arg(folder.path()).run().clean();
    folder
}

#[test]
fn every_path_may_have_spaces() {
    let folder = moved();
    let (home, copy) = (folder.path().join("a home"), folder.path().join("a program"));
    fs::hard_link(program(), &copy).unwrap();
    let run = || {
        checked(
            Command::new(folder.path().join("zluda"))
                .env_clear()
                .env("HOME", &home)
                .args(["run", "--sim", "--"])
                .arg(&copy),
        )
    };
    assert_eq!([compiles(&run()), compiles(&run())], [2, 0]);
}

/// The kernel is long enough to keep the worker busy until it has been found and killed.
#[test]
fn a_worker_that_is_killed_in_mid_compile_gives_an_error_and_the_next_try_works() {
    let (cache, program) = (
        tempdir().unwrap(),
        Build::host("command/killer.cpp").driver(Cuda::V12).arg("-pthread").build(),
    );
    let ran = simulated(program).env("ZLUDA_CACHE_DIR", cache.path()).run().success();
    assert_eq!(ran.stdout, "failed\nright\n", "{ran:?}");
    assert!(ran.stderr.contains("lengthy") && ran.stderr.contains("SIGKILL"), "{ran:?}");
}
