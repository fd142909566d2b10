//! PCI addresses, as programs give them to the driver and to NVML.

/// The domain, bus and device of `[domain:]bus:device[.function]`, in hexadecimal.
pub fn parse_address(text: &str) -> Option<[i32; 3]> {
    let numbers = text.split('.').next()?.split(':').map(|part| i32::from_str_radix(part, 16).ok());
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [domain, bus, slot] => Some([domain, bus, slot]),
        [bus, slot] => Some([0, bus, slot]),
        _ => None,
    }
}
