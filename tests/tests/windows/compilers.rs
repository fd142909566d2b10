//! Under `zluda.exe run`, NVIDIA's run-time compilers keep the PTX in their cubins.

use zluda_tests::compilers::cubin_has_ptx;
use zluda_tests::windows::{self, Folder, Wine};
use zluda_tests::{Build, Run, tool};

use crate::launcher::zluda;

const NVRTC: &str = "nvrtc64_120_0.dll";
const LINKER: &str = "nvJitLink_120_0.dll";

#[test]
fn whether_they_are_opened_or_imported() {
    let (folder, installed) = (Folder::named("compilers"), tool("nvrtc-12.1-windows"));
    for name in [NVRTC, LINKER, "nvrtc-builtins64_121.dll"] {
        folder.add(installed.join(name));
    }
    let build = || Build::windows("command/compilers.cpp");
    let opens = folder.add_as(build().build(), "opens.exe");
    let imports =
        build().arg("-DLINKED").path_arg("-L", &installed).arg(format!("-l:{NVRTC}")).build();
    let imports = folder.add_as(imports, "imports.exe");

    for (program, libraries) in
        [(&opens, &[NVRTC][..]), (&opens, &[NVRTC, LINKER]), (&imports, &[])]
    {
        let mut launched = zluda();
        launched.args(["run", "--"]).arg(windows::path(program));
        let has_ptx = [Wine::shared().command(program), launched].map(|mut command| {
            cubin_has_ptx(|source, out| {
                command.args([source, out].map(windows::path)).args(libraries).run().success();
            })
        });
        assert_eq!(has_ptx, [false, true], "{libraries:?}");
    }
}
