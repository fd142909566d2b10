//! The compile worker inside programs that do what they like with signals, descriptors and forks.
//!
//! Each test plays such a program, so each runs in a process of its own.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use ptx_jit::{Cache, CodeObject, Compiler, Error, Image, Module, Options};
use tempfile::tempdir;
use zluda_tests::{Run, dist};

const ALONE: &str = "ZLUDA_TEST_ALONE";

/// This test again, in a new process.
fn rerun() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(ALONE, "1");
    command
}

fn alone(test: impl FnOnce()) {
    match env::var_os(ALONE) {
        Some(_) => test(),
        None => assert!(rerun().run().success().stdout.contains("1 passed")),
    }
}

/// Kernels `a` and `b`, which store `value`, and `broken`.
fn module(value: u32) -> Module {
    let entry = |name| {
        format!(
            ".entry {name}(.param .u64 p) {{ .reg .b64 %p; .reg .b32 %v; ld.param.u64 %p, [p]; \
             mov.u32 %v, {value}; st.global.u32 [%p], %v; ret; }}\n"
        )
    };
    let text = format!(
        ".version 7.0\n.target sm_75\n.address_size 64\n{}{}.entry broken() {{ frobnicate; }}",
        entry("a"),
        entry("b")
    );
    Module::new(&Image::from_bytes(text.as_bytes()).unwrap()).unwrap()
}

fn options(gfx: &str, split_grid: bool) -> Options {
    Options { gfx: gfx.into(), split_grid, ..Options::default() }
}

fn compile(compiler: &Compiler, name: &str) -> Result<CodeObject, Error> {
    compiler.kernel(&module(1), name, &options("gfx1101", false))
}

/// The state, parent and process group of a process.
fn status(pid: i32) -> Option<(String, u32, i32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some((fields[0].into(), fields[1].parse().ok()?, fields[2].parse().ok()?))
}

fn children() -> Vec<i32> {
    (fs::read_dir("/proc").unwrap().flatten())
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| status(pid).is_some_and(|(_, parent, _)| parent == process::id()))
        .collect()
}

/// A compiler that has compiled one kernel, and its worker.
fn started(compiler: Compiler) -> (Compiler, i32) {
    compile(&compiler, "a").unwrap();
    let [worker] = children()[..] else { panic!("children: {:?}", children()) };
    (compiler, worker)
}

fn uncached() -> Compiler {
    Compiler::new(&dist(), None)
}

fn signal(pid: i32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

fn await_end(pid: i32) {
    for _ in 0..3000 {
        if status(pid).is_none_or(|(state, ..)| state == "Z") {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("process {pid} does not end");
}

/// Makes `script` the worker in `folder`.
fn fake_worker(folder: &Path, script: &str) {
    let path = folder.join("zluda_worker");
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn it_serves_many_kernels_and_keeps_nothing_of_the_programs() {
    alone(|| {
        static FORKED: AtomicBool = AtomicBool::new(false);
        extern "C" fn note_fork() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only sets a flag. The copy of stdout is not closed on exec.
        unsafe {
            libc::pthread_atfork(Some(note_fork), None, None);
            libc::dup2(1, 100);
        }
        // The thread that starts the worker ends, which must not end the worker.
        let (compiler, worker) = thread::spawn(|| started(uncached())).join().unwrap();
        let error = compile(&compiler, "broken").unwrap_err();
        assert!(error.to_string().contains("kernel broken at line 6"), "{error}");
        compile(&compiler, "b").unwrap();
        assert_eq!((children(), status(worker).unwrap().2), (vec![worker], worker));
        assert!(!FORKED.load(Ordering::Relaxed));

        let about = PathBuf::from(format!("/proc/{worker}"));
        assert_eq!(fs::read(about.join("environ")).unwrap(), b"");
        for descriptor in fs::read_dir(about.join("fd")).unwrap() {
            let file = fs::read_link(descriptor.unwrap().path()).unwrap().display().to_string();
            assert!(file == "/dev/null" || file.starts_with("socket:"), "it holds {file}");
        }
        drop(compiler);
        assert_eq!(children(), [0; 0]);
    });
}

#[test]
fn a_killed_worker_is_replaced_with_no_sigpipe_whoever_reaps_it() {
    alone(|| {
        for on_child in [libc::SIG_DFL, libc::SIG_IGN] {
            // SAFETY: neither disposition is a handler.
            unsafe {
                libc::signal(libc::SIGPIPE, libc::SIG_DFL);
                libc::signal(libc::SIGCHLD, on_child);
            }
            let (compiler, worker) = started(uncached());
            signal(worker, libc::SIGKILL);
            await_end(worker);
            assert_ne!(started(compiler).1, worker);
        }
    });
}

#[test]
#[ignore = "slow"]
fn an_idle_worker_leaves_and_another_comes() {
    alone(|| {
        let (compiler, worker) = started(uncached());
        await_end(worker);
        assert_ne!(started(compiler).1, worker);
    });
}

#[test]
fn a_crash_costs_one_kernel_and_is_explained() {
    alone(|| {
        let folder = tempdir().unwrap();
        symlink(dist().join("zluda_worker"), folder.path().join("real")).unwrap();
        // The first worker greets, takes a request and dies. Later ones are real.
        let script = r#"[ -e "$0.crashed" ] && exec "${0%/*}/real" "$@"
            : > "$0.crashed"
            printf '\0zluda\1\377\40\0\0\0\0\0\0\0%32s' '' >&2
            head -c 1 > /dev/null
            printf 'LLVM ERROR:\n  cannot select\n' >&2
            kill -KILL $$"#;
        fake_worker(folder.path(), script);
        let cache = folder.path().join("cache");
        let compiler = Compiler::new(folder.path(), Some(Cache::at(cache.clone())));
        let expected = "compiling kernel a failed: the worker ended (signal: 9 (SIGKILL)): \
                        LLVM ERROR: cannot select";
        assert_eq!(compile(&compiler, "a"), Err(Error::WorkerFailed(expected.into())));
        compile(&compiler, "b").unwrap();
        let entries = fs::read_dir(cache).unwrap().count();
        assert_eq!(entries, 0, "a worker other than the file that names the version was cached");
    });
}

#[test]
fn a_runaway_is_stopped_and_costs_one_kernel() {
    alone(|| {
        let (compiler, worker) = started(uncached());
        let compiler = compiler.with_time_limit(Duration::from_millis(200));
        signal(worker, libc::SIGSTOP);
        let error = compile(&compiler, "b").unwrap_err();
        assert_eq!(
            error.to_string(),
            "compiling kernel b failed: the worker was stopped after 200ms"
        );
        assert_eq!(children(), [0; 0]);
        compile(&compiler.with_time_limit(Duration::from_secs(600)), "a").unwrap();
    });
}

#[test]
fn a_worker_that_cannot_start_says_why() {
    alone(|| {
        let folder = tempdir().unwrap();
        let why = || match compile(&Compiler::new(folder.path(), None), "a") {
            Err(Error::WorkerUnavailable(why)) => why,
            other => panic!("{other:?}"),
        };
        assert!(why().contains("zluda_worker cannot be started: No such file"));
        fake_worker(folder.path(), "echo 'version GLIBC_9 not found' >&2; exit 127");
        assert!(why().contains("(exit status: 127): version GLIBC_9 not found"), "{}", why());
        fake_worker(folder.path(), "exec yes >&2");
        assert!(why().contains("makes no sense"), "{}", why());
    });
}

#[test]
fn a_descriptor_that_the_program_reused_is_left_alone() {
    alone(|| {
        let (compiler, _) = started(uncached());
        let is_socket = |number: &i32| {
            let file = fs::read_link(format!("/proc/self/fd/{number}"));
            file.is_ok_and(|file| file.to_string_lossy().starts_with("socket:"))
        };
        let (socket, file) = ((3..100).find(is_socket).unwrap(), tempfile::tempfile().unwrap());
        // SAFETY: the compiler must cope with exactly this.
        assert_eq!(unsafe { libc::dup2(file.as_raw_fd(), socket) }, socket);
        compile(&compiler, "b").unwrap();
        drop(compiler);
        let mut reopened =
            File::options().append(true).open(format!("/proc/self/fd/{socket}")).unwrap();
        reopened.write_all(b"mine").unwrap();
        assert_eq!(file.metadata().unwrap().len(), 4);
    });
}

#[test]
fn a_forked_child_starts_a_worker_of_its_own() {
    alone(|| {
        let (compiler, worker) = started(uncached());
        // SAFETY: the only other thread waits for this test, and the child leaves by `_exit`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let own_worker = compile(&compiler, "b").is_ok() && children().len() == 1;
                drop(compiler);
                libc::_exit(i32::from(!own_worker));
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0);
            assert_eq!(status, 0);
        }
        assert_eq!(started(compiler).1, worker);
    });
}

#[test]
fn it_ends_with_the_program_though_a_forked_child_lives_on() {
    if env::var_os(ALONE).is_some() {
        // A worker that has had no job has no idle limit, so only the program's end can end it.
        let (socket, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        let mut worker = Command::new(dist().join("zluda_worker"));
        worker.arg(ptx_jit::protocol::SERVE).stdin(std::os::fd::OwnedFd::from(theirs));
        #[expect(clippy::zombie_processes, reason = "the test is of an orphan")]
        let worker = worker.stdout(Stdio::null()).spawn().unwrap();
        (&socket).read_exact(&mut [0]).unwrap();
        println!("worker={}", worker.id());
        // SAFETY: the child only reads and exits; it holds the socket until its stdin closes.
        unsafe {
            if libc::fork() == 0 {
                libc::close(1);
                libc::read(0, [0_u8].as_mut_ptr().cast(), 1);
            }
            libc::_exit(0);
        }
    }
    let mut program = rerun().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _keeps_the_child_alive = program.stdin.take();
    let output = String::from_utf8(program.wait_with_output().unwrap().stdout).unwrap();
    let worker = output.split_once("worker=").unwrap().1.trim().parse().unwrap();
    await_end(worker);
}

#[test]
fn threads_compile_side_by_side_and_get_their_own_kernels() {
    let (compiler, options) = (uncached(), options("gfx1101", false));
    let code = |value| compiler.kernel(&module(value), "a", &options).unwrap();
    let together = thread::scope(|scope| {
        let threads: Vec<_> = (100..112).map(|value| scope.spawn(move || code(value))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    assert!(together == (100..112).map(code).collect::<Vec<_>>() && together[0] != together[1]);
}

#[test]
fn the_cache_is_keyed_by_content_kernel_target_options_and_compiler() {
    alone(|| {
        let (cache, moved) = (tempdir().unwrap(), tempdir().unwrap());
        let entries_after = |folder: &Path, value, name, options| {
            let compiler = Compiler::new(folder, Some(Cache::at(cache.path().into())));
            compiler.kernel(&module(value), name, &options).unwrap();
            fs::read_dir(cache.path()).unwrap().count()
        };
        assert_eq!(entries_after(&dist(), 1, "a", options("gfx1101", false)), 1);
        assert_eq!(entries_after(&dist(), 1, "a", options("gfx1101:xnack-", false)), 1);
        assert_eq!(entries_after(&dist(), 2, "a", options("gfx1101", false)), 2);
        assert_eq!(entries_after(&dist(), 1, "b", options("gfx1101", false)), 3);
        assert_eq!(entries_after(&dist(), 1, "a", options("gfx1030", false)), 4);
        assert_eq!(entries_after(&dist(), 1, "a", options("gfx1101", true)), 5);

        let worker = moved.path().join("zluda_worker");
        fs::copy(dist().join("zluda_worker"), &worker).unwrap();
        assert_eq!(entries_after(moved.path(), 1, "a", options("gfx1101", false)), 5);
        let mut rebuilt = fs::read(&worker).unwrap();
        let note = b"\x14\0\0\0\x03\0\0\0GNU\0";
        let build_id = rebuilt.windows(note.len()).position(|it| it == note).unwrap() + note.len();
        rebuilt[build_id] ^= 1;
        fs::write(&worker, rebuilt).unwrap();
        assert_eq!(entries_after(moved.path(), 1, "a", options("gfx1101", false)), 6);
    });
}
