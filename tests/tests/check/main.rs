//! `zluda check`. Its answers are compared with what the loader and our libraries then really do.

mod bad_input;
mod functions;
mod kernels;
mod loading;
mod packages;
mod windows;

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use zluda_tests::{Build, Cuda, Run, workspace, zluda};

const HEADER: &str = ".version 7.0\n.target sm_75\n.address_size 64\n";
/// A function that no Radeon will have: it is for NVIDIA's video decoder.
const NEVER: &str = "cuVDPAUGetDevice";

/// PTX with the kernel `good`, and `bad`, whose fault is on line 6.
fn half_bad_ptx() -> String {
    format!("{HEADER}.entry good() {{ ret; }}\n.entry bad() {{\nfrobnicate.b32;\n}}\n")
}

/// `check/kernels.cu`, built with `flags`.
fn nvcc(flags: &[&str]) -> PathBuf {
    Build::nvcc(Cuda::V12, "check/kernels.cu").args(flags).build()
}

fn with_ptx() -> PathBuf {
    nvcc(&[
        "-gencode=arch=compute_52,code=compute_52",
        "-gencode=arch=compute_80,code=[sm_80,compute_80]",
    ])
}

fn without_ptx() -> PathBuf {
    nvcc(&["-gencode=arch=compute_75,code=sm_75", "-Xfatbin=-compress-all"])
}

/// The answer for one path, as JSON and as text.
#[derive(Debug)]
struct Answer {
    json: Value,
    text: String,
    stderr: String,
}

fn check(path: impl AsRef<Path>) -> Answer {
    check_with(path, |command| command)
}

/// Also asserts that the exit status goes with the verdict.
fn check_with(path: impl AsRef<Path>, change: impl Fn(&mut Command) -> &mut Command) -> Answer {
    let [text, json] = [None, Some("--json")]
        .map(|flag| change(zluda().arg("check").args(flag).arg(path.as_ref())).run());
    let value: Value = serde_json::from_str(&json.stdout).unwrap_or_else(|_| panic!("{json:#?}"));
    let status = match value["verdict"].as_str().unwrap() {
        "yes" | "no_cuda" => 0,
        "partly" | "no" => 1,
        _ => 2,
    };
    assert_eq!((text.status.code(), json.status.code()), (Some(status), Some(status)), "{text:#?}");
    assert_eq!(value["ok"], status == 0);
    assert_eq!(text.stderr.is_empty(), list(&value["unreadable"]).is_empty(), "{text:#?}");
    for output in [&text.stdout, &text.stderr, &json.stdout] {
        assert!(
            !output.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{output:?}"
        );
    }
    Answer { json: value, text: text.stdout, stderr: text.stderr }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

impl Answer {
    /// Asserts the verdict, and the kinds of the problems in order.
    #[track_caller]
    fn is(self, verdict: &str, problems: &[&str]) -> Self {
        let kinds: Vec<_> = list(&self.json["problems"]).iter().map(|it| &it["kind"]).collect();
        assert!(
            self.json["verdict"] == verdict && kinds == problems,
            "{}{}",
            self.text,
            self.stderr
        );
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Self {
        let all = format!("{}{}", self.text, self.stderr);
        assert!(all.contains(words), "no {words:?} in\n{all}");
        self
    }

    #[track_caller]
    fn library(&self, name: &str) -> &Value {
        let library = list(&self.json["libraries"]).iter().find(|it| it["name"] == name);
        library.unwrap_or_else(|| panic!("no {name} in\n{}", self.text))
    }

    /// The functions imported from `library` that have this status.
    fn functions(&self, library: &str, status: &str) -> Vec<&str> {
        let functions = list(&self.library(library)["functions"]).iter();
        functions
            .filter(|it| it["status"] == status)
            .map(|it| it["name"].as_str().unwrap())
            .collect()
    }

    /// Each image's status, kernels, and kernels that fail.
    fn images(&self) -> Vec<(&str, u64, usize)> {
        let images = list(&self.json["images"]).iter();
        let failed = |image: &Value| list(&image["failures"]).len();
        images
            .map(|it| (it["status"].as_str().unwrap(), it["kernels"].as_u64().unwrap(), failed(it)))
            .collect()
    }
}

/// A folder in which a test builds its input.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Runs a tool in the folder. `arguments` are split at spaces.
    fn run(&self, tool: impl AsRef<Path>, arguments: &str) {
        let mut command = Command::new(tool.as_ref());
        command.current_dir(&self.0).args(arguments.split_whitespace()).run().success();
    }

    /// Builds C `source` as `name`, which is a library if it has `.so` in it.
    fn gcc(&self, name: &str, source: &str, flags: &str) -> PathBuf {
        let path = self.write(name, "");
        self.write("source.c", source);
        let soname = path.file_name().unwrap().display();
        let kind = if name.contains(".so") {
            format!("-shared -fPIC -Wl,-soname,{soname}")
        } else {
            String::new()
        };
        let lenient = "-w -Wl,--no-as-needed,--allow-shlib-undefined";
        self.run("gcc", &format!("{lenient} {kind} -o {name} source.c {flags}"));
        fs::remove_file(self.path("source.c")).unwrap();
        path
    }

    /// A stand-in for one of NVIDIA's libraries, with symbol versions as those have them.
    fn nvidias(&self, name: &str, functions: &[&str]) -> PathBuf {
        let source: String =
            functions.iter().map(|it| format!("int {it}() {{ return 77; }}\n")).collect();
        self.gcc(name, &source, if name.contains("libcuda.") { "" } else { "-Wl,--default-symver" })
    }

    /// A program or a library that imports `functions`, and calls them only if it has arguments.
    fn caller(&self, name: &str, functions: &[&str], flags: &str) -> PathBuf {
        let calls: String = functions.iter().map(|it| format!("+ {it}(0, 0)")).collect();
        self.gcc(
            name,
            &format!("int main(int count) {{ return count > 1 ? 0 {calls} : 0; }}"),
            flags,
        )
    }
}

/// C for an array that holds `bytes`.
fn array(name: &str, bytes: &[u8]) -> String {
    let numbers: String = bytes.iter().map(|byte| format!("{byte},")).collect();
    format!("const unsigned char {name}[] = {{{numbers}}};\n")
}

fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Whether `now` has all that `then` has. A sentence for people may be reworded.
fn keeps(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(then, now)))
        }
        (Value::Array(then), Value::Array(now)) => {
            then.iter().all(|then| now.iter().any(|now| keeps(then, now)))
        }
        (Value::String(then), Value::String(_)) if then == "..." => true,
        _ => then == now,
    }
}

#[test]
fn the_json_keeps_what_version_1_had() {
    let site = Site::new();
    site.nvidias("app/libcuda.so.1", &["cuInit", NEVER]);
    site.caller(
        "app/program",
        &["cuInit", NEVER],
        "app/libcuda.so.1 -Wl,--disable-new-dtags,-rpath,$ORIGIN",
    );
    site.write("app/kernels.ptx", half_bad_ptx());
    let now = check_with("app", |command| command.current_dir(&site.0)).json;
    let then = fs::read(workspace().join("tests/tests/check/version-1.json")).unwrap();
    assert!(keeps(&serde_json::from_slice(&then).unwrap(), &now), "{now:#}");
}
