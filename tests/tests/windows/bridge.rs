//! The test equipment itself, with none of our DLLs.

use zluda_tests::windows::{self, Sdk, Wine};
use zluda_tests::{Build, Run};

#[test]
fn calls_and_callbacks_cross_the_bridge() {
    let (program, sdk) = (Build::windows("windows/bridge.cpp").build(), Sdk::new(6));
    let libraries = ["amdhip64_6.dll", "rocblas.dll"].map(|it| windows::path(sdk.bin().join(it)));
    let output = Wine::shared().command(program).args(libraries).run().clean();
    assert_eq!(
        Vec::from_iter(output.lines()),
        ["23 0 0 46", "a host function, on Windows", "a callback, status 0", "done"]
    );
}
