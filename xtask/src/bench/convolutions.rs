//! Our convolution kernel beside AMD's, in instructions executed and bytes of global memory moved.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use zluda_tests::{Build, Dispatch, Stats, launched, llvm_tool, workspace};

use crate::{demo, process};

/// Input channels, output channels, the input's size, the filter's, and the stride.
type Layer = [u64; 5];

#[rustfmt::skip]
const RESNET_50: [Layer; 23] = [
    [3, 64, 224, 7, 2],
    [64, 64, 56, 1, 1], [64, 64, 56, 3, 1], [64, 256, 56, 1, 1], [256, 64, 56, 1, 1],
    [256, 128, 56, 1, 1], [128, 128, 56, 3, 2], [256, 512, 56, 1, 2], [128, 512, 28, 1, 1], [512, 128, 28, 1, 1], [128, 128, 28, 3, 1],
    [512, 256, 28, 1, 1], [256, 256, 28, 3, 2], [512, 1024, 28, 1, 2], [256, 1024, 14, 1, 1], [1024, 256, 14, 1, 1], [256, 256, 14, 3, 1],
    [1024, 512, 14, 1, 1], [512, 512, 14, 3, 2], [1024, 2048, 14, 1, 2], [512, 2048, 7, 1, 1], [2048, 512, 7, 1, 1], [512, 512, 7, 3, 1],
];

fn katago() -> Vec<Layer> {
    [96, 192, 256, 384]
        .into_iter()
        .flat_map(|it| [[22, it, 19, 5, 1], [it, it, 19, 3, 1], [it, it / 2, 19, 1, 1]])
        .collect()
}

/// Instructions and bytes.
type Cost = [f64; 2];

fn cost<'a>(kernels: impl IntoIterator<Item = &'a Dispatch>) -> Cost {
    kernels.into_iter().fold([0.0; 2], |[instructions, bytes], it| {
        [instructions + it.instructions as f64, bytes + (it.bytes_read + it.bytes_written) as f64]
    })
}

/// The kernels that `program` runs for each of the `cases`, on a `route`.
fn measure(
    program: &Path,
    route: &str,
    mode: [&str; 2],
    cases: &[(u64, Layer)],
) -> Result<Vec<Vec<Dispatch>>> {
    let stats = Stats::new();
    let shapes = cases
        .iter()
        .map(|(batch, layer)| format!("{batch},{}", layer.map(|it| it.to_string()).join(",")));
    process::output(
        launched(program)
            .env("ZLUDA_SIM_STATS", stats.path())
            .env("ZLUDA_ROUTE", route)
            .args(mode)
            .args(shapes),
    )?;
    let dispatches = stats.dispatches();
    let layers = dispatches.split(|it| it.is_hips_own() && it.kernel.contains("fill"));
    let layers = layers.map(|it| Vec::from_iter(it.iter().filter(|it| !it.is_hips_own()).cloned()));
    let layers = Vec::from_iter(layers.filter(|it| !it.is_empty()));
    ensure!(
        layers.len() == cases.len(),
        "{} ran {} layers of {}",
        program.display(),
        layers.len(),
        cases.len()
    );
    Ok(layers)
}

/// The geometric mean, and the worst.
fn summary(ratios: &[f64], worst: fn(f64, f64) -> f64) -> String {
    let mean = super::geometric_mean(ratios.iter().copied());
    format!("{mean:.2} ({:.2})", ratios.iter().copied().reduce(worst).unwrap_or_default())
}

pub fn run() -> Result<()> {
    let ours = demo::with_libraries("bench/convolution.cu")?;
    let naive = Build::host("bench/naive.cpp").rocm().arg("-lMIOpen").try_build()?;
    println!("\nConvolutions: geometric means over layers and batches, and in brackets the worst");
    println!(
        "  {:<19}{:>30}{:>30}{:>18}",
        "", "ours / AMD's best route", "ours / its GEMM alone", "naive / planner"
    );
    println!(
        "  {:<19}{}{:>18}",
        "",
        format!("{:>15}{:>15}", "instructions", "bytes").repeat(2),
        "instructions"
    );
    for (network, layers, batches) in
        [("KataGo", &katago()[..], &[1, 4, 16][..]), ("ResNet-50", &RESNET_50, &[1, 4])]
    {
        let cases = Vec::from_iter(
            batches.iter().flat_map(|&batch| layers.iter().map(move |&it| (batch, it))),
        );
        for mode in [["f32", "nchw"], ["f32", "nhwc"], ["f16", "nchw"], ["f16", "nhwc"]] {
            let on = |route| measure(&ours, route, mode, &cases);
            let (own, planned, rocblas) = (on("own")?, on("")?, on("rocblas")?);
            // MIOpen has only its naive solver for channels last. That gives each image the same work.
            let miopen = if mode[1] == "nchw" { on("miopen")? } else { rocblas.clone() };
            let naive = measure(&naive, "", mode, &cases[..layers.len()])?;
            let mut columns: [Vec<f64>; 5] = Default::default();
            for (index, (batch, layer)) in cases.iter().enumerate() {
                let routes = [&rocblas[index], &miopen[index]];
                ensure!(
                    routes.iter().all(|it| it.iter().any(Dispatch::is_rocblas_gemm)),
                    "AMD's kernels did not run {layer:?}"
                );
                let best = |pick: fn(&&Dispatch) -> bool| {
                    routes
                        .map(|it| cost(it.iter().filter(pick)))
                        .into_iter()
                        .min_by(|a, b| a[0].total_cmp(&b[0]))
                };
                let (own, whole, gemm) = (
                    cost(&own[index]),
                    best(|_| true).unwrap_or_default(),
                    best(|it| it.is_rocblas_gemm()).unwrap_or_default(),
                );
                let gain = cost(&naive[index % layers.len()])[0] * *batch as f64
                    / cost(&planned[index])[0];
                let ratios = [
                    own[0] / whole[0],
                    own[1] / whole[1],
                    own[0] / gemm[0],
                    own[1] / gemm[1],
                    gain,
                ];
                columns.iter_mut().zip(ratios).for_each(|(column, ratio)| column.push(ratio));
            }
            let most = columns[..4].iter().map(|it| format!("{:>15}", summary(it, f64::max)));
            println!(
                "  {network:<10}{} {}{:>18}",
                mode.join(" "),
                String::from_iter(most),
                summary(&columns[4], f64::min)
            );
        }
    }
    scratch()
}

/// Reads the metadata of the product kernels that the build has made, for every family of GPUs.
fn scratch() -> Result<()> {
    let mut sizes = Vec::new();
    for object in std::fs::read_dir(workspace().join("target/kernels"))?.flatten() {
        let notes = process::output(
            Command::new(llvm_tool("llvm-readelf")).arg("--notes").arg(object.path()),
        )?;
        let size = |line: &str| {
            line.trim().strip_prefix(".private_segment_fixed_size:")?.trim().parse::<u32>().ok()
        };
        sizes.extend(notes.lines().filter(|_| notes.contains("zluda_product")).filter_map(size));
    }
    ensure!(!sizes.is_empty(), "there are no product kernels in target/kernels");
    println!(
        "  the most scratch in any product kernel: {} bytes",
        sizes.iter().max().unwrap_or(&0)
    );
    Ok(())
}
