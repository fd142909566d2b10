//! Arrays, textures and surfaces. `programs/driver/NAME.cpp` must print on our driver what it
//! printed on NVIDIA's, which is `recorded/driver/NAME.txt`.

use std::fs;

use zluda_tests::executed::Executed;
use zluda_tests::{
    Build, Cuda, Ran, Run, assert_as_recorded, run_noting_functions, strictly_simulated, workspace,
};

/// Runs a program, and notes the forms in the kernels that it has saved.
fn run(name: &str) -> Ran {
    let program = Build::host(format!("driver/{name}.cpp")).driver(Cuda::V13).build();
    let folder = tempfile::tempdir().unwrap();
    let ran = run_noting_functions(strictly_simulated(program).env("PTX_FOLDER", folder.path()));
    for entry in fs::read_dir(&folder).unwrap() {
        let ptx = fs::read_to_string(entry.unwrap().path()).unwrap();
        Executed::of(&ptx).unwrap().note("forms").unwrap();
    }
    ran
}

fn behaves_as_nvidias(name: &str) -> Ran {
    let (ran, recorded) =
        (run(name), workspace().join(format!("tests/recorded/driver/{name}.txt")));
    assert_as_recorded(&ran.stdout, &fs::read_to_string(recorded).unwrap(), "");
    ran
}

#[test]
fn arrays_and_their_copies() {
    behaves_as_nvidias("arrays").clean();
}

#[test]
fn objects_and_references() {
    assert_eq!(
        behaves_as_nvidias("textures").success().stderr,
        "zluda: error: a kernel has reached outside a surface\n\
         zluda: error: a kernel has used a surface at a byte that is no multiple of the access's size\n"
    );
}

#[test]
fn every_form_gives_nvidias_bits() {
    behaves_as_nvidias("sampling").clean();
}

#[test]
fn what_only_the_manual_defines() {
    let expected = [
        "# samplers",
        "0x10 0x8 0x7 0x8 0xc 0x1 0 0x1",
        "0x1 0x1 0x4 0x3 0x1",
        "# textures",
        "0x10de 0x10b0 0x1 0x5 0x3 0",
        "0x10d3 0x10b2 0x1 0 0x1 0",
        "# surfaces",
        "0x7 0x10d7 0x10b5 0x3 0",
    ];
    assert_eq!(Vec::from_iter(run("opaque_types").clean().lines()), expected);
}

#[test]
fn through_each_of_nvidias_runtimes() {
    let others = [(Cuda::V11, "-G"), (Cuda::V13, "--use_fast_math")];
    for (cuda, flag) in Cuda::ALL.map(|cuda| (cuda, "-lineinfo")).into_iter().chain(others) {
        let build =
            Build::cuda(cuda, "runtime/textures.cu").args([flag, "-Wno-deprecated-declarations"]);
        assert_eq!(strictly_simulated(build.build()).run().clean(), "all results are right\n");
    }
}
