//! The decoder against LLVM's disassembler, on random bits. `tests/tests/sim_decoding.rs` at the top of
//! the repository does the same for AMD's kernels.

use super::harness::{generations, llvm, output, random};
use crate::audit::{Listed, lowered};
use crate::decode::decode;
use crate::lower::NOT_SIMULATED;
use crate::{Generation, Gpu};
use std::collections::BTreeSet;
use std::fs;

/// The start of every mnemonic that decodes but does not run: graphics, video, debugging, sparse
/// matrices and 8-bit floats. `docs/simulator.md` lists them too.
const NOT_SIMULATED_PREFIXES: &str = "
    buffer_load_format buffer_load_d16_format buffer_load_d16_hi_format buffer_store_format
    buffer_store_d16_format buffer_store_d16_hi_format ds_append ds_bvh ds_condxchg32 ds_consume
    s_atc_probe s_code_end s_endpgm_ s_rfe s_sendmsghalt s_sethalt s_setkill s_subvector_loop
    v_mqsad_u32 v_mullit ds_gws_sema ds_gws_barrier ds_ordered s_alloc_vgpr s_barrier_init s_barrier_join s_barrier_leave
    s_barrier_signal_isfirst s_get_barrier_state s_buffer_load_i s_buffer_load_u global_load_tr
    global_load_block global_store_block scratch_load_block scratch_store_block global_atomic_ordered v_swmmac";

/// Words of each encoding, with few bits set besides the opcode, as most unused fields must be zero.
fn random_words(generation: Generation, count: usize) -> impl Iterator<Item = [u32; 3]> {
    #[rustfmt::skip]
    const COMMON: [(u32, u32); 12] = [
        (0x0000_0000, 0x7e00_0000), (0x7c00_0000, 0x01fe_0000), (0x7e00_0000, 0x0000_fe00),
        (0x8000_0000, 0x3f80_0000), (0xb000_0000, 0x0f80_0000), (0xbe80_0000, 0x0000_7f00),
        (0xbf00_0000, 0x007f_0000), (0xbf80_0000, 0x007f_0000), (0xc800_0000, 0x03fe_0000),
        (0xcc00_0000, 0x007f_0000), (0xd400_0000, 0x03ff_0000), (0xd800_0000, 0x03fc_0000),
    ];
    let memory = match generation {
        Generation::Rdna2 => {
            [(0xdc00_0000, 0x01fd_c000), (0xe000_0000, 0x03fc_4000), (0xf400_0000, 0x00fc_0000)]
        }
        Generation::Rdna3 => {
            [(0xdc00_0000, 0x01ff_4000), (0xe000_0000, 0x01fc_4000), (0xf400_0000, 0x00fc_0000)]
        }
        Generation::Rdna4 => {
            [(0xec00_0000, 0x031f_c000), (0xc400_0000, 0x001f_c000), (0xf400_0000, 0x0007_e000)]
        }
    };
    let mut random = random(7);
    COMMON.into_iter().chain(memory).cycle().take(count).map(move |(prefix, opcode)| {
        let mut word =
            |sparseness| (0..sparseness).fold(u32::MAX, |bits, _| bits & random() as u32);
        let (sparseness, below) = (1 + word(1) % 6, u32::MAX >> opcode.leading_zeros());
        // Literals, DPP, SDWA and `null` are too rare to come by chance.
        let special = [
            0,
            0,
            0,
            0xff,
            0xfa,
            0xe9,
            0xf9,
            0x007c_0000,
            0x007d_0000,
            0x0002_0100,
            0xff << 9,
            0xff << 18,
        ];
        let special = special[word(1) as usize % special.len()];
        let (first, second) = if prefix >> 30 == 3 { (0, special) } else { (special & 0xff, 0) };
        [
            prefix | word(1) & opcode | word(sparseness) & below | first,
            word(sparseness) | second,
            word(sparseness),
        ]
    })
}

fn check_random_instructions(gpu: &'static Gpu) {
    let folder = tempfile::tempdir().unwrap();
    let (source, object) = (folder.path().join("random.s"), folder.path().join("random.o"));
    let mut text = String::new();
    for words in random_words(gpu.generation, 200_000) {
        let Some(instruction) = decode(gpu.generation, words) else { continue };
        // Lowering must cope with any operands, even those that LLVM rejects.
        _ = [32, 64].map(|wave_size| lowered(gpu, wave_size, &instruction));
        // After a word that it rejects, LLVM 22 reads the next, and crashes on a barrier with a literal.
        if words[1..].iter().any(|word| word & 0xff80_00ff == 0xbe80_00ff) {
            continue;
        }
        // Two `s_nop` bring the disassembler back in step after what it rejects.
        let words = words[..instruction.words as usize].iter().chain(&[0xbf80_0000; 2]);
        text.extend(words.map(|word| format!(".long {word}\n")));
    }
    fs::write(&source, text).unwrap();
    let target = format!("--mcpu={}", gpu.name);
    let flags = ["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &target, "-o"];
    output(llvm("llvm-mc").args(flags).args([&object, &source]));
    let listing =
        String::from_utf8(output(llvm("llvm-objdump").args(["-d", &target]).arg(object))).unwrap();

    let (mut seen, mut running, mut differing) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for listed in BTreeSet::from_iter(listing.lines().filter_map(Listed::parse)) {
        let Some(instruction) = listed.decoded(gpu).filter(|_| !listed.text.starts_with('.'))
        else {
            continue;
        };
        if !listed.is_named_like(&instruction) {
            differing.push(format!("{listed:x?}"));
        }
        seen.insert(instruction.name.mnemonic);
        if lowered(gpu, 32, &instruction).err() != Some(NOT_SIMULATED) {
            running.insert(instruction.name.mnemonic);
        }
    }
    assert!(differing.is_empty(), "{}: {}", gpu.name, differing.join("\n"));
    let is_listed = |name: &str| {
        let has_bytes = name.contains("fp8") || name.contains("bf8");
        has_bytes
            || NOT_SIMULATED_PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix))
    };
    let missing: Vec<_> = seen.difference(&running).filter(|name| !is_listed(name)).collect();
    assert!(missing.is_empty(), "not simulated on {}: {missing:?}", gpu.name);
    assert!(seen.len() > 900, "only {} mnemonics came up on {}", seen.len(), gpu.name);
}

#[test]
fn random_instructions_decode_as_llvm_says_and_all_but_the_listed_run() {
    generations().into_iter().for_each(check_random_instructions);
}
