//! Which files would be loaded.

use std::os::unix::fs::symlink;

use zluda_tests::{dist, launched};

use crate::*;

const RPATH: &str = "-Wl,--disable-new-dtags,-rpath";
const RUNPATH: &str = "-Wl,--enable-new-dtags,-rpath";

#[test]
fn a_bundled_library_is_reported_just_where_the_loader_takes_it() {
    let (lib, none) = ("$ORIGIN/../lib", "/nowhere");
    for (for_program, for_library, wins) in [
        (format!("{RPATH},{lib}"), String::new(), true),
        (format!("{RUNPATH},{lib}"), String::new(), false),
        (format!("{RUNPATH},{lib}"), format!("{RPATH},${{ORIGIN}}"), true),
        (format!("{RPATH},{lib}"), format!("{RUNPATH},$ORIGIN"), false),
        (format!("{RPATH},{lib}"), format!("{RPATH},{none}"), true),
        (format!("{RPATH},{}:{lib}", dist().display()), String::new(), false),
    ] {
        let site = Site::new();
        site.nvidias("lib/libcublas.so.12", &["cublasGetCudartVersion"]);
        let source = "int which() { return cublasGetCudartVersion() == 77; }";
        site.gcc("lib/libmiddle.so", source, &format!("lib/libcublas.so.12 {for_library}"));
        site.gcc(
            "bin/real",
            "int main() { return which(); }",
            &format!("lib/libmiddle.so {for_program}"),
        );
        let program = site.path("link");
        symlink("bin/real", &program).unwrap();

        let ran = Command::new(&program).env("LD_LIBRARY_PATH", dist()).run();
        assert_eq!(ran.status.code(), Some(wins.into()), "{for_program} {for_library}");
        let answer = check(&program).is("yes", &[]);
        assert_eq!(
            answer.library("libcublas.so.12")["shadowed_by"].is_string(),
            wins,
            "{}",
            answer.text
        );
        assert_eq!(answer.json["needs_launcher"], wins);
        if wins {
            answer.says("would be loaded in place of our libcublas.so.12");
            launched(&program).run().success();
        }
    }
}

#[test]
fn libraries_are_followed_without_running_anything() {
    let site = Site::new();
    site.nvidias("libcuda.so.1", &[NEVER]);
    let source = format!(
        "__attribute__((constructor)) void f() {{ creat(\"ran\", 0600); }} int g() {{ {NEVER}(); }}"
    );
    site.gcc("far/libfar.so", &source, "libcuda.so.1");
    site.gcc("near/libnear.so", "", "far/libfar.so");
    let program =
        site.caller("program", &[], &format!("near/libnear.so {RUNPATH},$ORIGIN/near:$ORIGIN/far"));
    // A program's RUNPATH does not serve its libraries.
    check(&program).is("no", &["not_found"]).says("libfar.so");
    let answer =
        check_with(&program, |it| it.env("LD_LIBRARY_PATH", "/nowhere:far").current_dir(&site.0));
    assert_eq!(answer.is("partly", &["function"]).functions("libcuda.so.1", "missing"), [NEVER]);
    assert!(!site.path("ran").exists());
    // What loads a library may bring the rest.
    check(site.path("near/libnear.so")).is("no_cuda", &[]).says("not examined: libfar.so");
}

#[test]
fn imports_are_found_however_the_program_was_linked() {
    let site = Site::new();
    site.nvidias("libcudnn.so.9", &["cudnnCreate", "cudnnDestroy"]);
    for flags in ["-no-pie", "-fno-plt", "-Wl,--hash-style=sysv", "-Wl,--hash-style=gnu -s"] {
        let program = site.caller(
            "program",
            &["cudnnCreate", "cudnnDestroy"],
            &format!("libcudnn.so.9 {flags}"),
        );
        site.run(zluda_tests::llvm_tool("llvm-objcopy"), "--strip-sections program bare");
        for file in [program, site.path("bare")] {
            let answer = check(file).is("yes", &[]);
            assert_eq!(
                answer.functions("libcudnn.so.9", "implemented"),
                ["cudnnCreate", "cudnnDestroy"]
            );
        }
    }
    check(site.caller("alone", &[], "-static")).is("no_cuda", &[]);
}

#[test]
fn a_library_beside_a_program_counts_if_it_may_be_its_plug_in() {
    let site = Site::new();
    site.nvidias("libcuda.so.1", &["cuInit", NEVER]);
    site.gcc("libcore.so", "", "");
    site.caller("libback-end.so", &[NEVER], "libcuda.so.1 libcore.so");
    let program = |body: &str, flags: &str| {
        let source = format!("int main(int count, char **arguments) {{ {body} }}");
        check(site.gcc("program", &source, &format!("{flags} {RUNPATH},$ORIGIN")))
    };
    let (any, named) = ("dlopen(arguments[1], 1);", "dlopen(\"libback-end.so\", 1);");
    program("", "libcore.so").is("no_cuda", &[]);
    program(any, "")
        .is("partly", &["function"])
        .says("plug-ins that it opens as it runs: libback-end.so");
    program(any, "libcuda.so.1")
        .is("yes", &[])
        .says("nothing shows that it loads them: libback-end.so");
    program(any, "libcuda.so.1 libcore.so").is("partly", &["function"]);
    program(named, "libcuda.so.1").is("partly", &["function"]);
}

#[test]
fn a_program_for_another_processor_cannot_run() {
    let site = Site::new();
    site.write("arm.c", "void _start() {}");
    let clang = zluda_tests::llvm_tool("clang");
    site.run(clang, "--target=aarch64-linux-gnu -nostdlib -fuse-ld=lld -o arm arm.c");
    check(site.path("arm")).is("no", &["processor"]).says("64-bit Arm");
    site.caller("native", &[], "");
    check(site.path("")).is("no_cuda", &[]).says("not for x86-64: arm");
}
