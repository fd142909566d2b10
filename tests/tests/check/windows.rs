//! Windows programs, built with LLVM's tools.

use zluda_tests::llvm_tool;

use crate::*;

impl Site {
    /// Builds an exe or a DLL that calls functions of the DLLs in `imports`.
    pub fn pe(&self, name: &str, imports: &[(&str, &[&str])], more: &str, flags: &str) -> PathBuf {
        let (mut source, mut calls, mut libraries) =
            (more.to_owned(), String::new(), String::new());
        for (dll, functions) in imports {
            self.write("imports.def", format!("LIBRARY {dll}\nEXPORTS\n{}", functions.join("\n")));
            self.run(
                llvm_tool("llvm-dlltool"),
                &format!("-m i386:x86-64 -d imports.def -l {dll}.lib"),
            );
            libraries += &format!(" {dll}.lib");
            source.extend(
                functions.iter().map(|it| format!("__declspec(dllimport) int {it}(void);\n")),
            );
            calls.extend(functions.iter().map(|it| format!("{it}();")));
        }
        self.write(
            "pe.c",
            format!("{source} void __delayLoadHelper2() {{}} int start() {{ {calls} return 0; }}"),
        );
        self.run(llvm_tool("clang"), "--target=x86_64-pc-windows-msvc -c pe.c -o pe.obj");
        let kind = if name.ends_with(".exe") { "/subsystem:console" } else { "/dll" };
        let path = self.write(name, "");
        self.run(
            llvm_tool("lld-link"),
            &format!("pe.obj {libraries} /entry:start /out:{name} {kind} {flags}"),
        );
        path
    }
}

#[test]
fn an_exe_is_judged_by_the_same_lists() {
    let site = Site::new();
    let fatbin = fs::read(nvcc(&["-fatbin", "-arch=compute_75"])).unwrap();
    let code = format!("__attribute__((section(\".nv_fatb\"))) {}", array("code", &fatbin));
    let imports = [("KERNEL32.dll", &["ExitProcess"][..]), ("NVCUDA.dll", &["cuInit"])];
    let answer = check(site.pe("plain.exe", &imports, &code, ""))
        .is("yes", &[])
        .says("With ZLUDA for Windows, `zluda install");
    assert_eq!(answer.functions("nvcuda.dll", "implemented"), ["cuInit"]);
    assert_eq!((answer.images(), &answer.json["windows"]), (vec![("ptx", 2, 0)], &true.into()));

    let whole = fs::read(site.path("plain.exe")).unwrap();
    check(site.write("short.exe", &whole[..whole.len() - 600]))
        .is("unreadable", &[])
        .says("cut short");
    check(site.write("short.exe", &whole[..100])).is("unreadable", &[]).says("PE header");
}

#[test]
fn dlls_beside_it_and_delayed_imports_are_followed() {
    let site = Site::new();
    site.pe("app/cublas64_12.dll", &[], "", "");
    site.pe("app/Engine.DLL", &[("cudnn64_9.dll", &["cudnnCreate", "cudnnCTCLoss"])], "", "");
    let imports = [("engine.dll", &["think"][..]), ("cublas64_12.dll", &["cublasXtCreate"])];
    let program = site.pe("app/game.exe", &imports, "", "/delayload:cublas64_12.dll");
    let answer = check(program).is("partly", &["function", "function"]);
    assert_eq!(answer.functions("cudnn64_9.dll", "missing"), ["cudnnCTCLoss"]);
    assert_eq!(answer.functions("cublas64_12.dll", "missing"), ["cublasXtCreate"]);
    assert_eq!(answer.library("cublas64_12.dll")["shadowed_by"], "cublas64_12.dll");
    assert_eq!(check(site.path("app")).json["libraries"], answer.json["libraries"]);
}

#[test]
fn a_dll_that_is_opened_by_name_is_seen() {
    let (site, name) = (Site::new(), "const unsigned short name[] = L\"nvcuda.dll\";");
    let answer = check(site.pe("opens.exe", &[("kernel32.dll", &["LoadLibraryW"])], name, ""));
    assert_eq!(answer.is("yes", &[]).library("nvcuda.dll")["linked"], false);
}
