//! The DLLs one by one: their names, their parts, the worker and the log.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use zluda_tests::windows::{self, Folder, Sdk, Wine};
use zluda_tests::{Build, Cuda, Ran, Run, tool};

const KERNEL: &str = ".version 7.0\n.target sm_70\n.address_size 64\n\
    .entry answer(.param .u64 out) { .reg .u64 %p; ld.param.u64 %p, [out]; st.u32 [%p], 42; ret; }";

fn lines(text: &str) -> Vec<&str> {
    text.lines().collect()
}

/// Runs `libraries.cpp`, which lies elsewhere, on DLLs in `folder`.
fn ask(mode: &str, folder: &Path, dlls: &[impl AsRef<Path>]) -> String {
    let (program, sdk) = (Build::windows("windows/libraries.cpp").build(), Sdk::new(7));
    let dlls = dlls.iter().map(|dll| windows::path(folder.join(dll)));
    Wine::shared().with_sdk(&sdk, program).arg(mode).args(dlls).run().success().stdout
}

fn driver_program() -> PathBuf {
    Build::windows("windows/driver.cpp").driver(Cuda::V13).build()
}

/// Each is loaded alone, and must bring in the driver and not yet HIP. The statuses are those of
/// each version's header.
#[test]
fn a_dll_is_the_version_in_its_name() {
    let folder = Folder::named("renamed");
    folder.add(windows::dist().join("nvcuda.dll"));
    for (old, new, answer) in [
        ("cudnn64_9.dll", "CUDNN64_8.DLL", "cuDNN 8, 3 is CUDNN_STATUS_BAD_PARAM, 9"),
        ("cudnn64_8.dll", "cudnn64_9.dll", "cuDNN 9, 2000 is CUDNN_STATUS_BAD_PARAM, 3000"),
        ("cublas64_12.dll", "cublas64_11.dll", "cuBLAS 11"),
        ("cublas64_13.dll", "cublas64_12.dll", "cuBLAS 12"),
        ("cublas64_11.dll", "cublas64_13.dll", "cuBLAS 13"),
        ("cublasLt64_13.dll", "cublasLt64_11.dll", "cuBLASLt 11"),
        ("cublasLt64_11.dll", "cublasLt64_13-0a1b2c.dll", "cuBLASLt 13"),
    ] {
        folder.add_as(windows::dist().join(old), new);
        assert_eq!(lines(&ask("versions", folder.path(), &[new])), [answer], "{old} as {new}");
    }
}

#[test]
fn cudnns_parts_share_the_main_dlls_handles() {
    for (major, parts) in [(8, ["ops_infer", "cnn_infer"]), (9, ["graph", "ops"])] {
        let [first, second] = parts.map(|part| format!("cudnn_{part}64_{major}.dll"));
        let output =
            ask("parts", &windows::dist(), &[format!("cudnn64_{major}.dll"), first, second]);
        assert_eq!(lines(&output), ["0 0"; 2]);
    }
}

#[test]
fn nvml_agrees_with_the_driver() {
    let build = Build::windows("nvml/nvml.cpp").path_arg("-I", Cuda::V13.include());
    let (folder, sdk) = (Folder::named("nvml"), Sdk::new(7));
    let program = folder.add(build.path_arg("-I", tool("nvml-13.0").join("include")).build());
    for name in ["nvml.dll", "nvcuda.dll"] {
        folder.add(windows::dist().join(name));
    }
    assert_eq!(lines(&Wine::shared().with_sdk(&sdk, program).run().success().stdout), ["1"]);
}

/// `driver.cpp` with our DLLs, a kernel in a file with an accent in its name, and an empty cache.
struct Site {
    folder: Folder,
    sdk: Sdk,
}

impl Site {
    fn new() -> Self {
        let folder = Folder::named("a, b").with_our_dlls();
        folder.add(driver_program());
        folder.add(Build::windows("windows/late_free.cpp").dll().driver(Cuda::V13).build());
        fs::write(folder.path().join("réponse.ptx"), KERNEL).unwrap();
        Site { folder, sdk: Sdk::new(7) }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(&self) -> Ran {
        let mut command = Wine::shared().with_sdk(&self.sdk, self.file("driver.exe"));
        command.env("ZLUDA_CACHE_DIR", windows::path(self.file("cache"))).env("ZLUDA_LOG", "info");
        command.arg(windows::path(self.file("réponse.ptx"))).run()
    }

    fn compiles(&self) -> bool {
        self.run().success().stderr.contains("compiled kernel answer")
    }
}

#[test]
fn the_driver_keeps_to_windowss_ways() {
    let ran = Site::new().run().success();
    let expected = [
        "Direct3D gave 801",
        "the kernel gave 42",
        "the worker does not hold our pipe",
        "freeing at exit gave 4",
    ];
    assert_eq!(lines(&ran.stdout), expected, "{ran:?}");
    assert!(ran.stderr.contains("cuD3D11GetDevice is not supported"), "{ran:?}");
}

#[test]
fn another_llvm_has_other_cache_entries() {
    let site = Site::new();
    assert_eq!([site.compiles(), site.compiles()], [true, false]);
    let mut llvm = fs::read(site.file("zluda_llvm.dll")).unwrap();
    let header = u32::from_le_bytes(llvm[0x3c..0x40].try_into().unwrap()) as usize;
    // The time of its link.
    llvm[header + 8] ^= 1;
    fs::write(site.file("zluda_llvm.dll"), llvm).unwrap();
    assert!(site.compiles());
}

/// `rundll32` would meet each of these with a dialog.
#[test]
fn a_worker_that_cannot_load_is_explained() {
    let site = Site::new();
    let fails_with = |message: &str| {
        let ran = site.run();
        // CUDA_ERROR_JIT_COMPILER_NOT_FOUND
        assert!(ran.stdout.contains("gave 221") && ran.stderr.contains(message), "{ran:?}");
    };
    let llvm = fs::File::options().write(true).open(site.file("zluda_llvm.dll")).unwrap();
    llvm.set_len(1 << 20).unwrap();
    fails_with("zluda_llvm.dll: it is not a whole 64-bit DLL");
    fs::remove_file(site.file("zluda_llvm.dll")).unwrap();
    fails_with("zluda_worker.dll needs zluda_llvm.dll, which is missing; copy all");
}

#[test]
fn a_workers_crash_costs_only_a_status() {
    let site = Site::new();
    let crashing = Build::windows("windows/crashing_worker.cpp").dll().build();
    site.folder.add_as(crashing, "zluda_worker.dll");
    let ran = site.run();
    assert!(ran.stdout.contains("gave 221"), "{ran:?}");
    assert!(ran.stderr.contains("0xc0000005): LLVM ERROR: out of luck"), "{ran:?}");
}

#[test]
fn messages_go_to_a_log_of_bounded_size() {
    let (wine, folder) = (Wine::private(), Folder::named("log"));
    folder.add(windows::dist().join("nvcuda.dll"));
    let program = folder.add_as(driver_program(), "jeu vidéo.exe");
    let message = || wine.command(&program).run().stderr.replacen("zluda: ", "", 1);

    let printed = message();
    let found = Command::new("find").arg(wine.drive_c()).args(["-name", "zluda.log"]).run().clean();
    let log = Path::new(found.trim_end());
    assert!(log.ends_with("AppData/Local/zluda/zluda.log"), "{found}");
    message();
    let text = fs::read_to_string(log).unwrap();
    let is_whole =
        |line: &str| line.contains(" jeu vidéo.exe[") && line.ends_with(printed.trim_end());
    assert!(printed.contains("HIP SDK") && text.lines().map(is_whole).eq([true; 2]), "{text}");

    fs::write(log, vec![b'.'; 4 << 20]).unwrap();
    message();
    assert!(fs::read_to_string(log).unwrap().lines().map(is_whole).eq([true]));
    assert_eq!(fs::metadata(log.with_file_name("zluda.old.log")).unwrap().len(), 4 << 20);
}
