//! Our linker beside `ld.lld`. The two lay a file out differently, so each result is loaded into
//! memory here, and every reference is followed to a symbol and an offset.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, RelocationFlags};
use object::{RelocationTarget, SymbolKind, elf};
use ptx_ir::{Pointer, Variable, VariableSpace};
use ptx_link::{Error, Variables, link};

type Elf<'a> = ElfFile64<'a, LE>;

fn llvm(tool: &str, folder: &Path, args: &[&str]) -> String {
    let tool = Path::new(env!("LLVM_SYS_221_PREFIX")).join("bin").join(tool);
    let output = Command::new(&tool).args(args).current_dir(folder).output().expect("LLVM runs");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "{}: {complaints}", tool.display());
    String::from_utf8(output.stdout).unwrap()
}

/// The object of `kernels.ll`, and what lld makes of it and `variables.ll`.
fn build(gfx: &str) -> (Vec<u8>, Vec<u8>) {
    let scratch = tempfile::tempdir().unwrap();
    for name in ["kernels", "variables"] {
        let source = format!("{}/tests/{name}.ll", env!("CARGO_MANIFEST_DIR"));
        let flags = ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-c", &format!("-mcpu={gfx}")];
        llvm("clang", scratch.path(), &[&flags[..], &[&source]].concat());
    }
    llvm("ld.lld", scratch.path(), &["-shared", "kernels.o", "variables.o", "-o", "linked"]);
    let read = |name| fs::read(scratch.path().join(name)).unwrap();
    (read("kernels.o"), read("linked"))
}

fn variables() -> Vec<Variable> {
    let variable = |name: &str, size, align, initial: &[u8], pointers: &[Pointer]| Variable {
        name: name.into(),
        space: VariableSpace::Global,
        size,
        align,
        managed: false,
        initial: initial.into(),
        pointers: pointers.into(),
    };
    vec![
        variable("counter", 16, 16, &[7], &[]),
        variable("cursor", 8, 8, &[], &[Pointer { offset: 0, target: 2, addend: 40, bytes: 0..8 }]),
        variable("arena", 100_000, 8192, &[], &[]),
    ]
}

/// A code object, loaded at address 0.
struct Loaded {
    memory: Vec<u8>,
    /// Address and size, by name.
    symbols: BTreeMap<String, (u64, u64)>,
}

impl Loaded {
    fn new(bytes: &[u8]) -> Self {
        let file = Elf::parse(bytes).unwrap();
        let mut memory = Vec::new();
        for segment in file.elf_program_headers().iter().filter(|it| it.p_type(LE) == elf::PT_LOAD)
        {
            let start = segment.p_vaddr(LE) as usize;
            assert!(start >= memory.len().next_multiple_of(0x1000), "segments share a page");
            memory.resize(start, 0);
            memory.extend(segment.data(LE, bytes).unwrap());
            memory.resize(start + segment.p_memsz(LE) as usize, 0);
        }
        for (at, relocation) in file.dynamic_relocations().into_iter().flatten() {
            assert_eq!(relocation.flags(), RelocationFlags::Elf { r_type: 13 });
            memory[at as usize..][..8].copy_from_slice(&relocation.addend().to_le_bytes());
        }
        let symbols =
            (file.symbols().filter(|it| matches!(it.kind(), SymbolKind::Text | SymbolKind::Data)))
                .map(|it| (it.name().unwrap().to_owned(), (it.address(), it.size())))
                .collect();
        Self { memory, symbols }
    }

    fn read<const N: usize>(&self, at: u64) -> [u8; N] {
        self.memory[at as usize..][..N].try_into().unwrap()
    }

    fn describe(&self, address: u64) -> String {
        let mut symbols = self.symbols.iter();
        let found = symbols.find(|(_, (start, size))| (*start..start + size).contains(&address));
        found.map_or_else(
            || format!("{address:#x}"),
            |(name, (start, _))| format!("{name}+{}", address - start),
        )
    }

    /// Where each relocation of `object` leads, and each symbol's bytes with those blanked.
    fn meaning(mut self, object: &[u8]) -> (Vec<String>, BTreeMap<String, Vec<u8>>) {
        let object = Elf::parse(object).unwrap();
        let (mut references, mut blanks) = (Vec::new(), Vec::new());
        for section in object.sections() {
            let Some(anchor) = object
                .symbols()
                .find(|it| it.section_index() == Some(section.index()) && it.size() > 0)
            else {
                continue;
            };
            let base = self.symbols[anchor.name().unwrap()].0 - anchor.address();
            for (offset, relocation) in section.relocations() {
                let RelocationFlags::Elf { r_type } = relocation.flags() else { unreachable!() };
                assert!(matches!(relocation.target(), RelocationTarget::Symbol(_)));
                let at = base + offset;
                let word = |at| u64::from_le_bytes(self.read(at));
                // In code, the high half is the next instruction's literal, and both count from the
                // instruction before them.
                let pair = || {
                    let halves = [self.read::<4>(at), self.read(at + 8)].concat();
                    (at - 4).wrapping_add(u64::from_le_bytes(halves.try_into().unwrap()))
                };
                let (target, size) = match r_type {
                    3 => (word(at), 8),
                    5 => ((at - 16).wrapping_add(word(at)), 8),
                    8 => (word(pair()), 4),
                    10 => (pair(), 4),
                    9 | 11 => (0, 4),
                    _ => panic!("relocation {r_type}"),
                };
                references.push(format!(
                    "{r_type} at {} to {}",
                    self.describe(at),
                    self.describe(target)
                ));
                blanks.push(at as usize..at as usize + size);
            }
        }
        if let Some(&(cursor, _)) = self.symbols.get("cursor") {
            references.push(format!(
                "cursor to {}",
                self.describe(u64::from_le_bytes(self.read(cursor)))
            ));
            blanks.push(cursor as usize..cursor as usize + 8);
        }
        blanks.into_iter().for_each(|range| self.memory[range].fill(0));
        let bytes =
            |(start, size): (u64, u64)| self.memory[start as usize..][..size as usize].to_vec();
        (
            references,
            self.symbols.iter().map(|(name, &extent)| (name.clone(), bytes(extent))).collect(),
        )
    }
}

#[test]
fn the_code_object_means_what_llds_does() {
    for gfx in ["gfx1030", "gfx1101"] {
        let (object, theirs) = build(gfx);
        let ours = link(&object, &variables(), Variables::Inside).unwrap();
        assert_eq!(ours.slots, []);
        let loaded = Loaded::new(&ours.elf);
        for (name, align) in
            [("direct", 256), ("indirect", 256), ("direct.kd", 64), ("arena", 8192)]
        {
            assert_eq!(loaded.symbols[name].0 % align, 0, "{name}");
        }
        let (references, contents) = loaded.meaning(&object);
        for kind in ["3 ", "5 ", "8 ", "10 "] {
            assert!(references.iter().any(|it| it.starts_with(kind)), "no relocation {kind}");
        }
        let (their_references, their_contents) = Loaded::new(&theirs).meaning(&object);
        assert_eq!(references, their_references);
        assert!(contents == their_contents, "the bytes of a symbol differ");
    }
}

#[test]
fn llvm_reads_the_same_header_metadata_and_exports() {
    let (object, theirs) = build("gfx1201");
    let ours = link(&object, &variables(), Variables::Inside).unwrap().elf;
    let identity = |bytes: &[u8]| [&bytes[..24], &bytes[48..52]].concat();
    assert_eq!(identity(&ours), identity(&theirs));

    let scratch = tempfile::tempdir().unwrap();
    let [ours, theirs] = [ours, theirs].map(|bytes| {
        fs::write(scratch.path().join("file"), bytes).unwrap();
        let read = |flag| llvm("llvm-readelf", scratch.path(), &[flag, "file"]);
        read("--all");
        // Found by the dynamic table and the hash table, as size, type, binding and name.
        let hashed = read("--hash-symbols");
        let hashed =
            hashed.split(".gnu.hash").next().unwrap().lines().filter(|it| it.contains("GLOBAL"));
        let mut exports: Vec<_> = hashed
            .map(|line| {
                [3, 4, 5, 8].map(|column| line.split_whitespace().nth(column).unwrap()).join(" ")
            })
            .collect();
        exports.sort();
        (read("--notes").contains("indirect.kd"), exports)
    });
    assert_eq!(ours.1.len(), 7);
    assert_eq!(ours, (true, theirs.1));
}

#[test]
fn variables_outside_are_reached_through_their_slots() {
    let (object, theirs) = build("gfx1101");
    let mut linked = link(&object, &variables(), Variables::Outside).unwrap();
    let addresses = [0x7f00_0000_1000_u64, 0x7f00_0000_2000];
    for slot in linked.slots {
        let address = addresses[slot.variable].wrapping_add_signed(slot.addend);
        linked.elf[slot.offset..][..8].copy_from_slice(&address.to_le_bytes());
    }
    let mut expected = Loaded::new(&theirs).meaning(&object).0;
    expected.pop();
    let expected = expected.iter().map(|reference| {
        (reference.replace("counter+0", "0x7f0000001000").replace("counter+12", "0x7f000000100c"))
            .replace("cursor+0", "0x7f0000002000")
    });
    assert_eq!(Loaded::new(&linked.elf).meaning(&object).0, expected.collect::<Vec<_>>());
}

#[test]
fn what_cannot_be_linked_is_named() {
    let (object, linked) = build("gfx1101");
    let error = link(&object, &variables()[..1], Variables::Outside).unwrap_err();
    assert_eq!(error.to_string(), "`cursor` is used but not defined");
    assert!(matches!(link(&linked, &[], Variables::Outside), Err(Error::Unexpected(_))));
    let mut huge = variables();
    huge[2].size = u64::MAX;
    assert!(matches!(link(&object, &huge, Variables::Inside), Err(Error::TooLarge)));
}

#[test]
fn with_nothing_to_relocate_there_is_no_relocation_section() {
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("idle.ll"), "define amdgpu_kernel void @idle() { ret void }")
        .unwrap();
    let flags = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1101", "-nogpulib", "-w", "-c", "idle.ll"];
    llvm("clang", scratch.path(), &flags);
    let object = fs::read(scratch.path().join("idle.o")).unwrap();
    fs::write(scratch.path().join("file"), link(&object, &[], Variables::Outside).unwrap().elf)
        .unwrap();
    let listing = llvm("llvm-readelf", scratch.path(), &["--all", "file"]);
    assert!(listing.contains("idle.kd") && !listing.contains("RELA"), "{listing}");
}
