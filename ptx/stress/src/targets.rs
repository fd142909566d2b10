//! One function for each parser. It panics if the parser does, takes memory out of proportion, or
//! gives a result that contradicts itself.

use ptx_fatbin::Image;
use ptx_ir::{DiagnosticKind, Module};

use crate::heap;

/// The words of a panic for too much memory, by which `cargo xtask fuzz` counts it as that.
const RUNAWAY: &str = "runaway memory";

const KERNEL: &str = ".version 8.1 .target sm_86 .address_size 64
.global .b32 g[8]; .shared .b64 s[8]; .global .texref t; .global .surfref u;
.entry k(.param .b64 x) { .reg .pred p; .reg .b16 h; .reg .b32 r, f; .reg .b64 d;
";

/// Reads an image in each way that the driver and `zluda check` do, and unpacks it.
pub fn fatbin(bytes: &[u8]) {
    const CUBIN_LIMIT: usize = 1 << 20;
    let (claimed, peak) = heap::peak(|| {
        let first = ptx_fatbin::size_of_first(bytes);
        assert!(first.as_ref().map_or(true, |&size| size <= bytes.len()));
        drop(ptx_fatbin::machine_code(bytes, CUBIN_LIMIT));
        let image = Image::from_bytes(bytes);
        if first == Ok(bytes.len()) {
            // SAFETY: it is one whole fatbin.
            let from_memory = unsafe { Image::from_pointer(bytes.as_ptr().cast()) };
            assert_eq!(from_memory.map(|it| it.size()), image.clone().map(|it| it.size()));
        }
        let Ok(image) = image else { return 0 };
        assert!(!image.units().is_empty() && image.size() <= ptx_fatbin::TEXT_LIMIT);
        for unit in image.units() {
            assert!(!unit.name().contains(char::is_control));
            drop(unit.text());
        }
        image.size()
    });
    // Text that is not UTF-8 triples, and its buffer may double.
    let allowed = (8 << 20) + 10 * (bytes.len() + claimed);
    assert!(peak <= allowed, "{RUNAWAY}: {peak} bytes, for {} that claim {claimed}", bytes.len());
}

/// Parses and indexes a module, decodes every kernel, lowers the first, and prints each diagnostic.
/// Input that begins with `{` is the body of a kernel, so that short inputs reach the decoders.
pub fn ptx(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let text = text.strip_prefix('{').map_or(text.to_string(), |body| format!("{KERNEL}{body}"));
    let ((), peak) = heap::peak(|| {
        let diagnostics = match Module::parse(text) {
            Err(diagnostic) => vec![diagnostic],
            Ok(module) => {
                let mut diagnostics = module.untranslatable();
                if let Some(kernel) = module.interface().kernels.first() {
                    diagnostics.extend(module.lower(&kernel.name).err());
                }
                diagnostics
            }
        };
        for diagnostic in diagnostics {
            let shown = format!("{diagnostic:#}");
            assert_ne!(diagnostic.kind, DiagnosticKind::Internal, "{shown}");
            assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
        }
    });
    // A few instructions become hundreds, and a sparse initialiser is filled in.
    let allowed = (64 << 20) + 1000 * bytes.len();
    assert!(peak <= allowed, "{RUNAWAY}: {peak} bytes, for {} of text", bytes.len());
}
