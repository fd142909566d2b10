//! Loads and stores with a different address in each lane, and the map of allocations.

use super::harness::{Module, State, random, run_snippet, snippet};
use crate::{Access, Memory};

const SIZES: [(usize, &str, &str, &str); 6] = [
    (1, "u8", "b8", "v4"),
    (2, "u16", "b16", "v4"),
    (4, "b32", "b32", "v4"),
    (8, "b64", "b64", "v[4:5]"),
    (12, "b96", "b96", "v[4:6]"),
    (16, "b128", "b128", "v[4:7]"),
];

/// Every way that lanes' addresses can relate, since the quick paths depend on that.
fn patterns(bytes: usize) -> [[usize; 64]; 7] {
    let mut random = random(3);
    [
        std::array::from_fn(|lane| lane * bytes),
        std::array::from_fn(|lane| 2048 - (64 - lane) * bytes),
        std::array::from_fn(|lane| 1 + lane * bytes),
        std::array::from_fn(|lane| (63 - lane) * bytes),
        std::array::from_fn(|lane| 64 + lane % 16 * bytes),
        std::array::from_fn(|lane| 2048 - bytes * (1 + lane % 3)),
        std::array::from_fn(|_| random() as usize % (2049 - bytes)),
    ]
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn each_lane_moves_its_own_bytes() {
    let mut random = random(4);
    for (wave_size, (bytes, load, store, data)) in
        [32, 64].into_iter().flat_map(|wave| SIZES.map(|size| (wave, size)))
    {
        let kernels = [
            ("global_load", format!("global_load_{load} {data}, v0, s[20:21]")),
            ("buffer_load", format!("buffer_load_{load} {data}, v0, s[20:23], 0 offen")),
            ("global_store", format!("global_store_{store} v0, {data}, s[20:21]")),
            ("buffer_store", format!("buffer_store_{store} {data}, v0, s[20:23], 0 offen")),
        ];
        let source: String =
            kernels.iter().map(|(name, code)| snippet(name, wave_size, code)).collect();
        let module = Module::assemble(&source, wave_size);
        for (addresses, exec) in
            patterns(bytes).into_iter().flat_map(|lanes| [(lanes, u64::MAX), (lanes, !0x8001)])
        {
            let mut state = State::default();
            state.exec = exec;
            state.memory.fill_with(|| random() as u32);
            state.v[4..8].as_flattened_mut().fill_with(|| random() as u32);
            // An inactive lane's address is never looked at.
            state.v[0] = std::array::from_fn(|lane| {
                if exec >> lane & 1 != 0 { addresses[lane] as u32 } else { 1 << 30 }
            });
            for (name, code) in &kernels {
                let got = run_snippet(&module, name, wave_size, &state).unwrap();
                let registers =
                    |state: &State, lane: usize| bytes_of(&[4, 5, 6, 7].map(|n| state.v[n][lane]));
                let mut memory = bytes_of(&state.memory);
                for (lane, &address) in addresses.iter().enumerate().take(wave_size as usize) {
                    let (mut expected, place) =
                        (registers(&state, lane), &mut memory[address..][..bytes]);
                    if exec >> lane & 1 != 0 && name.ends_with("load") {
                        expected[..4].fill(0);
                        expected[..bytes].copy_from_slice(place);
                    } else if exec >> lane & 1 != 0 {
                        place.copy_from_slice(&expected[..bytes]);
                    }
                    assert_eq!(
                        registers(&got, lane),
                        expected,
                        "`{code}`, lane {lane} of {addresses:?}"
                    );
                }
                assert!(bytes_of(&got.memory) == memory, "`{code}` at {addresses:?}");
            }
        }
    }
}

#[test]
fn ranges_may_touch_overlap_and_repeat() {
    let (memory, mut random) = (Memory::default(), random(5));
    let mut mapped = Vec::new();
    for _ in 0..400 {
        if mapped.len() > random() as usize % 12 {
            let (range, _) = mapped.swap_remove(random() as usize % mapped.len());
            assert!(memory.unmap(range));
        } else {
            let start = random() % 32 * 8;
            let (range, writable) = (start..start + random() % 8 * 8, start % 16 == 0);
            // SAFETY: no kernel runs, so nothing is ever accessed.
            unsafe {
                memory.map(
                    range.clone(),
                    if writable { Access::ReadWrite } else { Access::ReadOnly },
                    crate::Grain::Coarse,
                )
            };
            mapped.push((range, writable));
        }
        let mut view = memory.view();
        for (address, write) in (0..320).flat_map(|address| [(address, false), (address, true)]) {
            let covered = |byte| {
                mapped
                    .iter()
                    .any(|(range, writable)| range.contains(&byte) && (*writable || !write))
            };
            assert_eq!(
                view.pointer(address, 16, write).is_ok(),
                (address..address + 16).all(covered)
            );
        }
    }
    assert!(!memory.unmap(1..2));
}
