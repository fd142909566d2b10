//! Gives the library the name by which the stand-ins ask for it.

fn main() {
    zluda_build::link_as("libzluda_trace.so", None);
}
