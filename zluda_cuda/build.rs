//! Links the library as NVIDIA's driver, which has no symbol versions.

fn main() {
    zluda_build::link_as("libcuda.so.1", None);
}
