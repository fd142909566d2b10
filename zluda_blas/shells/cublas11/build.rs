//! Gives the library NVIDIA's SONAME and version node.

fn main() {
    zluda_build::link_as("libcublas.so.11", Some("libcublas.so.11"));
}
