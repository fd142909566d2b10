//! Debian's ffmpeg, with each of its CUDA filters on raw yuv420p video.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Trial, succeeded};
use crate::{overlay_with_ffmpeg, tool};

const FRAMES: usize = 8;
const SIZE: [usize; 2] = [48, 32];
/// The planes of a frame, by how much smaller than the picture each is; the last is alpha.
const SHRINK: [usize; 4] = [1, 2, 2, 1];

/// A sample's place in a video.
#[derive(Clone, Copy)]
struct Place {
    frame: usize,
    plane: usize,
    x: usize,
    y: usize,
}

impl Place {
    /// The size of its plane in the input.
    fn size(self) -> [usize; 2] {
        SIZE.map(|size| size / SHRINK[self.plane])
    }

    fn pattern(self) -> f64 {
        let Place { frame, plane, x, y } = self;
        (((3 * frame + plane) * 31 + x * x * 7 + y * 57) % 251) as f64
    }

    /// At twice the size, a sample is three parts of the nearest and one of the next, both ways.
    fn between(self) -> f64 {
        let taps = |at: usize, size: usize| {
            let next = if at.is_multiple_of(2) { (at / 2).saturating_sub(1) } else { at / 2 + 1 };
            [(at / 2, 0.75), (next.min(size - 1), 0.25)]
        };
        let [width, height] = self.size();
        let row = |y| taps(self.x, width).map(|(x, part)| part * Place { x, y, ..self }.pattern());
        taps(self.y, height).map(|(y, part)| part * row(y).iter().sum::<f64>()).iter().sum()
    }
}

/// Each place of a video that is `zoom` times [`SIZE`], in the order of its file.
fn places(zoom: usize, planes: usize) -> impl Iterator<Item = Place> {
    (0..FRAMES * planes).flat_map(move |index| {
        let corner = Place { frame: index / planes, plane: index % planes, x: 0, y: 0 };
        let [width, height] = corner.size().map(|size| zoom * size);
        (0..width * height).map(move |at| Place { x: at % width, y: at / width, ..corner })
    })
}

fn video(zoom: usize, sample: impl Fn(Place) -> f64) -> Vec<u8> {
    places(zoom, 3).map(|place| sample(place).round() as u8).collect()
}

fn filtered(trial: &Trial, mut command: Command, input: &[u8], filters: &str) -> Result<Vec<u8>> {
    fs::write(trial.folder().join("input"), input)?;
    let [width, height] = SIZE;
    let arguments = format!(
        "-y -nostdin -loglevel error -f rawvideo -pixel_format yuv420p -video_size {width}x{height} \
         -i input -vf {filters} -fps_mode passthrough -f rawvideo output"
    );
    command.args(arguments.split(' ')).env("LD_LIBRARY_PATH", tool("ffmpeg").join("lib"));
    let ran = succeeded(&mut command)?;
    ensure!(ran.stderr.is_empty(), "{filters}: {}", ran.stderr);
    Ok(fs::read(trial.folder().join("output"))?)
}

fn on_cpu(trial: &Trial, input: &[u8], filters: &str) -> Result<Vec<u8>> {
    filtered(trial, trial.native(tool("ffmpeg").join("usr/bin/ffmpeg")), input, filters)
}

fn on_gpu(trial: &Trial, input: &[u8], filter: &str, format: &str) -> Result<Vec<u8>> {
    let mut command = trial.simulated(tool("ffmpeg").join("usr/bin/ffmpeg"));
    // With `hwupload_cuda` instead, ffmpeg 5.1 frees the device before `thumbnail_cuda` has let go.
    command.args(["-init_hw_device", "cuda=gpu", "-filter_hw_device", "gpu"]);
    command.env("ZLUDA_SIM_STRICT", "1");
    filtered(trial, command, input, &format!("hwupload,{filter},hwdownload,format={format}"))
}

/// Compares two videos at the places that `count`.
fn compare(planes: usize, [gpu, cpu]: [Vec<u8>; 2], count: fn(Place) -> bool) -> Result<String> {
    let size = places(1, planes).count();
    ensure!([gpu.len(), cpu.len()] == [size; 2], "{} and {} samples", gpu.len(), cpu.len());
    let pairs = places(1, planes).zip(gpu.iter().zip(&cpu)).filter(|(place, _)| count(*place));
    let (same, different): (Vec<_>, Vec<_>) = pairs.partition(|(_, (gpu, cpu))| gpu == cpu);
    ensure!(different.is_empty(), "{} samples differ from the CPU's", different.len());
    Ok(format!("{} samples, all equal", same.len()))
}

pub fn overlay(trial: &Trial) -> Result<String> {
    overlay_with_ffmpeg(|ffmpeg| trial.simulated(ffmpeg))
}

pub fn scale(trial: &Trial) -> Result<String> {
    let input = video(1, Place::pattern);
    for (zoom, algorithm, expected) in [
        (2, "nearest", video(2, |it| Place { x: it.x / 2, y: it.y / 2, ..it }.pattern())),
        (2, "bilinear", video(2, Place::between)),
        // Its sixteen taps are read as floats, and at the same size all but one have no weight.
        (1, "bicubic", input.clone()),
    ] {
        let [width, height] = SIZE.map(|size| zoom * size);
        let filter = format!("scale_cuda={width}:{height}:interp_algo={algorithm}:passthrough=0");
        ensure!(on_gpu(trial, &input, &filter, "yuv420p")? == expected, "{algorithm} is wrong");
    }
    Ok("all samples equal".into())
}

/// The two filters break ties between directions differently, and treat borders differently. Along
/// rows that are even slopes, every direction gives the same.
pub fn deinterlace(trial: &Trial) -> Result<String> {
    let input = video(1, |it| ((it.y * it.y * 37 + it.frame * it.y * 11) % 150 + 2 * it.x) as f64);
    let cpu = on_cpu(trial, &input, "yadif=parity=tff")?;
    ensure!(cpu != input, "there is nothing to deinterlace");
    let gpu = on_gpu(trial, &input, "yadif_cuda=parity=tff", "yuv420p")?;
    compare(3, [gpu, cpu], |it| {
        let [width, height] = it.size();
        (3..width - 3).contains(&it.x) && (2..height - 2).contains(&it.y)
    })
}

/// Frames are bright down to some row. Of each four, the one that is nearest to the mean must win.
pub fn thumbnail(trial: &Trial) -> Result<String> {
    const BRIGHT_ROWS: [usize; FRAMES] = [2, 30, 16, 8, 28, 14, 4, 6];
    let is_bright = |it: Place| it.y * SHRINK[it.plane] < BRIGHT_ROWS[it.frame];
    let input = video(1, |it| if is_bright(it) { 200.0 } else { 40.0 });
    let frames = Vec::from_iter(input.chunks(input.len() / FRAMES));
    let chosen = on_gpu(trial, &input, "thumbnail_cuda=4", "yuv420p")?;
    ensure!(chosen == [frames[2], frames[5]].concat(), "it chose other frames");
    Ok("both frames right".into())
}

/// Flat squares of 16 pixels, of the key's colour or far from it. The CUDA filter blurs their edges.
pub fn chroma_key(trial: &Trial) -> Result<String> {
    let input = video(1, |it| {
        let square = (it.x * SHRINK[it.plane] / 16 + it.y * SHRINK[it.plane] / 16 + it.frame) % 3;
        [[150.0, 30.0, 99.0], [50.0, 200.0, 60.0], [40.0, 90.0, 220.0]][it.plane][square]
    });
    let key = "color=0x803228:similarity=0.1:yuv=1";
    let cpu = on_cpu(trial, &input, &format!("format=yuva420p,chromakey={key}"))?;
    let alpha = Vec::from_iter(places(1, 4).zip(&cpu).filter(|it| it.0.plane == 3).map(|it| *it.1));
    ensure!(alpha.contains(&0) && alpha.contains(&255), "there is nothing to key out");
    let gpu = on_gpu(trial, &input, &format!("chromakey_cuda={key}"), "yuva420p")?;
    compare(4, [gpu, cpu], |it| {
        [it.x, it.y].iter().all(|at| (4..12).contains(&(at * SHRINK[it.plane] % 16)))
    })
}
