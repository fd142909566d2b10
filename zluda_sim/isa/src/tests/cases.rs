//! Runs every line of `tests/cases/*.txt` in both wave sizes.
//!
//! A file named for a GPU is for it alone. The others are written for gfx1101, and every generation runs
//! the lines of them that it can assemble, but for those that end in `| gfx1101`.
//!
//! A line is `code | inputs | outputs`, with values worked out from the manual. A value is given as
//! `v1=5` (every active lane), `s1=0xff`, `w1=-1` (a word of memory), `v2=1.5f`, `v2=1.5d` or
//! `v2=7q` (two registers), `scc=1`, or `vcc=1` and `exec=1` (masks, where -1 is every lane).

use super::harness::{Module, State, fixture, generations, gfx1101, run_snippet, snippet};
use crate::Gpu;
use std::fs;

/// The words that a value's text means.
fn words(text: &str) -> Vec<u32> {
    let integer = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
        None => text.parse::<i64>().unwrap() as u64,
    };
    let pair = |bits: u64| vec![bits as u32, (bits >> 32) as u32];
    match text.split_at(text.len() - 1) {
        (number, "q") => pair(integer(number)),
        (number, "f") if !text.starts_with("0x") => vec![number.parse::<f32>().unwrap().to_bits()],
        (number, "d") if !text.starts_with("0x") => pair(number.parse::<f64>().unwrap().to_bits()),
        _ => vec![integer(text) as u32],
    }
}

/// Sets the values in `text`; those of vector registers, only in `lanes`.
fn assign(state: &mut State, text: &str, lanes: u64) {
    for (name, value) in text.split_whitespace().map(|item| item.split_once('=').unwrap()) {
        let words = words(value);
        let mask = i64::from(words[0] as i32) as u64;
        match name {
            "scc" => state.scc = words[0],
            "vcc" => state.vcc = mask,
            "exec" => state.exec = mask,
            _ => {
                for (index, &word) in (name[1..].parse::<usize>().unwrap()..).zip(&words) {
                    let active = (0..64).filter(|lane| lanes >> lane & 1 != 0);
                    match &name[..1] {
                        "s" => state.s[index] = word,
                        "w" => state.memory[index] = word,
                        "v" => active.for_each(|lane| state.v[index][lane] = word),
                        _ => panic!("`{name}` is no register"),
                    }
                }
            }
        }
    }
}

/// How two states differ.
fn differences(got: &State, expected: &State, wave_size: u32) -> Vec<String> {
    let mut found = Vec::new();
    let mut compare = |name: &str, got: &[u32], expected: &[u32]| {
        let differing =
            got.iter().zip(expected).enumerate().filter(|(_, (got, wanted))| got != wanted);
        found.extend(
            differing
                .take(2)
                .map(|(at, (got, wanted))| format!("{name}[{at}] is {got:#x}, not {wanted:#x}")),
        );
    };
    let mask = |mask: u64| [mask as u32, (mask >> 32) as u32 * u32::from(wave_size == 64)];
    compare("s", &got.s, &expected.s);
    compare("scc", &[got.scc], &[expected.scc]);
    compare("vcc", &mask(got.vcc), &mask(expected.vcc));
    compare("exec", &mask(got.exec), &mask(expected.exec));
    compare("w", &got.memory, &expected.memory);
    for (register, (got, expected)) in got.v.iter().zip(&expected.v).enumerate() {
        compare(&format!("v{register}"), &got[..wave_size as usize], expected);
    }
    found
}

/// Assembles the `cases`, and drops those that may be and must be dropped.
fn assemble(gpu: &'static Gpu, wave_size: u32, cases: &mut Vec<(bool, Vec<&str>)>) -> Module {
    loop {
        let source = |(index, case): (_, &(_, Vec<&str>))| {
            snippet(&format!("case{index}"), wave_size, case.1[0])
        };
        let sources = Vec::from_iter(cases.iter().enumerate().map(source));
        let errors = match Module::try_assemble(gpu, &sources.concat(), wave_size) {
            Ok(module) => return module,
            Err(errors) => errors,
        };
        let line_of = |message: &str| {
            message.split_once("code.s:")?.1.split(':').next()?.parse::<usize>().ok()
        };
        let wrong =
            Vec::from_iter(errors.lines().filter(|it| it.contains("error:")).filter_map(line_of));
        let (before, mut sources, mut end) = (cases.len(), sources.iter(), 0);
        cases.retain(|&(is_own, _)| {
            let start = end;
            end += sources.next().unwrap().lines().count();
            is_own || !wrong.iter().any(|line| (start + 1..=end).contains(line))
        });
        assert!(cases.len() < before, "{errors}");
    }
}

#[test]
fn every_case_changes_exactly_what_it_says() {
    let files = fs::read_dir(fixture("cases")).unwrap().map(|file| file.unwrap().path());
    let mut files = Vec::from_iter(files.map(|it| {
        (it.file_stem().unwrap().display().to_string(), fs::read_to_string(it).unwrap())
    }));
    files.sort();
    let mut failures = Vec::new();
    for (gpu, wave_size) in generations().into_iter().flat_map(|gpu| [(gpu, 32), (gpu, 64)]) {
        let mut cases = Vec::new();
        for (name, text) in
            files.iter().filter(|(name, _)| name == gpu.name || !name.starts_with("gfx"))
        {
            let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
            let lines = lines.filter(|line| wave_size == 32 || !line.contains("v_dual"));
            let lines = lines.map(|line| Vec::from_iter(line.split(" | ")));
            let lines = lines.filter(|parts| parts.get(3).is_none_or(|only| *only == gpu.name));
            cases.extend(lines.map(|parts| (name == gpu.name || gpu == gfx1101(), parts)));
        }
        let all = cases.len();
        let module = assemble(gpu, wave_size, &mut cases);
        assert!(4 * cases.len() > 3 * all, "{} has only {} cases of {all}", gpu.name, cases.len());
        for (index, (_, case)) in cases.iter().enumerate() {
            let [code, inputs, outputs, ..] = case[..] else {
                panic!("{case:?} has not three parts")
            };
            let mut state = State::default();
            assign(&mut state, inputs, u64::MAX);
            let got = run_snippet(&module, &format!("case{index}"), wave_size, &state);
            let lanes = state.exec;
            assign(&mut state, outputs, lanes);
            let wrong = got.map_or_else(
                |fault| vec![fault.to_string()],
                |got| differences(&got, &state, wave_size),
            );
            failures.extend(wrong.iter().map(|wrong| {
                format!("{} wave{wave_size} `{code}` on {inputs}: {wrong}", gpu.name)
            }));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
