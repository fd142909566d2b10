//! The kernels of `tests/programs/suite`, built natively for HIP and through PTX and our compiler.

use std::fmt::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use zluda_tests::{Dispatch, Stats, gpu, launched, suite, workspace, zluda};

use super::geometric_mean;
use crate::{machine, process};

/// What `command` printed, and the program's own kernels.
fn count(mut command: Command) -> Result<(String, Vec<Dispatch>)> {
    let (stats, cache) = (Stats::new(), tempfile::tempdir()?);
    let output = process::output(
        command.env("ZLUDA_SIM_STATS", stats.path()).env("ZLUDA_CACHE_DIR", cache.path()),
    )?;
    Ok((output, stats.dispatches().into_iter().filter(|it| !it.is_hips_own()).collect()))
}

pub fn counts() -> Result<()> {
    let (program, native) = (suite::for_cuda().try_build()?, suite::for_hip().try_build()?);
    let mut general = launched(&program);
    general.env("ZLUDA_SPECIALIZE", "0");
    let [native, ours, general] = [launched(native), launched(program), general].map(count);
    let [(expected, native), (answers, ours), (same, general)] = [native?, ours?, general?];
    ensure!(
        answers == expected && same == expected,
        "the answers differ:\n{expected}\n{answers}\n{same}"
    );

    println!(
        "\nKernels on the simulated {}: ours as a multiple of native HIP's, or ours/native",
        gpu()
    );
    println!(
        "  {:<16}{:>13}{:>9}{:>8}{:>7}{:>11}{:>11}{:>9}",
        "", "instructions", "general", "memory", "bytes", "registers", "occupancy", "scratch"
    );
    let mut rows = Vec::new();
    for ((native, ours), general) in native.iter().zip(&ours).zip(&general) {
        let ratio = |it: &Dispatch, of: fn(&Dispatch) -> u64| of(it) as f64 / of(native) as f64;
        let pair = |of: fn(&Dispatch) -> u32| format!("{}/{}", of(ours), of(native));
        let row @ [instructions, untuned, memory, bytes] = [
            ratio(ours, |it| it.instructions),
            ratio(general, |it| it.instructions),
            ratio(ours, |it| it.memory_instructions),
            ratio(ours, |it| it.bytes_read + it.bytes_written),
        ];
        println!(
            "  {:<16}{instructions:>13.2}{untuned:>9.2}{memory:>8.2}{bytes:>7.2}{:>11}{:>11}{:>9}",
            native.kernel,
            pair(|it| it.vector_registers),
            pair(|it| it.waves_per_simd),
            pair(|it| it.scratch_bytes)
        );
        rows.push((native.kernel.clone(), row));
    }
    let column = |index: usize| rows.iter().map(move |it| it.1[index]);
    let means = [0, 1, 2, 3].map(|index| geometric_mean(column(index)));
    for (title, [a, b, c, d]) in [
        ("geometric mean", means),
        ("worst", [0, 1, 2, 3].map(|it| column(it).fold(0.0, f64::max))),
    ] {
        println!("  {title:<16}{a:>13.2}{b:>9.2}{c:>8.2}{d:>7.2}");
    }
    rows.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    let path = workspace().join("target/instructions.svg");
    std::fs::write(&path, plot(&rows)?)?;
    println!("  The plot is {}.", path.display());
    Ok(())
}

/// A bar for each kernel's tuned form, and a dot for its general one.
fn plot(rows: &[(String, [f64; 4])]) -> Result<String> {
    let (x, bottom) = (|ratio: f64| 130.0 + 330.0 * ratio, 50 + 18 * rows.len());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='130' y='18' font-weight='bold'>Instructions executed, as a multiple of native HIP's (simulated {})</text>\n\
         <text x='130' y='36'>Bar: compiled for its launch. Dot: the general form. Less is better.</text>\n",
        bottom + 24,
        gpu()
    );
    for (index, (name, [tuned, general, ..])) in rows.iter().enumerate() {
        let y = 48 + 18 * index;
        writeln!(svg, "<text x='124' y='{}' text-anchor='end'>{name}</text>", y + 11)?;
        writeln!(
            svg,
            "<rect x='130' y='{y}' width='{:.0}' height='14' fill='#2b6cb0'/>",
            x(*tuned) - x(0.0)
        )?;
        writeln!(svg, "<text x='136' y='{}' fill='white'>{tuned:.2}</text>", y + 11)?;
        writeln!(svg, "<circle cx='{:.0}' cy='{}' r='4' fill='#dd6b20'/>", x(*general), y + 7)?;
    }
    for tick in [0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5] {
        writeln!(
            svg,
            "<text x='{}' y='{}' text-anchor='middle'>{tick}</text>",
            x(tick),
            bottom + 14
        )?;
    }
    writeln!(svg, "<path d='M{} 44V{bottom}' stroke='black'/>\n</svg>", x(1.0))?;
    Ok(svg)
}

/// Times the same kernels on the machine's Radeon. With none it only tries itself out, on the simulator.
pub fn times() -> Result<()> {
    let (program, folder) = (suite::for_cuda().try_build()?, tempfile::tempdir()?);
    let (title, size, commands) = if machine::has_radeon() {
        let (native, mut ours) = (folder.path().join("native"), zluda());
        process::run(
            Command::new("hipcc")
                .args(["-O3", "-std=c++17", "-x", "hip", "-o"])
                .arg(&native)
                .arg(suite::source()),
        )?;
        ours.args(["run", "--"]).arg(program);
        print!("{}", process::output(zluda().arg("doctor"))?);
        (
            "this machine's Radeon; please send us all of this output",
            "2048",
            [Command::new(native), ours],
        )
    } else {
        let commands = [launched(suite::for_hip().try_build()?), launched(program)];
        ("the simulator, whose times say nothing of a GPU's", "128", commands)
    };
    let [native, ours] = commands.map(|mut it| process::output(it.args(["time", size])));
    println!("\nMicroseconds on {title}\n  {:<16}{:>12}{:>12}{:>8}", "", "native", "ours", "ratio");
    let mut ratios = Vec::new();
    for ((name, native), (_, ours)) in
        super::figures(&native?)?.into_iter().zip(super::figures(&ours?)?)
    {
        ratios.push(ours[0] / native[0]);
        println!("  {name:<16}{:>12.1}{:>12.1}{:>8.2}", native[0], ours[0], ours[0] / native[0]);
    }
    println!("  {:<40}{:>8.2}", "geometric mean", geometric_mean(ratios));
    Ok(())
}
