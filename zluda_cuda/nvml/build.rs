//! Links the library as NVIDIA's, which has no symbol versions.

fn main() {
    zluda_build::link_as("libnvidia-ml.so.1", None);
}
