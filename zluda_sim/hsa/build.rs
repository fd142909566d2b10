//! Links the library under the name and symbol version of AMD's HSA runtime.

fn main() {
    zluda_build::link_as("libhsa-runtime64.so.1", Some("ROCR_1"));
}
