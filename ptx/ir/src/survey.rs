//! Finds every kernel of a module that cannot be translated, in one pass over its text.
//!
//! Lowering each kernel would decode a function again for each of its callers. Here each is decoded
//! once, and its fault is handed up the call graph. A kernel gets the fault that is fewest calls away.

use std::collections::{BTreeMap, HashSet, VecDeque};

use crate::decode::{self, Alone};
use crate::diagnostic::{Diagnostic, Fault, Lines, Result};
use crate::index::{Index, Symbol};
use crate::limits;

/// Functions and kernels, by the offset of their text.
type Functions = BTreeMap<u32, Result<Alone>>;

pub(crate) fn untranslatable(source: &str, index: &Index) -> Vec<Diagnostic> {
    let kernels = index.interface.kernels.iter();
    let kernels: Vec<_> = (kernels.map(|kernel| &kernel.name))
        .filter_map(|name| match index.symbols.get(name) {
            Some(&Symbol::Kernel(_, number)) => Some((name, index.callables[number].offset)),
            _ => None,
        })
        .collect();
    let functions = decode_from(source, index, kernels.iter().map(|&(_, offset)| offset));

    let mut lines = Lines::new(source);
    let faults: BTreeMap<_, _> = (functions.iter())
        .filter_map(|(&offset, it)| Some((offset, own_fault(it)?.among(&mut lines))))
        .collect();
    let culprits = culprits(&functions, faults.keys().copied());

    let called: HashSet<_> = functions.values().flat_map(callees).collect();
    let shared_of_callees = limits::shared_bytes(
        called.into_iter().flat_map(|offset| &functions[offset]).flat_map(|it| &it.statics),
    );
    let diagnostic = |offset| match culprits.get(&offset) {
        Some(culprit) => Some(faults[culprit].clone()),
        None => {
            let own = limits::shared_bytes(&functions[&offset].as_ref().ok()?.statics);
            // The exact sum takes a walk for each kernel, which nearly always this bound spares.
            limits::check_shared(own.saturating_add(shared_of_callees)).err()?;
            let fault = limits::check_shared(shared_bytes(&functions, index, offset)).err()?;
            Some(fault.quoting(source))
        }
    };
    let failure = |(name, offset): (&String, u32)| Some(diagnostic(offset)?.in_kernel(name));
    kernels.into_iter().filter_map(failure).collect()
}

/// Decodes `kernels` and all that they call. No instruction is kept.
fn decode_from(source: &str, index: &Index, kernels: impl Iterator<Item = u32>) -> Functions {
    let (mut functions, mut waiting) = (Functions::new(), Vec::from_iter(kernels));
    while let Some(offset) = waiting.pop() {
        functions.entry(offset).or_insert_with(|| {
            let mut alone = decode::alone(source, index, offset)?;
            alone.function.body = Vec::new();
            waiting.extend(&alone.offsets[1..]);
            Ok(alone)
        });
    }
    functions
}

fn callees(function: &Result<Alone>) -> &[u32] {
    function.as_ref().map_or(&[], |alone| &alone.offsets[1..])
}

fn own_fault(function: &Result<Alone>) -> Option<Fault> {
    match function {
        Ok(alone) => limits::check_local(&alone.function).err(),
        Err(fault) => Some(fault.clone()),
    }
}

/// For each function that can reach a `faulty` one, the nearest of those.
fn culprits(functions: &Functions, faulty: impl Iterator<Item = u32>) -> BTreeMap<u32, u32> {
    let mut callers = BTreeMap::<u32, Vec<u32>>::new();
    for (&caller, function) in functions {
        callees(function).iter().for_each(|&it| callers.entry(it).or_default().push(caller));
    }
    let mut waiting: VecDeque<_> = faulty.map(|offset| (offset, offset)).collect();
    let mut culprits = BTreeMap::new();
    while let Some((offset, culprit)) = waiting.pop_front() {
        culprits.entry(offset).or_insert_with(|| {
            let callers = callers.remove(&offset).unwrap_or_default();
            waiting.extend(callers.into_iter().map(|caller| (caller, culprit)));
            culprit
        });
    }
    culprits
}

/// The shared memory of a kernel and its callees. A module's variable counts once.
fn shared_bytes(functions: &Functions, index: &Index, kernel: u32) -> u64 {
    let (mut seen, mut waiting) = (HashSet::from([kernel]), vec![kernel]);
    let mut statics = Vec::new();
    while let Some(offset) = waiting.pop() {
        waiting.extend(callees(&functions[&offset]).iter().filter(|&&callee| seen.insert(callee)));
        statics.extend(functions[&offset].iter().flat_map(|alone| &alone.statics));
    }
    let mut counted = HashSet::new();
    statics.retain(|it| !index.symbols.contains_key(&it.name) || counted.insert(it.name.clone()));
    limits::shared_bytes(statics)
}
