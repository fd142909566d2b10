//! Gives the library NVIDIA's SONAME and version node.

fn main() {
    zluda_build::link_as("libcublas.so.13", Some("libcublas.so.13"));
}
