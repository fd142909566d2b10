//! The decoder against LLVM's disassembler: on AMD's own kernels, and on random bits.

use super::harness::{GPU, llvm, output, random};
use crate::Generation;
use crate::decode::{Form, Instruction, decode};
use crate::descriptor::Descriptor;
use crate::host::Tier;
use crate::lower::{self, NOT_SIMULATED, Target};
use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use zluda_build::tools;

/// The start of every mnemonic that decodes but does not run: graphics, video and
/// debugging. `docs/simulator.md` lists them too.
const NOT_SIMULATED_PREFIXES: &str = "
    buffer_load_format buffer_load_d16_format buffer_load_d16_hi_format buffer_store_format
    buffer_store_d16_format buffer_store_d16_hi_format ds_append ds_bvh ds_condxchg32 ds_consume
    s_atc_probe s_code_end s_endpgm_ s_rfe s_sendmsghalt s_sethalt s_setkill s_subvector_loop
    v_mqsad_u32 v_mullit";

/// What a kernel with every register is lowered for.
fn target(wave_size: u32) -> Target {
    let mut words = [0; 16];
    (words[12], words[14]) = (63, u32::from(wave_size == 32) << 10);
    let descriptor = Descriptor::parse(0, &words);
    Target {
        generation: Generation::Rdna3,
        tier: Tier::best(),
        strict: None,
        descriptor,
        code: 0..0,
    }
}

/// An instruction as `llvm-objdump` lists it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    text: String,
    words: Vec<u32>,
}

impl Listed {
    fn all(object: &Path) -> BTreeSet<Listed> {
        let listing =
            output(llvm("llvm-objdump").args(["-d", &format!("--mcpu={GPU}")]).arg(object));
        let parse = |line: &str| {
            let (text, comment) = line.strip_prefix('\t')?.rsplit_once("// ")?;
            let words =
                comment.split(' ').skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
            Some(Listed { text: text.trim().into(), words: words.collect() })
        };
        String::from_utf8(listing).unwrap().lines().filter_map(parse).collect()
    }

    fn decoded(&self) -> Option<Instruction> {
        decode(Generation::Rdna3, std::array::from_fn(|index| *self.words.get(index).unwrap_or(&0)))
    }

    /// Whether the instruction has the listed mnemonics and length.
    fn matches(&self, instruction: &Instruction) -> bool {
        let mnemonic = |text: &str| {
            let name = text.split(' ').next().unwrap();
            name.trim_end_matches("_dpp")
                .trim_end_matches("_e32")
                .trim_end_matches("_e64")
                .to_owned()
        };
        let mut ours = vec![instruction.mnemonic];
        if let Form::Dual(_, second) = instruction.form {
            ours.push(second);
        }
        let theirs: Vec<_> = self.text.split(" :: ").map(mnemonic).collect();
        theirs == ours && self.words.len() == instruction.words as usize
    }
}

/// rocBLAS's kernel files for this GPU.
fn rocblas_files() -> Vec<PathBuf> {
    let folder = tools::root().unwrap().join(tools::SIM_ROCM).join("lib/rocblas/5/library");
    let files =
        fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let is_ours = |path: &PathBuf| {
        [".co", ".hsaco"].iter().any(|end| path.to_string_lossy().ends_with(&format!("{GPU}{end}")))
    };
    files.map(|file| file.unwrap().path()).filter(is_ours).collect()
}

/// The code object in a file, which may be a compressed offload bundle.
fn code_object(path: &Path) -> Vec<u8> {
    let find =
        |bytes: &[u8], magic: &[u8]| bytes.windows(4).position(|window| window == magic).unwrap();
    let mut bytes = fs::read(path).unwrap();
    if bytes.starts_with(b"CCOB") {
        let frame = bytes.split_off(find(&bytes, b"\x28\xb5\x2f\xfd"));
        bytes.clear();
        ruzstd::decoding::StreamingDecoder::new(&frame[..])
            .unwrap()
            .read_to_end(&mut bytes)
            .unwrap();
    }
    bytes.split_off(find(&bytes, b"\x7fELF"))
}

fn check_rocblas(wanted: impl Fn(&str) -> bool) {
    let (target, mut checked) = (target(32), 0);
    for path in rocblas_files().iter().filter(|path| wanted(&path.to_string_lossy())) {
        let object = tempfile::NamedTempFile::new().unwrap();
        fs::write(&object, code_object(path)).unwrap();
        // Zeros and `s_code_end` pad the space between kernels.
        let is_code = |listed: &&Listed| listed.words != [0] && listed.text != "s_code_end";
        for listed in Listed::all(object.path()).iter().filter(is_code) {
            let instruction =
                listed.decoded().unwrap_or_else(|| panic!("`{}` does not decode", listed.text));
            assert!(listed.matches(&instruction), "{listed:x?} is not {instruction:?}");
            assert_eq!(lower::check(&target, &instruction), Ok(()), "{}", listed.text);
            checked += 1;
        }
    }
    assert!(checked > 10_000, "only {checked} distinct instructions were found");
}

#[test]
fn rocblas_f32_and_f16_kernels_decode_as_llvm_says() {
    check_rocblas(|name| {
        name.contains("Kernels.so")
            || name.contains("Type_SS_")
            || name.contains("HH_HPA_Contraction_l_Ailk_Bljk")
    });
}

#[test]
#[ignore = "slow"]
fn all_rocblas_kernels_decode_as_llvm_says() {
    check_rocblas(|_| true);
}

/// Words of each encoding, with few bits set besides the opcode, as most unused fields must be zero.
fn random_words(count: usize) -> impl Iterator<Item = [u32; 3]> {
    #[rustfmt::skip]
    const ENCODINGS: [(u32, u32); 15] = [
        (0x0000_0000, 0x7e00_0000), (0x7c00_0000, 0x01fe_0000), (0x7e00_0000, 0x0000_fe00),
        (0x8000_0000, 0x1f80_0000), (0xb000_0000, 0x0f80_0000), (0xbe80_0000, 0x0000_7f00),
        (0xbf00_0000, 0x001f_0000), (0xbf80_0000, 0x003f_0000), (0xc800_0000, 0x03fe_0000),
        (0xcc00_0000, 0x007f_0000), (0xd400_0000, 0x03ff_0000), (0xd800_0000, 0x03fc_0000),
        (0xdc00_0000, 0x01ff_4000), (0xe000_0000, 0x01fc_4000), (0xf400_0000, 0x00fc_0000),
    ];
    let mut random = random(7);
    ENCODINGS.into_iter().cycle().take(count).map(move |(prefix, opcode)| {
        let mut word =
            |sparseness| (0..sparseness).fold(u32::MAX, |bits, _| bits & random() as u32);
        let (sparseness, below) = (1 + word(1) % 6, u32::MAX >> opcode.leading_zeros());
        // Literals, DPP and `null` are too rare to come by chance.
        let special = [0, 0, 0, 0xff, 0xfa, 0xe9, 0x007c_0000, 0x0002_0100, 0xff << 9, 0xff << 18];
        let special = special[word(1) as usize % special.len()];
        let (first, second) = if prefix >> 30 == 3 { (0, special) } else { (special & 0xff, 0) };
        [
            prefix | word(1) & opcode | word(sparseness) & below | first,
            word(sparseness) | second,
            word(1),
        ]
    })
}

#[test]
fn random_instructions_decode_as_llvm_says_and_all_but_the_listed_run() {
    let folder = tempfile::tempdir().unwrap();
    let (source, object) = (folder.path().join("random.s"), folder.path().join("random.o"));
    let mut text = String::new();
    for words in random_words(150_000) {
        let Some(instruction) = decode(Generation::Rdna3, words) else { continue };
        // Lowering must cope with any operands, even those that LLVM rejects.
        _ = [32, 64].map(|wave_size| lower::check(&target(wave_size), &instruction));
        // Two `s_nop` bring the disassembler back in step after what it rejects.
        let words = words[..instruction.words as usize].iter().chain(&[0xbf80_0000; 2]);
        text.extend(words.map(|word| format!(".long {word}\n")));
    }
    fs::write(&source, text).unwrap();
    let flags = ["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &format!("-mcpu={GPU}"), "-o"];
    output(llvm("llvm-mc").args(flags).args([&object, &source]));

    let (target, mut seen, mut running) = (target(32), BTreeSet::new(), BTreeSet::new());
    let mut differing = Vec::new();
    for listed in Listed::all(&object).into_iter().filter(|listed| !listed.text.starts_with('.')) {
        let Some(instruction) = listed.decoded() else { continue };
        if !listed.matches(&instruction) {
            differing.push(format!("{listed:x?}"));
        }
        seen.insert(instruction.mnemonic);
        if lower::check(&target, &instruction) != Err(NOT_SIMULATED) {
            running.insert(instruction.mnemonic);
        }
    }
    assert!(differing.is_empty(), "{}", differing.join("\n"));
    let is_listed = |name: &str| {
        NOT_SIMULATED_PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix))
    };
    let missing: Vec<_> = seen.difference(&running).filter(|name| !is_listed(name)).collect();
    assert!(missing.is_empty(), "not simulated: {missing:?}");
    assert!(seen.len() > 900, "only {} mnemonics came up", seen.len());
}
