//! Gives the library NVIDIA's SONAME and version node.

fn main() {
    zluda_build::link_as("libcudnn.so.8", Some("libcudnn.so.8"));
}
