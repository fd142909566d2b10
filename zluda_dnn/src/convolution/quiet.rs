//! Keeps MIOpen's messages off the program's stderr.
//!
//! MIOpen 3 prints every failure to `std::cerr` whatever its log level, also for a solution that the
//! planner simply passes over. Closing that stream, even briefly, would lose the output of the
//! program's other threads. So only MIOpen's own reference to it, in memory, is pointed elsewhere.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::path::Path;
use std::sync::Once;
use std::{env, ptr};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSymbol, ReadCache, RelocationFlags, RelocationTarget, elf};
use zluda_common::loader;

const STD_CERR: &str = "_ZSt4cerr";
/// `std::ostream::ostream(std::streambuf*)`. A stream with no buffer discards what it is given.
const OSTREAM_CONSTRUCTOR: &CStr = c"_ZNSoC1EPSt15basic_streambufIcSt11char_traitsIcEE";
/// Room for a `std::ostream`, which takes 272 bytes in libstdc++.
type Ostream = [u128; 32];

/// Whoever sets one of these wants to hear from MIOpen.
const LOG_SETTINGS: [&str; 3] =
    ["MIOPEN_LOG_LEVEL", "MIOPEN_ENABLE_LOGGING", "MIOPEN_ENABLE_LOGGING_CMD"];

/// Silences the loaded MIOpen at `library`, unless the user asks for its log or our debug log.
/// A MIOpen that is linked in another way than we know stays as it is.
pub fn silence(library: &Path) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let wanted = tracing::event_enabled!(tracing::Level::DEBUG)
            || LOG_SETTINGS.iter().any(|setting| env::var_os(setting).is_some());
        if !wanted && redirect(library).is_none() {
            tracing::info!("{} may print to stderr", library.display());
        }
    });
}

/// An entry of a library's global offset table.
struct Slot {
    offset: usize,
    /// The loader made it read-only after filling it.
    sealed: bool,
}

fn find_slot(library: &Path, symbol: &str) -> Option<Slot> {
    let cache = ReadCache::new(File::open(library).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let symbol = RelocationTarget::Symbol(
        file.dynamic_symbols().find(|it| it.name() == Ok(symbol))?.index(),
    );
    let kind = RelocationFlags::Elf { r_type: elf::R_X86_64_GLOB_DAT };
    let (offset, _) =
        file.dynamic_relocations()?.find(|(_, it)| it.target() == symbol && it.flags() == kind)?;
    let endian = file.endian();
    // The loader seals whole pages only, up to the last that the segment fills.
    let sealed = file.elf_program_headers().iter().any(|segment| {
        let (start, size) = (segment.p_vaddr(endian), segment.p_memsz(endian));
        segment.p_type(endian) == elf::PT_GNU_RELRO
            && (start..(start + size) & !(PAGE as u64 - 1)).contains(&offset)
    });
    Some(Slot { offset: offset as usize, sealed })
}

const PAGE: usize = 4096;

/// What the loader knows of `address`.
fn locate(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: `Dl_info` is plain data that `dladdr` fills. The address is not followed.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::dladdr(ptr::without_provenance(address), &mut info) != 0).then_some(info)
    }
}

fn redirect(path: &Path) -> Option<()> {
    let Slot { offset, sealed } = find_slot(path, STD_CERR)?;
    let library = loader::already_loaded(path)?;
    let constructor: *const c_void =
        ptr::with_exposed_provenance(loader::address(&library, OSTREAM_CONSTRUCTOR)?);
    let base = locate(loader::address(&library, c"miopenCreate")?)?.dli_fbase;
    let slot = base.wrapping_byte_add(offset).cast::<*mut c_void>();
    let page = slot.map_addr(|address| address & !(PAGE - 1)).cast();
    // SAFETY: the loader has matched the file with the loaded library, so the slot is mapped and
    // holds a pointer to an `ostream`. Ours is constructed in place, and is never freed.
    unsafe {
        let construct: unsafe extern "C" fn(*mut c_void, *mut c_void) =
            std::mem::transmute(constructor);
        let sink = Box::into_raw(Box::new(Ostream::default())).cast();
        construct(sink, ptr::null_mut());
        if sealed && libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            return None;
        }
        slot.write(sink);
        if sealed {
            libc::mprotect(page, PAGE, libc::PROT_READ);
        }
    }
    Some(())
}
