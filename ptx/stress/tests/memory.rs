//! The heap's counts do not depend on the machine, so they can be tested. Times are for the benchmark.

use ptx_fatbin::{Error, Image};
use ptx_ir::Module;
use ptx_stress::shapes::SHAPES;
use ptx_stress::{heap, parse_fully};

#[test]
fn parsing_and_loading_take_at_most_ten_times_the_text() {
    for shape in SHAPES {
        let text = shape.module(400_000);
        let (_, tree) = heap::peak(|| parse_fully(&text));
        let (module, load) = heap::peak(|| Module::parse(text.clone()));
        assert!(module.is_ok(), "{}: {module:?}", shape.name);
        let most = (text.len() + tree).max(load);
        assert!(most <= 10 * text.len(), "{}: {tree} and {load} for {}", shape.name, text.len());
    }
}

#[test]
fn loading_keeps_nothing_of_a_body_however_dense() {
    let text =
        format!(".version 8.1 .target sm_86 .entry k() {{ {} }}", "a;{}b c;".repeat(100_000));
    let (module, peak) = heap::peak(|| Module::parse(text));
    assert!(module.is_ok() && peak < 100_000, "{peak}");
}

#[test]
fn sparse_initialisers_are_refused_before_they_fill_memory() {
    let variable = |n| format!(".global .u8 v{n}[2][200000000] = {{{{1}}, {{1}}}};");
    let text = format!(".version 8.1 .target sm_86 {}", String::from_iter((0..20).map(variable)));
    let (module, peak) = heap::peak(|| Module::parse(text));
    assert!(module.is_err() && peak < 100 << 20, "{peak}");
}

#[test]
fn a_zstd_bomb_is_stopped_at_the_size_that_it_claims() {
    // A window of 1 GiB, then blocks of 128 KiB of one byte, for 1 GiB in all.
    let frame = [&b"\x28\xb5\x2f\xfd\x00\xa0"[..], &b"\x02\x00\x10a".repeat(8192)].concat();
    let mut fatbin = [&ptx_fatbin::SIGNATURE[..], &[0; 8 + 64], &frame].concat();
    let size = frame.len() as u64;
    for (at, value) in
        [(8, 64 + size), (16, 1 | 64 << 32), (24, size), (32, size), (56, 0x8000), (72, 1000)]
    {
        fatbin[at..at + 8].copy_from_slice(&value.to_le_bytes());
    }
    let (text, peak) = heap::peak(|| Image::from_bytes(&fatbin).unwrap().units()[0].text());
    assert!(
        matches!(&text, Err(Error::Damaged(why)) if why.contains("more than the 1000")),
        "{text:?}"
    );
    assert!(peak < 2 << 20, "{peak}");
}
