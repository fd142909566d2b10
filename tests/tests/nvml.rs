//! NVML, which must agree with the driver.

use std::path::PathBuf;

use zluda_tests::{Build, Cuda, Run, simulated, tool};

fn program() -> PathBuf {
    let build = Build::host("nvml/nvml.cpp").path_arg("-I", Cuda::V13.include());
    build.path_arg("-I", tool("nvml-13.0").join("include")).build()
}

#[test]
fn it_describes_each_of_the_drivers_gpus() {
    let ran = simulated(program()).env("ZLUDA_SIM_GPU", "gfx1101,gfx1101").run().success();
    assert_eq!(ran.stdout, "2\n");
    assert_eq!(ran.stderr, "zluda: warning: nvmlDeviceGetPowerUsage is not supported\n");
}

#[test]
fn with_no_gpu_it_does_not_start() {
    let output = simulated(program()).env("CUDA_VISIBLE_DEVICES", "").run().clean();
    assert_eq!(output, "NVML_ERROR_DRIVER_NOT_LOADED\n");
}
