//! `zluda.exe run`: which DLLs the program gets, and that it is otherwise left alone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use zluda_tests::windows::{self, Folder, Sdk, Wine};
use zluda_tests::{Build, Cuda, Run};

use crate::copied::{assert_right, resnet};

pub fn zluda() -> Command {
    Wine::shared().command(windows::dist().join("zluda.exe"))
}

pub fn zluda_with(sdk: &Sdk) -> Command {
    Wine::shared().with_sdk(sdk, windows::dist().join("zluda.exe"))
}

fn run(program: impl AsRef<OsStr>) -> Command {
    let mut command = zluda();
    command.args(["run", "--"]).arg(program);
    command
}

/// `launched.cpp`, which imports none of our DLLs.
pub fn plain() -> PathBuf {
    Build::windows("windows/launched.cpp").arg("-municode").build()
}

/// Fills `folder` as that of a program which imports the driver and cuBLAS, and comes with DLLs of
/// NVIDIA's names. Gives the program.
pub fn bundle(folder: &Folder) -> PathBuf {
    let dll = || Build::windows("windows/bundled.cpp").dll();
    fs::create_dir(folder.path().join("lib")).unwrap();
    for name in
        ["nvcuda.dll", "CUBLAS64_12.dll", "cudnn64_9.dll", "lib/cudnn64_8.dll", "cufft64_11.dll"]
    {
        folder.add_as(dll().build(), name);
    }
    folder.add_as(dll().arg("-DPLUG_IN").cudnn(9).build(), "plug-in.dll");
    let program = Build::windows("windows/launched.cpp").args(["-municode", "-DBUNDLED"]);
    folder.add(program.driver(Cuda::V12).cublas(Cuda::V12).build())
}

/// The first word of each line: whose DLL the program got.
pub fn owners(command: &mut Command) -> String {
    let output = command.run().clean();
    Vec::from_iter(output.lines().filter_map(|line| line.split(' ').next())).join(" ")
}

/// The command in `folder`, with just what `zluda run` needs for [`bundle`]'s program.
fn copy_of_dist(folder: &Folder) -> PathBuf {
    for name in ["zluda_redirect.dll", "nvcuda.dll", "cublas64_12.dll"] {
        folder.add(windows::dist().join(name));
    }
    folder.add(windows::dist().join("zluda.exe"))
}

#[test]
fn katagos_calls_give_right_answers_with_decoys_beside_the_program() {
    let (folder, sdk) = (Folder::named("Мои игры/KataGo").with_runtime(), Sdk::new(7));
    let decoy = Build::windows("windows/bundled.cpp").dll().build();
    for name in ["nvcuda.dll", "cublas64_12.dll", "cublasLt64_12.dll", "cudnn64_8.dll"] {
        folder.add_as(&decoy, name);
    }
    let program = windows::path(folder.add(resnet(8)));
    assert_right(zluda_with(&sdk).args(["run", "--", &program]), &["fp32", "fp16-nhwc"]);
}

#[test]
fn ours_win_over_bundled_dlls_however_they_are_loaded() {
    let folder = Folder::named("a program/ü棋");
    let program = bundle(&folder);
    let in_folder = |name: &str| windows::path(folder.path().join(name));
    let words = [
        ["imports", "open", "NvCuda"].map(String::from).to_vec(),
        vec!["plug-in".into(), "plug-in.dll".into()],
        vec!["open".into(), in_folder("lib/cudnn64_8.dll").replace('\\', "/")],
        vec!["system32".into(), "cublasLt64_13.dll".into()],
        vec!["open".into(), "cufft64_11.dll".into()],
        vec!["open".into(), in_folder("lib") + r"\.\.\cudnn64_8.dll"],
    ]
    .concat();
    let without = owners(Wine::shared().command(&program).args(&words));
    assert_eq!(without, "decoy decoy decoy decoy decoy none decoy decoy");
    let with = owners(run(windows::path(&program)).args(&words));
    assert_eq!(with, "ours ours ours ours ours ours decoy decoy");
}

#[test]
fn children_get_ours_whatever_their_environment() {
    let folder = Folder::named("program");
    let program = windows::path(bundle(&folder));
    let words = ["child", "imports", "suspended-child", r#"child "open lib\cudnn64_8.dll""#];
    assert_eq!(owners(run(&program).args(words).current_dir(folder.path())), "ours ours ours");

    fs::write(folder.path().join("start.bat"), "@launched imports\r\n").unwrap();
    assert_eq!(owners(run("start").current_dir(folder.path())), "ours ours");
    let launcher = windows::path(windows::dist().join("zluda.exe"));
    assert_eq!(owners(run(launcher).args(["run", "--", &program, "imports"])), "ours ours");
}

#[test]
fn our_folder_may_have_spaces_and_any_letters() {
    let (folder, ours) = (Folder::named("program"), Folder::named("Мои файлы; 棋/zluda é"));
    let mut command = Wine::shared().command(copy_of_dist(&ours));
    command.args(["run", "--", &windows::path(bundle(&folder)), "imports", "child", "imports"]);
    assert_eq!(owners(&mut command), "ours ours ours ours");
}

#[test]
fn arguments_and_streams_are_the_programs() {
    let words =
        ["two words", "", "a\"b", r"C:\a b\", r#"\\"\"#, "%PATH%", "^&|*", "--sim", "é棋😀"];
    let output = run(windows::path(plain())).args(words).run().clean();
    assert_eq!(Vec::from_iter(output.lines()), words.map(|word| format!("[{word}]")));

    let folder = Folder::named("streams");
    fs::write(folder.path().join("input"), "genmove b").unwrap();
    let input = File::open(folder.path().join("input")).unwrap();
    let mut command = run(windows::path(plain()));
    let output = command.args(["relay", "exit", "3"]).stdin(input).output().unwrap();
    assert_eq!((&*output.stdout, &*output.stderr), (&b"genmove b"[..], &b"genmove b"[..]));
    assert_eq!(output.status.code(), Some(3));
}

#[test]
fn the_exit_code_is_whole_and_ctrl_c_is_the_programs_to_handle() {
    let quoted = |path: &Path| format!("\"{}\"", windows::path(path));
    let line =
        format!("{} run -- {}", quoted(&windows::dist().join("zluda.exe")), quoted(&plain()));
    let mut outer = Wine::shared().command(plain());
    outer.arg("status").arg(format!("{line} exit 0xc0000409"));
    outer.arg("status-on-new-console").arg(format!("{line} ctrl-c exit 0x107"));
    assert_eq!(owners(&mut outer), "0xc0000409 0x107");
}

#[test]
fn what_keeps_a_program_from_starting_is_named() {
    let fails = |command: &mut Command, status: i32, words: &str| {
        let ran = command.run();
        assert!(ran.status.code() == Some(status) && ran.stderr.contains(words), "{ran:#?}");
    };
    fails(&mut run(r"C:\no\such.exe"), 127, "there is no such file");
    fails(zluda().args(["run", "--sim", "--", "cmd"]), 2, "only on Linux");

    let (folder, ours) = (Folder::named("program"), Folder::named("zluda"));
    let program = windows::path(bundle(&folder));
    let mut command = Wine::shared().command(copy_of_dist(&ours));
    command.args(["run", "--", &program]);
    fs::remove_file(ours.path().join("cublas64_12.dll")).unwrap();
    fs::remove_file(folder.path().join("CUBLAS64_12.dll")).unwrap();
    fails(&mut command, 0x35, "does not find a DLL");
    fs::remove_file(ours.path().join("zluda_redirect.dll")).unwrap();
    fails(&mut command, 125, "zluda_redirect.dll is missing");
}
