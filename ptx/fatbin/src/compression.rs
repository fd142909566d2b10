//! The two ways in which an entry is compressed.

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// One byte of LZ4 gives at most this many.
const LZ4_RATIO_LIMIT: usize = 255;
/// How much zstd decodes between two looks at the size.
const ZSTD_STEP: usize = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    /// One raw block, with no frame.
    Lz4,
    /// One frame.
    Zstd,
}

/// Memory is taken in proportion to the lesser of what the data can give and the `size` that it claims.
pub fn decompress(method: Compression, bytes: &[u8], size: usize) -> Result<Vec<u8>, String> {
    let text = match method {
        Compression::Lz4 => lz4(bytes, size),
        Compression::Zstd => zstd(bytes, size),
    };
    match text {
        Ok(text) if text.len() == size => Ok(text),
        Ok(_) => Err(format!("it does not give the {size} bytes that its header states")),
        Err(error) => Err(error.to_string()),
    }
}

type Outcome = Result<Vec<u8>, Box<dyn std::error::Error>>;

fn lz4(bytes: &[u8], size: usize) -> Outcome {
    let (mut text, room) = (Vec::new(), size.min(bytes.len().saturating_mul(LZ4_RATIO_LIMIT)));
    text.try_reserve_exact(room)?;
    text.resize(room, 0);
    let written = lz4_flex::decompress_into(bytes, &mut text)?;
    text.truncate(written);
    Ok(text)
}

/// The decoder holds back a window of the size that the frame asks for, so what it has handed over
/// does not tell how much it has made. The count of steps does.
fn zstd(mut bytes: &[u8], size: usize) -> Outcome {
    let (mut decoder, mut text) = (FrameDecoder::new(), Vec::new());
    decoder.set_max_window_size(crate::TEXT_LIMIT as u64);
    decoder.init(&mut bytes)?;
    for _ in 0..=size / ZSTD_STEP {
        let finished =
            decoder.decode_blocks(&mut bytes, BlockDecodingStrategy::UptoBytes(ZSTD_STEP))?;
        text.try_reserve(decoder.can_collect())?;
        decoder.collect_to_writer(&mut text)?;
        if finished {
            return Ok(text);
        }
    }
    Err(format!("it gives more than the {size} bytes that its header states").into())
}
