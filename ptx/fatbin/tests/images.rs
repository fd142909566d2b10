//! Fatbins assembled by hand. Those that nvcc makes are read by the tests that run programs.

use std::ffi::c_void;
use std::ptr::null;

use ptx_fatbin::{Error, Image};

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

/// What both of the next two decompress to.
const TEXT: &str = "ababababababab.entry";
/// Two literals, a match of twelve at distance two, then seven literals.
const LZ4_BLOCK: &[u8] = b"\x28ab\x02\x00\x70.entry\0";
/// A single-segment frame with one raw block.
const ZSTD_FRAME: &[u8] = b"\x28\xb5\x2f\xfd\x20\x15\xa9\x00\x00ababababababab.entry\0";

fn entry(kind: u16, architecture: u32, flags: u64, payload: &[u8], full_size: u64) -> Vec<u8> {
    let padded = payload.len().next_multiple_of(8);
    let mut entry = vec![0; 72 + padded];
    let mut put = |at: usize, bytes: &[u8]| entry[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, &kind.to_le_bytes());
    put(4, &72_u32.to_le_bytes());
    put(8, &(padded as u64).to_le_bytes());
    put(16, &(payload.len() as u32).to_le_bytes());
    put(28, &architecture.to_le_bytes());
    put(40, &flags.to_le_bytes());
    put(56, &full_size.to_le_bytes());
    put(72, payload);
    entry
}

fn plain(kind: u16, architecture: u32) -> Vec<u8> {
    entry(kind, architecture, 0, format!("for {architecture}").as_bytes(), 0)
}

fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [&b"\x50\xed\x55\xba\x01\0\x10\0"[..], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

fn texts(image: Result<Image, Error>) -> Result<Vec<String>, Error> {
    image?.units().iter().map(|unit| unit.text()).collect()
}

fn read(bytes: &[u8]) -> Result<Vec<String>, Error> {
    texts(Image::from_bytes(bytes))
}

fn read_at<T>(image: *const T) -> Result<Vec<String>, Error> {
    // SAFETY: each test keeps what it points to alive.
    texts(unsafe { Image::from_pointer(image.cast::<c_void>()) })
}

fn wrapper(version: u64, container: *const u8, units: *const *const u8) -> [u64; 3] {
    let address = |pointer: *const u8| pointer.expose_provenance() as u64;
    [0x4662_43b1 | version << 32, address(container), address(units.cast())]
}

#[test]
fn the_newest_ptx_up_to_ours_wins_else_the_oldest_above() {
    for (offered, best) in [(&[52, 90, 80, 87][..], 80), (&[89, 86, 75], 86), (&[120, 89, 90], 89)]
    {
        let mut entries: Vec<_> = offered.iter().map(|&number| plain(PTX, number)).collect();
        entries.insert(0, plain(CUBIN, 86));
        assert_eq!(read(&fatbin(&entries)).unwrap(), [format!("for {best}")]);
    }
    let specific = entry(PTX, 90, 0x10_0000, b"for 90a", 0);
    assert_eq!(read(&fatbin(&[specific, plain(PTX, 90)])).unwrap(), ["for 90"]);
}

#[test]
fn both_compressions_are_read_and_held_to_their_size() {
    for (flag, data) in [(LZ4, LZ4_BLOCK), (ZSTD, ZSTD_FRAME)] {
        let stating = |size| read(&fatbin(&[entry(PTX, 80, flag, data, size)]));
        assert_eq!(stating(21).unwrap(), [TEXT]);
        for false_size in [0, 20, 22, 1 << 30] {
            assert!(matches!(stating(false_size), Err(Error::Damaged(_))), "{false_size}");
        }
    }
}

#[test]
fn machine_code_alone_is_named_with_the_fix() {
    let error = read(&fatbin(&[plain(CUBIN, 90), plain(CUBIN, 75), plain(8, 90)])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the image has no PTX, only NVIDIA machine code for sm_75, sm_90 and LTO IR for sm_90; \
         rebuild it with PTX, as in `nvcc -gencode arch=compute_86,code=compute_86`"
    );
    assert!(matches!(read(&fatbin(&[])), Err(Error::NoPtx(_))));
    assert!(matches!(
        read_at([&b"\x7fELF\x02"[..], &[0; 59]].concat().as_ptr()),
        Err(Error::NoPtx(_))
    ));
}

#[test]
fn damage_never_panics_and_a_cut_is_noticed() {
    for (flag, data) in [(LZ4, LZ4_BLOCK), (ZSTD, ZSTD_FRAME)] {
        let sound = fatbin(&[plain(CUBIN, 80), entry(PTX, 80, flag, data, 21)]);
        for at in 4..sound.len() {
            assert!(matches!(read(&sound[..at]), Err(Error::Damaged(_))), "cut at {at}");
            for value in [0, 1, 0x7f, 0xff] {
                let mut changed = sound.clone();
                changed[at] = value;
                let _ = read(&changed);
            }
        }
    }
}

#[test]
fn wrappers_lead_to_their_units() {
    let [linked, first, second] =
        [plain(CUBIN, 80), plain(PTX, 70), plain(PTX, 80)].map(|entry| fatbin(&[entry]));
    assert_eq!(read_at(first.as_ptr()).unwrap(), ["for 70"]);
    assert_eq!(read_at(&wrapper(1, first.as_ptr(), null())).unwrap(), ["for 70"]);
    let units = [first.as_ptr(), second.as_ptr(), null()];
    assert_eq!(
        read_at(&wrapper(2, linked.as_ptr(), units.as_ptr())).unwrap(),
        ["for 70", "for 80"]
    );
    assert_eq!(read(&[first, vec![0; 8], second].concat()).unwrap(), ["for 70", "for 80"]);
}

#[test]
fn pointers_that_lead_nowhere_are_damage() {
    let mut endless = fatbin(&[plain(PTX, 80)]);
    endless[8..16].copy_from_slice(&(1_u64 << 46).to_le_bytes());
    let sound = fatbin(&[plain(PTX, 80)]);
    for result in [
        read_at(null::<u8>()),
        read_at(endless.as_ptr()),
        read_at(&wrapper(1, null(), null())),
        read_at(&wrapper(1, std::ptr::without_provenance(8), null())),
        read_at(&wrapper(3, sound.as_ptr(), null())),
    ] {
        assert!(matches!(result, Err(Error::Damaged(_))), "{result:?}");
    }
}

#[test]
fn text_is_read_as_editors_save_it() {
    assert_eq!(read_at(c"".as_ptr()).unwrap(), [""]);
    for saved in [&b".v\0\0"[..], b"\xef\xbb\xbf.v", b"\xff\xfe.\0v\0", b"\xfe\xff\0.\0v"] {
        assert_eq!(read(saved).unwrap(), [".v"]);
    }
    assert_eq!(read(b"// caf\xe9").unwrap(), ["// caf\u{fffd}"]);
}

#[test]
fn a_lone_carriage_return_ends_a_line_only_where_most_lines_end_so() {
    assert_eq!(read(b"// a\rb\rc\rd\r\n").unwrap(), ["// a\nb\nc\nd\r\n"]);
    assert_eq!(read(b"// a\rb\nc\r\n").unwrap(), ["// a\rb\nc\r\n"]);
}

#[test]
fn more_text_than_the_limit_is_refused_before_it_is_unpacked() {
    let claiming = |size| fatbin(&[entry(PTX, 80, ZSTD, ZSTD_FRAME, size)]);
    let limit = ptx_fatbin::TEXT_LIMIT as u64;
    assert!(Image::from_bytes(&claiming(limit)).is_ok());
    // The zeros are never touched, so they take no memory.
    let text = vec![0; ptx_fatbin::TEXT_LIMIT + 1];
    for image in [claiming(limit + 1), claiming(u64::MAX), claiming(limit / 2 + 1).repeat(2), text]
    {
        assert!(matches!(Image::from_bytes(&image), Err(Error::TooLarge(_))));
    }
    assert_eq!(
        read(&claiming(1 << 31)).unwrap_err().to_string(),
        "the image is too large: it has 2147483648 bytes of PTX, and the limit is 1073741824"
    );
}

#[test]
fn each_unit_has_a_name() {
    let names = |bytes: &[u8]| {
        let image = Image::from_bytes(bytes).unwrap();
        [image.units()[0].name(), image.named("a file").units()[0].name()]
    };
    assert_eq!(names(b".version"), ["<PTX in memory>", "a file"]);
    let mut entry = plain(PTX, 80);
    assert_eq!(names(&fatbin(&[entry.clone()])), ["<compute_80 PTX>", "a file<compute_80 PTX>"]);
    (entry[32], entry[36]) = (64, 4);
    entry[64..68].copy_from_slice(b"a.cu");
    assert_eq!(names(&fatbin(&[entry]))[0], "<compute_80 PTX of a.cu>");
}
