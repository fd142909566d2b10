//! Pairs each symbol of the driver with the CUDA version that introduced it.
//!
//! `cuda.h` numbers the ABIs of a function (`cuCtxCreate`, `_v2`, `_v3`), and `cudaTypedefs.h` dates
//! them (`PFN_cuCtxCreate_v2000`, `_v3020`, `_v11040`). Nothing links the two but their order.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::declarations::{Declarations, item_name};
use crate::render;

/// `cuMemcpyHtoD_v2_ptds`, taken apart.
#[derive(Debug, PartialEq)]
struct Name<'a> {
    /// `cuMemcpyHtoD`
    base: &'a str,
    /// `cuMemcpyHtoD_v2`
    legacy_symbol: &'a str,
    number: u32,
    per_thread: bool,
}

impl<'a> Name<'a> {
    fn parse(symbol: &'a str) -> Self {
        let stripped = symbol.strip_suffix("_ptds").or(symbol.strip_suffix("_ptsz"));
        let legacy_symbol = stripped.unwrap_or(symbol);
        let numbered =
            legacy_symbol.rsplit_once("_v").and_then(|(b, n)| Some((b, n.parse().ok()?)));
        let (base, number) = numbered.unwrap_or((legacy_symbol, 1));
        Self { base, legacy_symbol, number, per_thread: stripped.is_some() }
    }
}

/// The rows of `driver_functions!`, sorted by name. Takes the `PFN_` aliases out of `driver`.
pub fn rows(driver: &mut Declarations) -> Result<Vec<String>> {
    let aliases: Vec<_> = (driver.items.iter().map(item_name))
        .filter_map(|name| Some(name.strip_prefix("PFN_")?.to_owned()))
        .collect();
    driver.items.retain(|item| !item_name(item).starts_with("PFN_"));
    let mut versions = BTreeMap::<_, Vec<u32>>::new();
    for name in aliases.iter().map(|alias| Name::parse(alias)) {
        versions.entry((name.base, name.per_thread)).or_default().push(name.number);
    }

    let symbols: Vec<_> = driver.functions.iter().map(|f| f.ident.to_string()).collect();
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (symbol, function) in symbols.iter().zip(&driver.functions) {
        let name = Name::parse(symbol);
        families.entry((name.base, name.per_thread)).or_default().push((name, function));
    }

    let (mut rows, mut unpaired) = (Vec::new(), Vec::new());
    for (key, mut family) in families {
        let mut dates = versions.remove(&key).unwrap_or_default();
        dates.sort_unstable();
        family.sort_by_key(|(name, _)| name.number);
        if dates.len() != family.len() {
            unpaired.push(format!("{key:?}: {} symbols, versions {dates:?}", family.len()));
        }
        for ((name, function), version) in family.iter().zip(dates) {
            let Name { base, legacy_symbol, per_thread, .. } = name;
            let row = render::row(function);
            rows.push(format!("{row} = ({legacy_symbol}, {base:?}, {version}, {per_thread})"));
        }
    }
    unpaired
        .extend(versions.iter().map(|(key, dates)| format!("{key:?}: only versions {dates:?}")));
    ensure!(unpaired.is_empty(), "symbols and versions do not pair:\n{}", unpaired.join("\n"));
    Ok(rows)
}
