//! The bindings come from ROCm 7's headers, and serve ROCm 6 too. This finds where that is wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use quote::ToTokens;
use syn::FnArg;
use walkdir::WalkDir;

use crate::apis::{HIP, MIOPEN, ROCBLAS};
use crate::declarations::{Declarations, item_name};
use crate::headers::{Headers, Unit};

/// The folders whose code calls ROCm.
const USERS: [&str; 6] =
    ["zluda", "zluda_blas", "zluda_common", "zluda_cuda", "zluda_dnn", "zluda_kernels"];

/// What is declared otherwise, with the same layout: ROCm 7 made one field a union of two names for it.
const KNOWN: [&str; 3] = [
    "hipMemAllocationProp",
    "hipMemAllocationProp__bindgen_ty_1",
    "hipMemAllocationProp__bindgen_ty_2",
];

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from)
}

/// All that matters to the ABI about each name. A function's parameters lose their names and their `const`.
fn shapes(declared: &Declarations) -> BTreeMap<String, String> {
    let text = |it: &dyn ToTokens| it.to_token_stream().to_string().replace("* const", "* mut");
    let constants = declared.enums.iter().flat_map(|it| &it.constants);
    let functions = declared.functions.iter().map(|function| {
        let types = function.inputs.iter().map(|input| match input {
            FnArg::Typed(typed) => text(&typed.ty),
            FnArg::Receiver(receiver) => text(receiver),
        });
        (
            function.ident.to_string(),
            format!("({}) {}", Vec::from_iter(types).join(", "), text(&function.output)),
        )
    });
    let items = declared.items.iter().map(|item| (item_name(item), text(item)));
    constants
        .map(|(name, value)| (name.clone(), value.to_string()))
        .chain(functions)
        .chain(items)
        .collect()
}

pub fn check(headers: &Headers, workspace: &Path) -> Result<()> {
    let mut used = BTreeSet::new();
    for file in USERS.iter().flat_map(|it| WalkDir::new(workspace.join(it))).flatten() {
        if file.path().extension().is_some_and(|it| it == "rs") {
            used.extend(words(&fs::read_to_string(file.path())?));
        }
    }
    let (mut differing, mut compared) = (BTreeMap::new(), 0);
    for unit in [HIP, ROCBLAS, MIOPEN] {
        let [new, old] =
            [headers.read(&unit)?, headers.read(&Unit { packages: &["rocm-6.4"], ..unit })?]
                .map(|it| shapes(&it));
        // A macro pastes the names of rocBLAS's routines together, so all that both have count.
        let is_used = |name: &&String| {
            used.contains(*name) || name.starts_with("rocblas_") && old.contains_key(*name)
        };
        let (mut pending, mut seen) =
            (Vec::from_iter(new.keys().filter(is_used).cloned()), BTreeSet::new());
        while let Some(name) = pending.pop() {
            let Some(shape) = new.get(&name).filter(|_| seen.insert(name.clone())) else {
                continue;
            };
            pending.extend(words(shape));
            if old.get(&name) != Some(shape) {
                differing.insert(
                    name.clone(),
                    format!("{name}\n  7: {shape}\n  6: {:?}", old.get(&name)),
                );
            }
        }
        compared += seen.len();
    }
    for name in KNOWN {
        ensure!(differing.remove(name).is_some(), "{name} is listed as differing, and does not");
    }
    ensure!(
        differing.is_empty(),
        "ROCm 6 differs:\n{}",
        Vec::from_iter(differing.into_values()).join("\n")
    );
    println!(
        "Of {compared} declarations of ROCm's, {} differ in ROCm 6, all harmlessly.",
        KNOWN.len()
    );
    Ok(())
}
