//! `zluda compile`, judged by HIP alone.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;
use zluda_tests::compilers::TALLY;
use zluda_tests::{Build, Cuda, Ran, Run, dist, launched, zluda};

fn nvcc(cuda: Cuda, flags: &[&str]) -> PathBuf {
    Build::nvcc(cuda, "command/tally.cu").args(flags).build()
}

fn compile(input: &Path, gfx: &str, output: &Path) -> Ran {
    zluda().arg("compile").arg(input).args(["--arch", gfx, "-o"]).arg(output).run()
}

fn ptx() -> PathBuf {
    nvcc(Cuda::V12, &["-ptx", "-arch=compute_75"])
}

#[test]
fn hip_runs_what_it_makes_of_ptx_fatbins_and_cubins_with_ptx() {
    let (folder, host) = (tempdir().unwrap(), Build::host("command/tally_hip.cpp").rocm().build());
    let lz4 = nvcc(Cuda::V12, &["-fatbin", "-arch=sm_75", "-Xfatbin=-compress-all"]);
    let zstd = nvcc(Cuda::V13, &["-fatbin", "-arch=sm_90", "-Xfatbin=-compress-all"]);
    let cubins = Cuda::ALL.map(|cuda| nvcc(cuda, &["-cubin", "-arch=sm_86", "-lineinfo"]));
    for (number, input) in [ptx(), lz4, zstd].iter().chain(&cubins).enumerate() {
        let output = folder.path().join(number.to_string());
        assert_eq!(compile(input, "gfx1101", &output).clean(), "");
        assert_eq!(launched(&host).arg(output).run().clean(), TALLY, "{}", input.display());
    }
}

#[test]
fn the_code_object_is_for_the_gpu_asked_for() {
    let folder = tempdir().unwrap();
    // `EF_AMDGPU_MACH`, from LLVM's guide to the AMDGPU back end.
    for (gfx, machine) in [("gfx1030", 0x36), ("GFX1100", 0x41), ("gfx1201:xnack-", 0x4e)] {
        compile(&ptx(), gfx, &folder.path().join("out")).clean();
        assert_eq!(fs::read(folder.path().join("out")).unwrap()[48], machine, "{gfx}");
    }
}

#[test]
fn text_gives_the_same_code_however_it_was_saved() {
    let (folder, text) = (tempdir().unwrap(), fs::read_to_string(ptx()).unwrap());
    let code = |bytes: &[u8]| {
        let (input, output) = (folder.path().join("my kernel.txt"), folder.path().join("out"));
        fs::write(&input, bytes).unwrap();
        compile(&input, "gfx1101", &output).clean();
        fs::read(output).unwrap()
    };
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = code(text.as_bytes());
    let commented = |comment: &[u8]| [comment, text.as_bytes()].concat();
    for (way, saved) in [
        ("CRLF and a byte-order mark", windows.into_bytes()),
        ("UTF-16", utf16),
        ("CR", text.replace('\n', "\r").into()),
        ("a CR in a comment", commented(b"// 50%\r100%\n")),
        ("tabs", text.replace(' ', "\t").into()),
        ("UTF-8", commented("// größe\n/* 模块 */".as_bytes())),
        ("Latin-1", commented(b"// gr\xf6\xdfe\n")),
        ("no final newline", text.trim_end().into()),
        ("a final comment", format!("{text}// end").into()),
        ("a NUL", format!("{text}\0").into()),
        ("Ctrl-Z", format!("{text}\x1a").into()),
    ] {
        assert!(code(&saved) == expected, "{way}");
    }
}

#[test]
fn wrong_ptx_is_shown_in_its_place() {
    let folder = tempdir().unwrap();
    let text = ".version 7.0\n.target sm_75\n.address_size 64\n.entry k() {\n  .reg .b32 r;\n  mov.b32 r, s; // s?\n}";
    for line_end in ["\n", "\r\n", "\r"] {
        fs::write(folder.path().join("bad.ptx"), text.replace('\n', line_end)).unwrap();
        let arguments = ["compile", "bad.ptx", "--arch", "gfx1101", "-o", "out"];
        let ran = zluda().current_dir(&folder).args(arguments).run();
        let expected = "\
bad.ptx: malformed PTX in kernel k at line 6: `s` is not declared: `mov.b32 r, s;`
 --> bad.ptx:6:14
6 |   mov.b32 r, s; // s?
  |              ^
";
        assert!(ran.status.code() == Some(1) && ran.stderr.ends_with(expected), "{ran:#?}");
        assert!(!folder.path().join("out").exists());
    }
}

#[test]
fn any_other_failure_is_one_line_and_leaves_no_output() {
    let folder = tempdir().unwrap();
    let output = folder.path().join("out");
    let fails = |input: &Path, gfx, words: &[&str]| {
        let ran = compile(input, gfx, &output);
        let said = words.iter().all(|words| ran.stderr.contains(words));
        assert!(
            ran.status.code() == Some(1) && said && ran.stderr.lines().count() == 1,
            "{ran:#?}"
        );
        assert!(!output.exists());
    };
    let file = |bytes: &[u8]| {
        fs::write(folder.path().join("in"), bytes).unwrap();
        folder.path().join("in")
    };
    let kernel =
        |body| format!(".version 7.0\n.target sm_75\n.address_size 64\n.entry k() {{\n{body}\n}}");
    fails(Path::new("/no/such.ptx"), "gfx1101", &["cannot read /no/such.ptx"]);
    fails(&file(b""), "gfx1101", &["neither a fatbin nor PTX"]);
    fails(&dist().join("zluda"), "gfx1101", &["not PTX or a fatbin", "cuobjdump"]);
    fails(&ptx(), "gfx9999", &["gfx9999", "gfx1101"]);
    fails(&ptx(), "gfx942", &["gfx942"]);

    let machine_code = nvcc(Cuda::V12, &["-fatbin", "-gencode=arch=compute_75,code=sm_75"]);
    fails(&machine_code, "gfx1101", &["only NVIDIA machine code for sm_75", "rebuild it with PTX"]);
    fails(&file(&fs::read(machine_code).unwrap()[..100]), "gfx1101", &["damaged", "cut short"]);

    let input = file(kernel("ret;").as_bytes());
    assert!(compile(&input, "gfx1101", &input).stderr.contains("would overwrite the input"));
    assert!(compile(&input, "gfx1101", Path::new("/no/such/out")).stderr.contains("cannot write"));
}
