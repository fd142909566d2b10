//! Gives the library NVIDIA's SONAME and version node.

fn main() {
    zluda_build::link_as("libcudnn.so.9", Some("libcudnn.so.9"));
}
