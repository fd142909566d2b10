//! Runs programs on the simulator, by either way in that a user has.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::places::{dist, scratch, tool};

/// Ends a hang. It is far above any test's time, so it measures nothing.
const HANG: Duration = Duration::from_secs(900);

/// Names the GPU to test on, in place of the simulator's default.
pub const GPU_VARIABLE: &str = "ZLUDA_TEST_GPU";
/// Names the installed ROCm that [`simulated`] runs on, in place of the simulator's own.
pub const ROCM_VARIABLE: &str = "ZLUDA_TEST_ROCM";

/// The simulated GPU under test.
pub fn gpu() -> String {
    env::var(GPU_VARIABLE).unwrap_or_else(|_| "gfx1101".into())
}

fn rocm_libraries() -> PathBuf {
    env::var(ROCM_VARIABLE).map_or_else(|_| dist().join("sim/rocm"), |name| tool(&name)).join("lib")
}

/// A command that keeps its caches under `target` and ignores the developer's settings.
pub(crate) fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for variable in [
        "LD_LIBRARY_PATH",
        "ROCM_PATH",
        "ZLUDA_CACHE_SIZE",
        "ZLUDA_LOG",
        "ZLUDA_SIM_GPU",
        "ZLUDA_SIM_STRICT",
        "CUDA_VISIBLE_DEVICES",
        "CUDA_MODULE_LOADING",
    ] {
        command.env_remove(variable);
    }
    command
        .env("ZLUDA_CACHE_DIR", scratch("cache/kernels"))
        .env("AMD_COMGR_CACHE_DIR", scratch("cache/comgr"))
        .env("MIOPEN_CUSTOM_CACHE_DIR", scratch("cache/miopen"))
        .env("MIOPEN_USER_DB_PATH", scratch("cache/miopen-db"));
    command
}

/// `program` with no launcher: only `LD_LIBRARY_PATH`, which names our folder and then the
/// simulator and its ROCm, in the part of the machine's own.
pub fn simulated(program: impl AsRef<OsStr>) -> Command {
    simulated_with(program, rocm_libraries())
}

/// As [`simulated`], in the simulator's strict mode. Set `ZLUDA_SIM_STRICT` for another seed.
pub fn strictly_simulated(program: impl AsRef<OsStr>) -> Command {
    let mut command = simulated(program);
    command.env("ZLUDA_SIM_STRICT", "1");
    command
}

/// As [`simulated`], with ROCm 6's HIP as the machine's own.
pub fn on_rocm_6(program: impl AsRef<OsStr>) -> Command {
    simulated_with(program, tool("rocm-6").join("lib"))
}

fn simulated_with(program: impl AsRef<OsStr>, rocm: PathBuf) -> Command {
    let folders = [dist(), dist().join("sim"), rocm];
    let mut command = isolated(program);
    command.env("LD_LIBRARY_PATH", env::join_paths(folders).expect("no colon in the path"));
    command.envs(env::var_os(GPU_VARIABLE).map(|gpu| ("ZLUDA_SIM_GPU", gpu)));
    command
}

/// `zluda run --sim -- program`.
pub fn launched(program: impl AsRef<OsStr>) -> Command {
    let mut command = zluda();
    command.args(["run", &format!("--sim={}", gpu()), "--"]).arg(program);
    command
}

/// The `zluda` command.
pub fn zluda() -> Command {
    isolated(dist().join("zluda"))
}

/// What a program did.
#[derive(Debug)]
pub struct Ran {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    /// Asserts exit status 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(
            self.status.success(),
            "{}\n--- stdout\n{}--- stderr\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts exit status 0 and an empty stderr, and gives stdout.
    #[track_caller]
    pub fn clean(self) -> String {
        let ran = self.success();
        assert!(ran.stderr.is_empty(), "stderr is not empty:\n{}", ran.stderr);
        ran.stdout
    }
}

/// Runs a [`Command`] to its end.
pub trait Run {
    /// Runs with no input, and collects the output. A hang fails the test.
    fn run(&mut self) -> Ran;
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        let share = |file: &File| file.try_clone().expect("a free descriptor");
        self.stdin(Stdio::null()).stdout(share(&stdout)).stderr(share(&stderr));
        let mut child =
            self.spawn().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        let ended = child.wait_timeout(HANG).expect("the child can be waited for");
        if ended.is_none() {
            let _ = child.kill();
        }
        let status = child.wait().expect("the child can be waited for");
        // Whether a compile is slow enough to say so depends on the machine's load.
        let stderr = read_back(stderr)
            .split_inclusive('\n')
            .filter(|it| !it.contains("still compiling"))
            .collect();
        let ran = Ran { status, stdout: read_back(stdout), stderr };
        assert!(ended.is_some(), "{self:?} hangs: {ran:#?}");
        ran
    }
}

fn read_back(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the output can be read");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Makes a [`simulated`] command run on a ROCm without the libraries whose names contain `part`, for
/// as long as the folder that this gives is kept.
pub fn lacking(command: &mut Command, part: &str) -> tempfile::TempDir {
    let rocm = tempfile::tempdir().expect("a temporary folder");
    for entry in std::fs::read_dir(rocm_libraries()).expect("ROCm is installed").flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        // HIP's folder is found with links resolved, so HIP itself must be a copy.
        if matches!(&*name, "libamdhip64.so.6" | "libamdhip64.so.7") {
            std::fs::copy(entry.path(), rocm.path().join(name)).expect("HIP can be copied");
        } else if !name.contains(part) {
            std::os::unix::fs::symlink(entry.path(), rocm.path().join(name))
                .expect("a link can be made");
        }
    }
    command.env(
        "LD_LIBRARY_PATH",
        std::env::join_paths([dist(), dist().join("sim"), rocm.path().into()])
            .expect("plain paths"),
    );
    rocm
}
