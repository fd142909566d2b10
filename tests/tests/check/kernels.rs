//! Images, and the kernels in them.

use zluda_tests::{dist, launched};

use crate::*;

fn runs(program: &Path) -> bool {
    launched(program).run().status.success()
}

#[test]
fn a_program_with_ptx_runs_and_one_without_does_not() {
    let answer = check(with_ptx()).is("yes", &[]).says("zluda run --").says("runtime is linked in");
    assert_eq!(answer.images(), [("ptx", 2, 0)]);
    assert_eq!(answer.json["images"][0]["target"], 80);
    let answer = check(without_ptx()).is("no", &["no_ptx"]).says("sm_75").says("code=compute_86");
    assert_eq!(answer.images(), [("no_ptx", 2, 0)]);
    assert!(runs(&with_ptx()) && !runs(&without_ptx()));
}

#[test]
fn the_oldest_and_the_newest_toolkit_are_read_too() {
    for cuda in [Cuda::V11, Cuda::V13] {
        let answer =
            check(Build::cuda(cuda, "check/kernels.cu").arg("-Xlinker=-s").build()).is("yes", &[]);
        // The runtime of CUDA 11 has kernels of its own, which follow.
        assert_eq!(answer.images()[0], ("ptx", 2, 0));
        assert_eq!(answer.json["static_runtime"][0], "kernels");
    }
}

#[test]
fn separately_compiled_units_are_one_image() {
    let other = Site::new().0;
    let object = other.path().join("other.o");
    fs::copy(nvcc(&["-dc", "-arch=sm_75", "-DOTHER_UNIT"]), &object).unwrap();
    let (source, two) =
        (workspace().join("tests/programs/check/kernels.cu"), other.path().join("two"));
    let mut link = Command::new(Cuda::V12.program("nvcc"));
    link.args(["-rdc=true", "-arch=sm_75", "-o"]).args([&two, &source, &object]).run().success();
    for (program, kernels) in [(nvcc(&["-rdc=true", "-arch=sm_75"]), 2), (two, 3)] {
        let answer = check(&program).is("yes", &[]);
        assert_eq!(answer.images(), [("ptx", kernels, 0)], "{}", answer.text);
        assert!(runs(&program));
    }
}

#[test]
fn ptx_names_the_kernel_and_the_line_however_it_was_saved() {
    let site = Site::new();
    let windows = format!("\u{feff}{}", half_bad_ptx().replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts =
        [half_bad_ptx(), windows, half_bad_ptx().replace('\n', "\r"), half_bad_ptx() + "\0"];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let answer = check(site.write("my kernels.txt", bytes)).is("partly", &["ptx"]);
        assert_eq!(answer.images(), [("ptx", 2, 1)]);
        answer.says("bad, line 6: `frobnicate.b32;`");
    }
}

#[test]
fn code_among_a_programs_data_is_found() {
    let site = Site::new();
    site.write("packed", half_bad_ptx());
    site.run("gzip", "packed");
    let source = [
        array("unterminated", (half_bad_ptx() + "the next string {}").as_bytes()),
        array("packed", &fs::read(site.path("packed.gz")).unwrap()),
        array("template", format!("{HEADER}.entry %s() {{ ? }}\0").as_bytes()),
        array("cubin", &fs::read(nvcc(&["-cubin", "-arch=sm_75"])).unwrap()),
        "int main() {}".into(),
    ];
    let program = site.gcc("program", &source.concat(), "");
    let answer = check(&program).is("partly", &["no_ptx", "ptx"]).says("not whole PTX");
    assert_eq!(answer.images(), [("ptx", 2, 1), ("ptx", 2, 1), ("no_ptx", 2, 0)]);
}

#[test]
fn a_cubin_needs_ptx_for_the_same_kernels() {
    let site = Site::new();
    let cubin = site.write("sm_75.cubin", fs::read(nvcc(&["-cubin", "-arch=sm_75"])).unwrap());
    check(cubin).is("no", &["no_ptx"]);
    site.write("any.fatbin", fs::read(nvcc(&["-fatbin", "-arch=compute_75"])).unwrap());
    assert_eq!(check(site.path("")).is("yes", &[]).images(), [("ptx", 2, 0), ("spare", 2, 0)]);
}

#[test]
fn a_cubin_with_line_information_has_its_own_ptx() {
    let cubin = nvcc(&["-cubin", "-arch=sm_75", "-lineinfo"]);
    assert_eq!(check(cubin).is("yes", &[]).images(), [("ptx", 2, 0)]);
}

#[test]
fn deep_finds_what_only_compiling_does() {
    let site = Site::new();
    let stack = ".entry stack(.param .u64 out) { .local .b8 l[500000]; .reg .b64 a, d;
                 ld.param.u64 a, [out]; mov.u64 d, l; st.global.u64 [a], d; }";
    let file = site.write("stack.ptx", half_bad_ptx() + stack);
    assert_eq!(check(&file).images(), [("ptx", 3, 1)]);
    let answer = check_with(&file, |command| command.arg("--deep")).says("exceeds limit");
    assert_eq!(answer.images(), [("ptx", 3, 2)]);
    assert_eq!(answer.json["images"][0]["failures"][1]["kernel"], "stack");
}

#[test]
fn our_own_folder_lacks_nothing() {
    assert_eq!(check(dist()).json["ok"], true);
}
