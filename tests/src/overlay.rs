//! Debian's unmodified `ffmpeg` pastes one video onto another with `overlay_cuda`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::places::tool;
use crate::run::Run;

const FRAMES: usize = 5;
const MAIN: (usize, usize) = (96, 64);
const INSET: (usize, usize) = (40, 22);
const CORNER: (usize, usize) = (18, 10);

/// The planes of a yuv420p frame, by how much smaller than the picture each is.
const SHRINK: [usize; 3] = [1, 2, 2];

/// A raw video whose samples are `sample(frame and plane, x, y, shrink)`.
fn video(
    (width, height): (usize, usize),
    sample: impl Fn(usize, usize, usize, usize) -> u8,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (plane, shrink) in SHRINK.into_iter().cycle().take(FRAMES * SHRINK.len()).enumerate() {
        for y in 0..height / shrink {
            bytes.extend((0..width / shrink).map(|x| sample(plane, x, y, shrink)));
        }
    }
    bytes
}

/// The two videos use different halves of a sample's range, so no sample is right by chance.
fn main_sample(plane: usize, x: usize, y: usize, _: usize) -> u8 {
    ((plane * 31 + x * 7 + y * 13) % 127) as u8
}

fn inset_sample(plane: usize, x: usize, y: usize, _: usize) -> u8 {
    128 + ((plane * 17 + x * 11 + y * 5) % 127) as u8
}

fn pasted_sample(plane: usize, x: usize, y: usize, shrink: usize) -> u8 {
    let within = |at: usize, corner: usize, size: usize| {
        at.checked_sub(corner / shrink).filter(|&it| it < size / shrink)
    };
    match (within(x, CORNER.0, INSET.0), within(y, CORNER.1, INSET.1)) {
        (Some(x), Some(y)) => inset_sample(plane, x, y, shrink),
        _ => main_sample(plane, x, y, shrink),
    }
}

/// Runs `ffmpeg` by `launch`, checks its output against a paste on the CPU, and says what it found.
pub fn overlay_with_ffmpeg(launch: impl FnOnce(&Path) -> Command) -> Result<String> {
    let (ffmpeg, folder) = (tool("ffmpeg"), tempfile::tempdir()?);
    let mut command = launch(&ffmpeg.join("usr/bin/ffmpeg"));
    command.env("LD_LIBRARY_PATH", ffmpeg.join("lib")).current_dir(folder.path());
    command.args([
        "-nostdin",
        "-loglevel",
        "error",
        "-init_hw_device",
        "cuda=gpu",
        "-filter_hw_device",
        "gpu",
    ]);
    for (name, size, bytes) in
        [("main", MAIN, video(MAIN, main_sample)), ("inset", INSET, video(INSET, inset_sample))]
    {
        fs::write(folder.path().join(name), bytes)?;
        let size = format!("{}x{}", size.0, size.1);
        command.args([
            "-f",
            "rawvideo",
            "-pixel_format",
            "yuv420p",
            "-video_size",
            &size,
            "-i",
            name,
        ]);
    }
    let (x, y) = CORNER;
    let filter = format!(
        "[0]hwupload[main];[1]hwupload[inset];[main][inset]overlay_cuda={x}:{y},hwdownload,format=yuv420p"
    );
    let ran = command.args(["-filter_complex", &filter, "-f", "rawvideo", "pasted"]).run();
    ensure!(
        ran.status.success() && ran.stderr.is_empty(),
        "ffmpeg: {}\n{}",
        ran.status,
        ran.stderr
    );

    let (found, expected) = (fs::read(folder.path().join("pasted"))?, video(MAIN, pasted_sample));
    ensure!(
        found.len() == expected.len(),
        "ffmpeg wrote {} samples, not {}",
        found.len(),
        expected.len()
    );
    let wrong = found.iter().zip(&expected).filter(|(found, expected)| found != expected).count();
    ensure!(wrong == 0, "{wrong} of {} samples differ from a paste on the CPU", expected.len());
    Ok(format!("{FRAMES} frames: all {} samples equal a paste on the CPU", expected.len()))
}
