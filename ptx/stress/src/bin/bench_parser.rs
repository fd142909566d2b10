//! The parser's part of `cargo xtask bench`. Times are this thread's CPU time, the least of three runs.
//! Given a file, it prints only the milliseconds of a full parse of that.

use std::hint::black_box;

use ptx_ir::Module;
use ptx_stress::shapes::SHAPES;
use ptx_stress::{heap, parse_fully};
use rustix::time::{ClockId, clock_gettime};

/// The larger module of ordinary kernels, and of each other shape. The smaller is a tenth of it.
const BYTES: [usize; 2] = [120_000_000, 20_000_000];
const RUNS: usize = 3;

#[derive(Clone, Copy)]
struct Cost {
    seconds_per_byte: f64,
    /// The heap at its largest, as a multiple of the text, which it includes.
    memory: f64,
}

fn main() {
    if let Some(path) = std::env::args_os().nth(1) {
        let text = std::fs::read_to_string(path).expect("the argument is a file of PTX");
        return println!(
            "{}",
            cost(&text, || parse_fully(&text)).seconds_per_byte * text.len() as f64 * 1e3
        );
    }
    println!(
        "\nThe PTX parser. `tree` makes every syntax tree, `load` is what loading a module does, and"
    );
    println!(
        "`decode` makes the IR of every kernel. For each: time as a multiple of the bare lexer's,"
    );
    println!(
        "peak heap as a multiple of the text, and time as a multiple of that for a tenth of the text."
    );
    println!("  {:<20}{:>5}{:>14}{:>22}{:>22}{:>22}", "", "MB", "MB/s", "tree", "load", "decode");
    println!("  {:<25}{:>7}{:>7}{}", "", "lexer", "tree", "    time  heap  growth".repeat(3));
    for (index, shape) in SHAPES.iter().enumerate() {
        let bytes = BYTES[index.min(1)];
        let [_, small @ ..] = costs(&shape.module(bytes / 10));
        let [lexer, large @ ..] = costs(&shape.module(bytes));
        print!("  {:<20}{:>5}", shape.name, bytes / 1_000_000);
        print!("{:>7.0}{:>7.0}", 1e-6 / lexer.seconds_per_byte, 1e-6 / large[0].seconds_per_byte);
        for (small, Cost { seconds_per_byte, memory }) in small.into_iter().zip(large) {
            let time = seconds_per_byte / lexer.seconds_per_byte;
            let growth = 10.0 * seconds_per_byte / small.seconds_per_byte;
            // Where there is next to nothing to do, the ratio of two times means nothing.
            let growth = if time < 0.1 { "-".into() } else { format!("{growth:.1}") };
            print!("{time:>8.1}{memory:>6.1}{growth:>8}");
        }
        println!();
    }
}

/// Of the lexer, the tree, loading and decoding.
fn costs(text: &str) -> [Cost; 4] {
    let module = Module::parse(text.to_owned()).expect("it loads");
    let mut copies = vec![text.to_owned(); RUNS];
    [
        cost(text, || ptx_parser::count_tokens(text)),
        cost(text, || parse_fully(text)),
        cost(text, || copies.pop().map(Module::parse)),
        cost(text, || module.untranslatable()),
    ]
}

fn cost<T>(text: &str, mut work: impl FnMut() -> T) -> Cost {
    let now = || {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let run = |_| {
        let start = now();
        let (_result, peak) = heap::peak(|| black_box(work()));
        let bytes = text.len() as f64;
        Cost { seconds_per_byte: (now() - start) / bytes, memory: 1.0 + peak as f64 / bytes }
    };
    let runs = (0..RUNS).map(run);
    runs.min_by(|a, b| a.seconds_per_byte.total_cmp(&b.seconds_per_byte)).expect("there are runs")
}
