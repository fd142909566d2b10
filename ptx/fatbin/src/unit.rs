//! The PTX of one translation unit, as the image stores it.

use crate::compression::{Compression, decompress};
use crate::{Error, damaged};

/// The most PTX that one image may hold, in bytes, once it is decompressed.
pub const TEXT_LIMIT: usize = 1 << 30;
/// The longest name of a source file that is kept, in characters.
const NAME_LIMIT: usize = 256;

/// The PTX of one translation unit, perhaps still compressed.
#[derive(Clone, Debug)]
pub struct Unit {
    bytes: Vec<u8>,
    /// The method, and the size that it must give.
    compression: Option<(Compression, usize)>,
    image_name: Option<String>,
    /// Words for its entry, if it lies in a fatbin.
    entry: Option<String>,
}

pub(crate) fn check_size(size: u64) -> Result<(), Error> {
    if size <= TEXT_LIMIT as u64 {
        return Ok(());
    }
    Err(Error::TooLarge(format!("it has {size} bytes of PTX, and the limit is {TEXT_LIMIT}")))
}

impl Unit {
    fn new(bytes: Vec<u8>, compression: Option<(Compression, usize)>) -> Self {
        Self { bytes, compression, image_name: None, entry: None }
    }

    /// Text as an editor or a shell saves it: UTF-8, or UTF-16 with a byte order mark.
    pub(crate) fn from_text(bytes: &[u8]) -> Result<Self, Error> {
        check_size(bytes.len() as u64)?;
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
            String::from_utf16_lossy(&units).into_bytes()
        };
        let bytes = match bytes {
            [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => rest.to_vec(),
        };
        Ok(Self::new(bytes, None))
    }

    /// Text that ends at its first NUL.
    pub(crate) fn from_padded_text(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_text(
            std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, |it| it.to_bytes()),
        )
    }

    pub(crate) fn compressed(method: Compression, bytes: &[u8], size: u64) -> Result<Self, Error> {
        check_size(size)?;
        Ok(Self::new(bytes.to_vec(), Some((method, size as usize))))
    }

    /// Notes which entry of a fatbin it is. `source` may be empty.
    pub(crate) fn in_entry(self, architecture: u32, source: &[u8]) -> Self {
        let source = String::from_utf8_lossy(source);
        let source: String = source.chars().filter(|c| !c.is_control()).take(NAME_LIMIT).collect();
        let entry = match source.trim() {
            "" => format!("compute_{architecture} PTX"),
            source => format!("compute_{architecture} PTX of {source}"),
        };
        Self { entry: Some(entry), ..self }
    }

    pub(crate) fn set_image_name(&mut self, name: &str) {
        self.image_name = Some(name.to_owned());
    }

    pub(crate) fn size(&self) -> usize {
        self.compression.map_or(self.bytes.len(), |(_, size)| size)
    }

    /// What a diagnostic calls it: `add.ptx`, `<PTX in memory>`, or for an entry of a fatbin
    /// `add.fatbin<compute_86 PTX>` or `<compute_86 PTX of add.cu>`.
    pub fn name(&self) -> String {
        match (&self.image_name, &self.entry) {
            (None, None) => "<PTX in memory>".to_owned(),
            (Some(image), None) => image.clone(),
            (image, Some(entry)) => format!("{}<{entry}>", image.as_deref().unwrap_or_default()),
        }
    }

    /// The text, without trailing NULs. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&self) -> Result<String, Error> {
        self.clone().into_text()
    }

    /// The same without a copy.
    pub fn into_text(self) -> Result<String, Error> {
        let mut bytes = match self.compression {
            None => self.bytes,
            Some((method, size)) => decompress(method, &self.bytes, size).map_err(|why| {
                damaged(format!("its {method:?} data does not decompress: {why}"))
            })?,
        };
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        end_lines_with_feeds(&mut bytes);
        String::from_utf8(bytes).or_else(|error| {
            let chunks = error.as_bytes().utf8_chunks();
            let replaced = |invalid: &[u8]| if invalid.is_empty() { 0 } else { 3 };
            check_size(chunks.map(|it| it.valid().len() as u64 + replaced(it.invalid())).sum())?;
            Ok(String::from_utf8_lossy(error.as_bytes()).into_owned())
        })
    }
}

/// To NVIDIA's assembler a lone carriage return is a space, so a comment goes on past it. Text in
/// which most lines end that way cannot mean that.
fn end_lines_with_feeds(text: &mut [u8]) {
    if memchr::memchr(b'\r', text).is_none() {
        return;
    }
    let is_lone = |text: &[u8], at: usize| text[at] == b'\r' && text.get(at + 1) != Some(&b'\n');
    let feeds = text.iter().filter(|&&byte| byte == b'\n').count();
    if (0..text.len()).filter(|&at| is_lone(text, at)).count() > feeds {
        for at in 0..text.len() {
            if is_lone(text, at) {
                text[at] = b'\n';
            }
        }
    }
}
