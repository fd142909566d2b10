//! Our barriers, fences, volatile accesses and atomics are at least as strong as clang's for the
//! same source, also on the GPUs that the simulator lacks.
//!
//! Each kernel's code is reduced to *guarantees*, such as "the earlier store is done before the
//! operation". Every guarantee of clang's code must be one of ours.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use zluda_tests::{Build, Cuda, Run, llvm_tool, strictly_simulated, zluda};

const SOURCE: &str = "sim/memory_model.cu";
const KERNELS: usize = 258;

/// From the narrowest.
const SCOPES: [&str; 3] = ["scope:SCOPE_SE", "scope:SCOPE_DEV", "scope:SCOPE_SYS"];
const CACHE_OPERATIONS: [&str; 4] = ["buffer_gl0_inv", "buffer_gl1_inv", "global_inv", "global_wb"];

#[derive(Clone, Copy, PartialEq)]
enum Counter {
    Loads,
    Stores,
    Lds,
}

/// What an instruction is to the kernel.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    EarlierLoad,
    EarlierStore,
    EarlierSharedStore,
    Operation,
    Barrier,
    LaterLoad,
    LaterSharedLoad,
    /// The store of the result, and whatever a barrier does in shared memory.
    Other,
}

struct Instruction<'a> {
    mnemonic: &'a str,
    operands: Vec<&'a str>,
}

impl<'a> Instruction<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words =
            line.split("//").next()?.split([' ', '\t', ',']).filter(|it| !it.is_empty());
        Some(Instruction { mnemonic: words.next()?, operands: words.collect() })
    }

    fn has(&self, operand: &str) -> bool {
        self.operands.contains(&operand)
    }

    /// The counters that it steps, if it is an access.
    fn counters(&self) -> Vec<Counter> {
        let (space, verb) = self.mnemonic.split_once('_').unwrap_or_default();
        let returns =
            verb.starts_with("load") || self.has("glc") || self.has("th:TH_ATOMIC_RETURN");
        let vector =
            if returns && !verb.starts_with("store") { Counter::Loads } else { Counter::Stores };
        match space {
            _ if CACHE_OPERATIONS.contains(&self.mnemonic) => vec![],
            "ds" => vec![Counter::Lds],
            "global" => vec![vector],
            "flat" => vec![vector, Counter::Lds],
            _ => vec![],
        }
    }

    fn role(&self) -> Option<Role> {
        if matches!(self.mnemonic, "s_barrier" | "s_barrier_signal") {
            return Some(Role::Barrier);
        }
        let offset = self.operands.iter().find_map(|it| it.strip_prefix("offset:")?.parse().ok());
        Some(match (offset.unwrap_or(0) / 256, *self.counters().first()?) {
            (1, Counter::Loads) => Role::EarlierLoad,
            (2, Counter::Stores) => Role::EarlierStore,
            (2, Counter::Lds) => Role::EarlierSharedStore,
            (3, Counter::Loads) => Role::LaterLoad,
            (3, Counter::Lds) => Role::LaterSharedLoad,
            (0, _) => Role::Operation,
            _ => Role::Other,
        })
    }

    /// How many accesses it leaves outstanding on a counter, if it waits for that one.
    fn leaves(&self, counter: Counter) -> Option<u32> {
        let (old, new, shift) = match counter {
            Counter::Loads => ("vmcnt", "loadcnt", 8),
            Counter::Stores => ("vscnt", "storecnt", 8),
            Counter::Lds => ("lgkmcnt", "dscnt", 0),
        };
        if self.mnemonic == "s_waitcnt" {
            let count = self.operands.iter().find_map(|it| it.strip_prefix(old))?;
            return count.trim_matches(['(', ')']).parse().ok();
        }
        let names: Vec<_> = self.mnemonic.strip_prefix("s_wait")?.split('_').skip(1).collect();
        let count = u32::from_str_radix(self.operands.last()?.strip_prefix("0x")?, 16).ok()?;
        let count = if names.len() == 2 { count >> shift & 63 } else { count };
        (names.contains(&old) || names.contains(&new)).then_some(count)
    }

    /// Its cache bits, with every scope that its own includes. An atomic's GLC is none of them.
    fn reach(&self) -> Vec<&'static str> {
        let scopes = SCOPES.iter().rposition(|it| self.has(it)).map_or(0, |widest| widest + 1);
        let bits = ["glc", "dlc"].into_iter().filter(|it| self.has(it));
        let bits = bits.filter(|_| !self.mnemonic.contains("atomic"));
        bits.chain(SCOPES[..scopes].iter().copied()).collect()
    }
}

/// The code is read from top to bottom. Of several accesses for one operation, as in a loop of
/// compare-and-swap, the last is the one that counts.
fn guarantees(code: &[Instruction]) -> BTreeSet<String> {
    let mut roles: Vec<_> = code.iter().map(Instruction::role).collect();
    let has_barrier = roles.contains(&Some(Role::Barrier));
    let operations = roles.iter_mut().rev().filter(|role| **role == Some(Role::Operation));
    operations.skip(usize::from(!has_barrier)).for_each(|role| *role = Some(Role::Other));
    let first = |role| roles.iter().position(|it| *it == Some(role));
    let last = |role| roles.iter().rposition(|it| *it == Some(role));

    // The place of the wait that proves an access done.
    let done = |access: usize| {
        let on = |counter| {
            let mut younger = 0;
            (access + 1..code.len()).find(|&at| {
                younger += u32::from(code[at].counters().contains(&counter));
                code[at].leaves(counter).is_some_and(|count| count <= younger)
            })
        };
        code[access].counters().into_iter().try_fold(access, |at, it| Some(on(it)?.max(at)))
    };

    use Role::*;
    let mut found = BTreeSet::new();
    for role in [EarlierLoad, EarlierStore, EarlierSharedStore, LaterLoad, LaterSharedLoad] {
        assert!(first(role).is_some(), "no access is the {role:?}");
    }
    for earlier in [EarlierLoad, EarlierStore, EarlierSharedStore, Operation, Barrier] {
        let Some(done) = last(earlier).and_then(done) else { continue };
        for later in [Operation, Barrier, LaterLoad, LaterSharedLoad] {
            let Some(start) = first(later).filter(|&start| done < start) else { continue };
            found.insert(format!("{earlier:?} is done before {later:?}"));
            for between in &code[done..start] {
                // A load leaves nothing to write back.
                let is_idle = between.mnemonic == "global_wb" && earlier == EarlierLoad;
                if CACHE_OPERATIONS.contains(&between.mnemonic) && !is_idle {
                    let name = between.mnemonic;
                    let forms = [""].into_iter().chain(between.reach());
                    found.extend(
                        forms.map(|it| format!("{name} {it} is between {earlier:?} and {later:?}")),
                    );
                }
            }
        }
    }
    if let Some(operation) = first(Operation) {
        found.extend(code[operation].reach().iter().map(|bit| format!("Operation has {bit}")));
    }
    found
}

/// The guarantees of each kernel in a code object.
fn kernels(object: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let listing = Command::new(llvm_tool("llvm-objdump")).arg("-d").arg(object).run().clean();
    let functions = listing.split("\n\n").filter_map(|text| text.split_once(">:\n"));
    let kernels = functions.filter(|(_, code)| code.contains("s_endpgm")).map(|(head, code)| {
        let code: Vec<_> = code.lines().filter_map(Instruction::parse).collect();
        (head.rsplit('<').next().unwrap().to_owned(), guarantees(&code))
    });
    kernels.collect()
}

fn compare(gpu: &str) {
    let native =
        Build::hip(SOURCE).args(["--no-offload-arch=all", &format!("--offload-arch={gpu}")]).args(
            ["--cuda-device-only", "--no-gpu-bundle-output", "-Wno-unused-command-line-argument"],
        );
    let ptx = Build::nvcc(Cuda::V13, SOURCE).args(["-ptx", "-arch=sm_86"]).build();
    let object = tempfile::NamedTempFile::new().unwrap();
    zluda().arg("compile").arg(ptx).args(["--arch", gpu, "-o"]).arg(object.path()).run().clean();

    let (theirs, ours) = (kernels(&native.build()), kernels(object.path()));
    assert_eq!(theirs.len(), KERNELS);
    // The reading of clang's code is right, as far as LLVM's documentation can say.
    let (release, acquire) =
        ("EarlierStore is done before Operation", "Operation is done before LaterLoad");
    assert!(theirs["store_unsigned_RELEASE_device_global"].contains(release));
    assert!(!theirs["store_unsigned_RELAXED_device_global"].contains(release));
    assert!(theirs["load_unsigned_ACQUIRE_device_global"].contains(acquire));
    assert!(
        theirs["syncthreads"]
            .iter()
            .any(|it| it.contains("_inv") && it.contains("Barrier and LaterLoad"))
    );

    let mut lacking = String::new();
    for (kernel, wanted) in &theirs {
        lacking.extend(wanted.difference(&ours[kernel]).map(|it| format!("{kernel}: {it}\n")));
    }
    assert!(lacking.is_empty(), "our code for {gpu} lacks these guarantees:\n{lacking}");
}

/// Here clang's code is too weak to compare with.
#[test]
fn a_load_after_an_acquire_avoids_the_scalar_cache() {
    let program = Build::cuda(Cuda::V13, "sim/messages.cu").build();
    assert_eq!(strictly_simulated(program).run().clean(), "cudaSuccess 7\n".repeat(3));
}

#[test]
fn gfx1030() {
    compare("gfx1030");
}

#[test]
fn gfx1101() {
    compare("gfx1101");
}

#[test]
fn gfx1201() {
    compare("gfx1201");
}
