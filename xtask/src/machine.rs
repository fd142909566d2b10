//! What this machine has.

use std::fs;

/// Whether the kernel's compute driver knows a GPU.
pub fn has_radeon() -> bool {
    let nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes").into_iter().flatten().flatten();
    nodes
        .filter_map(|node| fs::read_to_string(node.path().join("properties")).ok())
        .any(|it| is_gpu(&it))
}

/// The topology lists processors too, with no SIMDs.
fn is_gpu(properties: &str) -> bool {
    properties
        .lines()
        .any(|line| line.strip_prefix("simd_count ").is_some_and(|count| count != "0"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_processor_is_no_gpu() {
        assert!(!super::is_gpu("cpu_cores_count 16\nsimd_count 0\n"));
        assert!(super::is_gpu("cpu_cores_count 0\nsimd_count 120\n"));
    }
}
