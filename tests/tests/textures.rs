//! Arrays, textures and surfaces. `programs/driver/NAME.cpp` must print on our driver what it
//! printed on NVIDIA's, which is `recorded/driver/NAME.txt`.

use std::fs;

use zluda_tests::{Build, Cuda, Ran, Run, assert_as_recorded, strictly_simulated, workspace};

fn behaves_as_nvidias(name: &str) -> Ran {
    let program = Build::host(format!("driver/{name}.cpp")).driver(Cuda::V13).build();
    let ran = strictly_simulated(program).run();
    let recorded = workspace().join(format!("tests/recorded/driver/{name}.txt"));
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
fn through_each_of_nvidias_runtimes() {
    for cuda in Cuda::ALL {
        let build = Build::cuda(cuda, "runtime/textures.cu").arg("-Wno-deprecated-declarations");
        assert_eq!(strictly_simulated(build.build()).run().clean(), "all results are right\n");
    }
}
