//! Gives the library NVIDIA's SONAME and version node.

fn main() {
    zluda_build::link_as("libcublasLt.so.11", Some("libcublasLt.so.11"));
}
