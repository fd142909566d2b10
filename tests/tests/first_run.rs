//! `zluda precompile`, `zluda cache`, and modules that are too large to parse whole.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use ptx_jit::{Cache, Compiler, Image, Module, Options};
use serde_json::{Value, json};
use tempfile::tempdir;
use zluda_tests::{Build, Cuda, Ran, Run, dist, simulated, zluda};

/// It launches its own two kernels. The static runtime brings 32 more.
fn tally() -> PathBuf {
    Build::cuda(Cuda::V12, "command/tally.cu").build()
}

fn precompile(cache: &Path, path: &Path, flags: &[&str]) -> Ran {
    zluda().env("ZLUDA_CACHE_DIR", cache).arg("precompile").arg(path).args(flags).run()
}

fn shown(cache: &Path, action: &str) -> Value {
    serde_json::from_str(
        &zluda().env("ZLUDA_CACHE_DIR", cache).args(["cache", action, "--json"]).run().clean(),
    )
    .unwrap()
}

#[track_caller]
fn assert_starts_no_worker(cache: &Path) {
    let ran = simulated(tally())
        .env("ZLUDA_CACHE_DIR", cache)
        .env("ZLUDA_LOG", "ptx_jit=debug")
        .run()
        .success();
    assert!(ran.stdout == "92 102 122 142 " && !ran.stderr.contains("zluda_worker"), "{ran:?}");
}

#[test]
fn a_program_or_its_folder_fills_the_cache() {
    let (cache, folder) = (tempdir().unwrap(), tempdir().unwrap());
    fs::copy(tally(), folder.path().join("tally")).unwrap();
    assert_eq!(
        precompile(cache.path(), &tally(), &["--sim"]).clean(),
        "Kernels for gfx1101: 34 compiled, 0 already in the cache, 0 failed.\n"
    );
    assert_starts_no_worker(cache.path());
    assert_eq!(
        precompile(cache.path(), folder.path(), &["--arch", "gfx1101,GFX1030"]).clean(),
        "Kernels for gfx1030, gfx1101: 34 compiled, 34 already in the cache, 0 failed.\n"
    );
}

#[test]
fn a_trace_fills_it_with_the_forms_that_were_launched() {
    let (cache, trace) = (tempdir().unwrap(), tempdir().unwrap());
    zluda().args(["trace", "--sim", "-o"]).arg(trace.path()).arg(tally()).run().success();
    assert!(precompile(cache.path(), trace.path(), &["--sim"]).clean().contains(" 4 compiled"));
    assert_starts_no_worker(cache.path());
    // A run with an empty cache makes those same entries.
    let cold = tempdir().unwrap();
    simulated(tally()).env("ZLUDA_CACHE_DIR", cold.path()).run().success();
    assert!(
        precompile(cold.path(), trace.path(), &["--sim"]).clean().contains("2 compiled, 2 already")
    );
}

#[test]
fn what_cannot_be_compiled_is_named() {
    let (cache, folder) = (tempdir().unwrap(), tempdir().unwrap());
    let file = folder.path().join("two.ptx");
    fs::write(&file, format!("{HEADER}.entry good() {{ ret; }}\n.entry bad() {{ frobnicate; }}"))
        .unwrap();
    let ran = precompile(cache.path(), &file, &["--sim"]);
    assert!(
        ran.stdout.contains("1 compiled")
            && ran.stderr.contains("frobnicate")
            && ran.status.code() == Some(1),
        "{ran:?}"
    );
    for (cache, path, arch, cause) in [
        (cache.path(), &*file, "gfx90a", "cannot compile for `gfx90a`"),
        (cache.path(), "/nowhere".as_ref(), "gfx1101", "cannot read /nowhere"),
        (cache.path(), "/bin/sh".as_ref(), "gfx1101", "has no kernels"),
        ("/dev/null/cache".as_ref(), &file, "gfx1101", "cannot write"),
    ] {
        let ran = precompile(cache, path, &["--arch", arch]);
        assert!(ran.stderr.contains(cause) && ran.status.code() == Some(2), "{ran:?}");
    }
}

#[test]
fn the_cache_is_shown_limited_and_cleared() {
    let folder = tempdir().unwrap();
    let cache = folder.path().join("new");
    assert_eq!(
        shown(&cache, "show"),
        json!({"version": 1, "folder": cache, "kernels": 0, "bytes": 0, "limit_bytes": 2u64 << 30})
    );
    precompile(&cache, &tally(), &["--sim"]).clean();
    let bytes: u64 =
        fs::read_dir(&cache).unwrap().map(|it| it.unwrap().metadata().unwrap().len()).sum();
    assert_eq!(
        (&shown(&cache, "show")["kernels"], &shown(&cache, "show")["bytes"]),
        (&json!(34), &json!(bytes))
    );

    let mut limited = zluda();
    limited.env("ZLUDA_CACHE_DIR", &cache).env("ZLUDA_CACHE_SIZE", bytes.to_string());
    assert!(
        limited
            .args(["precompile", "--arch", "gfx1030,gfx1201"])
            .arg(tally())
            .run()
            .success()
            .stderr
            .contains("nearly full")
    );
    assert!((1..=bytes).contains(&shown(&cache, "show")["bytes"].as_u64().unwrap()));

    fs::write(cache.join("mine.kernel"), "the user's").unwrap();
    assert_eq!(
        (&shown(&cache, "clear")["bytes"], fs::read_dir(&cache).unwrap().count()),
        (&json!(0), 1)
    );
}

/// The test plays another process that is at work on the program's kernels.
#[test]
fn a_long_wait_for_a_kernel_is_explained() {
    let cache = tempdir().unwrap();
    simulated(tally()).env("ZLUDA_CACHE_DIR", cache.path()).run().success();
    let entries = Vec::from_iter(fs::read_dir(&cache).unwrap().map(|it| it.unwrap().path()));
    let claims = Vec::from_iter(
        entries.iter().filter(|it| it.extension().unwrap() == "kernel").map(|entry| {
            fs::remove_file(entry).unwrap();
            File::create(entry.with_extension("claim")).inspect(|it| it.lock().unwrap()).unwrap()
        }),
    );
    let mut child = simulated(tally())
        .env("ZLUDA_CACHE_DIR", cache.path())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let line = lines.next().unwrap().unwrap();
    drop(claims);
    assert!(line.contains("still compiling kernel weigh"), "{line}");
    assert_eq!(child.wait_with_output().unwrap().stdout, b"92 102 122 142 ");
}

/// The worker here answers late, as it would for a large kernel.
#[test]
fn a_long_compile_is_explained() {
    let folder = tempdir().unwrap();
    let (command, file) = (folder.path().join("zluda"), folder.path().join("k.ptx"));
    fs::copy(dist().join("zluda"), &command).unwrap();
    let worker = folder.path().join("zluda_worker");
    fs::write(
        &worker,
        format!(
            "#!/bin/sh\n/bin/sleep 2.2\nexec '{}' \"$@\"\n",
            dist().join("zluda_worker").display()
        ),
    )
    .unwrap();
    fs::set_permissions(&worker, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    fs::write(&file, format!("{HEADER}.entry k() {{ ret; }}")).unwrap();
    let mut compile = std::process::Command::new("sh");
    compile
        .args(["-c", "\"$0\" compile \"$1\" --arch gfx1101 -o /dev/null 2>&1"])
        .arg(command)
        .arg(file);
    assert_eq!(compile.run().clean().matches("still compiling the module").count(), 1);
}

const HEADER: &str = ".version 7.0\n.target sm_75\n.address_size 64\n";

fn large(last: &str) -> Image {
    let body =
        "ld.global.u32 %v, [total]; add.u32 %v, %v, 1; st.global.u32 [total], %v;\n".repeat(40);
    let kernels = String::from_iter((0..400).map(|n| {
        format!(".visible .entry k{n}(.param .u32 a)\n{{ .reg .b32 %v;\n{body} ret; }}\n")
    }));
    Image::from_bytes(
        format!("{HEADER}.global .u32 other;\n.global .u32 total;\n{kernels}{last}").as_bytes(),
    )
    .unwrap()
}

#[test]
fn a_kernel_of_a_large_module_is_compiled_alone_and_as_if_the_whole_were_read() {
    let cache = tempdir().unwrap();
    let compiler = Compiler::new(&dist(), Some(Cache::at(cache.path().into())));
    let options = Options { gfx: "gfx1101".into(), ..Options::default() };
    let image = large(".entry bad()\n{\nfrobnicate;\n}\n");
    let (skimmed, whole) = (Module::skimmed(image.clone()).unwrap(), Module::new(&image).unwrap());
    assert_eq!(skimmed.interface().kernels, whole.interface().kernels);
    for name in ["k7", "bad"] {
        let [alone, among_all] = [&skimmed, &whole]
            .map(|it| compiler.kernel(it, name, &options).map_err(|it| format!("{it:#}")));
        assert_eq!(alone, among_all);
    }
    assert_eq!(skimmed.untranslatable(), whole.untranslatable());

    // Another kernel's text is no part of it, even if that does not parse.
    let changed = Module::skimmed(large(".entry bad()\n{\n) ( ;\n}\n")).unwrap();
    assert!(compiler.cached(&changed, "k7", &options).is_some());
    let line = changed.source().lines().position(|it| it == ") ( ;").unwrap() + 1;
    assert!(
        compiler
            .check(&changed, "bad", &options)
            .unwrap_err()
            .to_string()
            .contains(&line.to_string())
    );
}
