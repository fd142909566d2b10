//! The PTX of one translation unit, as the image stores it.

use std::io::Read;

use crate::{Error, damaged};

/// The most PTX that we decompress for one unit. The largest real modules are a tenth of this.
const SIZE_LIMIT: u64 = 2 << 30;
/// One byte of LZ4 gives at most this many.
const LZ4_RATIO_LIMIT: usize = 255;

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    /// One raw block, with no frame.
    Lz4,
    /// One frame.
    Zstd,
}

/// The PTX of one translation unit, perhaps still compressed.
#[derive(Clone, Debug)]
pub struct Unit {
    bytes: Vec<u8>,
    /// The method, and the size that it must give.
    compression: Option<(Compression, usize)>,
}

impl Unit {
    /// Text as an editor or a shell saves it: UTF-8, or UTF-16 with a byte order mark.
    pub(crate) fn from_text(bytes: &[u8]) -> Self {
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
            String::from_utf16_lossy(&units).into_bytes()
        };
        let bytes = match bytes {
            [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => rest.to_vec(),
        };
        Self { bytes, compression: None }
    }

    /// Text that ends at its first NUL.
    pub(crate) fn from_padded_text(bytes: &[u8]) -> Self {
        Self::from_text(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
    }

    pub(crate) fn compressed(method: Compression, bytes: &[u8], size: u64) -> Result<Self, Error> {
        if size > SIZE_LIMIT {
            return Err(damaged(format!("an entry claims to hold {size} bytes of PTX")));
        }
        Ok(Self { bytes: bytes.to_vec(), compression: Some((method, size as usize)) })
    }

    pub(crate) fn size(&self) -> usize {
        self.compression.map_or(self.bytes.len(), |(_, size)| size)
    }

    /// The text, without trailing NULs. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&self) -> Result<String, Error> {
        let mut bytes = match self.compression {
            None => self.bytes.clone(),
            Some((method, size)) => decompress(method, &self.bytes, size).map_err(|why| {
                damaged(format!("its {method:?} data does not decompress: {why}"))
            })?,
        };
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Ok(String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }
}

/// Memory is taken in proportion to what the data really gives, not to the `size` that it claims.
pub fn decompress(method: Compression, bytes: &[u8], size: usize) -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    match method {
        Compression::Lz4 => {
            let room = size.min(bytes.len().saturating_mul(LZ4_RATIO_LIMIT));
            text.try_reserve_exact(room).map_err(|error| error.to_string())?;
            text.resize(room, 0);
            let written = lz4_flex::decompress_into(bytes, &mut text).map_err(|e| e.to_string())?;
            text.truncate(written);
        }
        Compression::Zstd => {
            let frame =
                ruzstd::decoding::StreamingDecoder::new(bytes).map_err(|e| e.to_string())?;
            frame.take(size as u64 + 1).read_to_end(&mut text).map_err(|e| e.to_string())?;
        }
    }
    if text.len() != size {
        return Err(format!("it does not give the {size} bytes that its header states"));
    }
    Ok(text)
}
