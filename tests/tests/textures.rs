//! Arrays, textures and surfaces. `programs/driver/NAME.cpp` must print on our driver what it
//! printed on NVIDIA's, which is `recorded/driver/NAME.txt`.

use std::fs;

use zluda_tests::executed::Executed;
use zluda_tests::{
    Build, Cuda, Ran, Run, assert_as_recorded, run_noting_functions, strictly_simulated, tool,
    workspace, zluda,
};

/// Runs a program, and notes the forms in the kernels that it has saved.
fn run(name: &str) -> Ran {
    let program = Build::host(format!("driver/{name}.cpp")).driver(Cuda::V13).build();
    let folder = tempfile::tempdir().unwrap();
    let ran = run_noting_functions(strictly_simulated(program).env("PTX_FOLDER", folder.path()));
    for entry in fs::read_dir(&folder).unwrap() {
        let ptx = fs::read_to_string(entry.unwrap().path()).unwrap();
        Executed::of(&ptx).unwrap().note("forms").unwrap();
    }
    ran
}

fn behaves_as_nvidias(name: &str) -> Ran {
    let (ran, recorded) =
        (run(name), workspace().join(format!("tests/recorded/driver/{name}.txt")));
    assert_as_recorded(&ran.stdout, &fs::read_to_string(recorded).unwrap(), "");
    ran
}

#[test]
fn arrays_and_their_copies() {
    behaves_as_nvidias("arrays").clean();
}

#[test]
fn objects_and_references() {
    assert_eq!(
        behaves_as_nvidias("textures").success().stderr,
        "zluda: error: a kernel has reached outside a surface\n\
         zluda: error: a kernel has used a surface at a byte that is no multiple of the access's size\n"
    );
}

#[test]
fn every_form_gives_nvidias_bits() {
    behaves_as_nvidias("sampling").clean();
}

#[test]
fn what_only_the_manual_defines() {
    let expected = [
        "# samplers",
        "0x10 0x8 0x7 0x8 0xc 0x1 0 0x1",
        "0x1 0x1 0x4 0x3 0x1",
        "# textures",
        "0x10de 0x10b0 0x1 0x5 0x3 0",
        "0x10d3 0x10b2 0x1 0 0x1 0",
        "# surfaces",
        "0x7 0x10d7 0x10b5 0x3 0",
    ];
    assert_eq!(Vec::from_iter(run("opaque_types").clean().lines()), expected);
}

#[test]
fn through_each_of_nvidias_runtimes() {
    let others = [(Cuda::V11, "-G"), (Cuda::V13, "--use_fast_math")];
    for (cuda, flag) in Cuda::ALL.map(|cuda| (cuda, "-lineinfo")).into_iter().chain(others) {
        let build =
            Build::cuda(cuda, "runtime/textures.cu").args([flag, "-Wno-deprecated-declarations"]);
        assert_eq!(strictly_simulated(build.build()).run().clean(), "all results are right\n");
    }
}

const FRAMES: usize = 3;
const SIZE: [usize; 2] = [40, 24];

/// A raw yuv420p video that is `zoom` times [`SIZE`], from `sample(plane, x, y)`.
fn video(zoom: usize, sample: impl Fn(Plane, usize, usize) -> f64) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, shrink) in [1, 2, 2].into_iter().cycle().take(3 * FRAMES).enumerate() {
        let plane = Plane { number, size: SIZE.map(|size| size / shrink) };
        for y in 0..zoom * plane.size[1] {
            bytes.extend((0..zoom * plane.size[0]).map(|x| sample(plane, x, y).round() as u8));
        }
    }
    bytes
}

/// A plane of the input.
#[derive(Clone, Copy)]
struct Plane {
    number: usize,
    size: [usize; 2],
}

impl Plane {
    fn at(self, x: usize, y: usize) -> f64 {
        ((self.number * 31 + x * x * 7 + y * 57) % 251) as f64
    }

    /// At twice the size, a sample is three parts of the nearest and one of the next, both ways.
    fn between(self, x: usize, y: usize) -> f64 {
        let taps = |at: usize, size: usize| {
            let next = if at.is_multiple_of(2) { (at / 2).saturating_sub(1) } else { at / 2 + 1 };
            [(at / 2, 0.75), (next.min(size - 1), 0.25)]
        };
        let row = |y| taps(x, self.size[0]).map(|(x, weight)| weight * self.at(x, y));
        taps(y, self.size[1]).map(|(y, weight)| weight * row(y).iter().sum::<f64>()).iter().sum()
    }
}

/// The input as Debian's unmodified `ffmpeg` scales it with `scale_cuda`.
fn scaled(zoom: usize, algorithm: &str) -> Vec<u8> {
    let (ffmpeg, folder, [width, height]) = (tool("ffmpeg"), tempfile::tempdir().unwrap(), SIZE);
    fs::write(folder.path().join("input"), video(1, Plane::at)).unwrap();
    let arguments = format!(
        "-nostdin -loglevel error -f rawvideo -pixel_format yuv420p -video_size {width}x{height} \
         -i input -vf hwupload_cuda,scale_cuda={}:{}:interp_algo={algorithm}:passthrough=0,\
         hwdownload,format=yuv420p -f rawvideo output",
        zoom * width,
        zoom * height
    );
    let mut command = zluda();
    command
        .args(["run", "--sim", "--"])
        .arg(ffmpeg.join("usr/bin/ffmpeg"))
        .args(arguments.split(' '));
    command.env("LD_LIBRARY_PATH", ffmpeg.join("lib")).env("ZLUDA_SIM_STRICT", "1");
    command.current_dir(&folder).run().clean();
    fs::read(folder.path().join("output")).unwrap()
}

#[test]
fn ffmpeg_scales_a_video() {
    assert_eq!(scaled(2, "nearest"), video(2, |plane, x, y| plane.at(x / 2, y / 2)));
    assert_eq!(scaled(2, "bilinear"), video(2, Plane::between));
    // Its sixteen taps are read as floats, and at the same size all but one have no weight.
    assert_eq!(scaled(1, "bicubic"), video(1, Plane::at));
}
