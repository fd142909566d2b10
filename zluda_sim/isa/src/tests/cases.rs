//! Runs every line of `tests/cases/*.txt` in both wave sizes.
//!
//! A line is `code | inputs | outputs`, with values worked out from the manual. A value is given as
//! `v1=5` (every active lane), `s1=0xff`, `w1=-1` (a word of memory), `v2=1.5f`, `v2=1.5d` or
//! `v2=7q` (two registers), `scc=1`, or `vcc=1` and `exec=1` (masks, where -1 is every lane).

use super::harness::{Module, State, fixture, run_snippet, snippet};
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

#[test]
fn every_case_changes_exactly_what_it_says() {
    let mut files: Vec<_> =
        fs::read_dir(fixture("cases")).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let mut failures = Vec::new();
    for wave_size in [32, 64] {
        let cases: Vec<Vec<&str>> = text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .filter(|line| wave_size == 32 || !line.contains("v_dual"))
            .map(|line| line.split(" | ").collect())
            .collect();
        assert!(!cases.is_empty());
        let source =
            |(index, case): (_, &Vec<&str>)| snippet(&format!("case{index}"), wave_size, case[0]);
        let module =
            Module::assemble(&cases.iter().enumerate().map(source).collect::<String>(), wave_size);
        for (index, case) in cases.iter().enumerate() {
            let [code, inputs, outputs] = case[..] else { panic!("{case:?} has not three parts") };
            let mut state = State::default();
            assign(&mut state, inputs, u64::MAX);
            let got = run_snippet(&module, &format!("case{index}"), wave_size, &state);
            let lanes = state.exec;
            assign(&mut state, outputs, lanes);
            let wrong = got.map_or_else(
                |fault| vec![fault.to_string()],
                |got| differences(&got, &state, wave_size),
            );
            failures.extend(
                wrong.iter().map(|wrong| format!("wave{wave_size} `{code}` on {inputs}: {wrong}")),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
