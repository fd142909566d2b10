//! Names for addresses in the traced program's code.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use object::{Object as _, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use super::values::unsigned;

/// Each function's addresses within its file, and its name, in the order of their starts.
type Symbols = Vec<(Range<u64>, String)>;

struct Object {
    base: u64,
    addresses: Range<u64>,
    path: PathBuf,
    symbols: OnceCell<Symbols>,
}

/// The program and its libraries. Where two have had the same addresses, the later counts.
#[derive(Default)]
pub struct Objects(Vec<Object>);

impl Objects {
    /// False if the object is known already.
    pub fn add(&mut self, base: u64, addresses: Range<u64>, path: PathBuf) -> bool {
        let is_new = !self
            .find(addresses.end.wrapping_sub(1))
            .is_some_and(|it| it.base == base && it.path == path);
        if is_new {
            self.0.push(Object { base, addresses, path, symbols: OnceCell::new() });
        }
        is_new
    }

    fn find(&self, address: u64) -> Option<&Object> {
        self.0.iter().rfind(|it| it.addresses.contains(&address))
    }

    /// `file+0xOFFSET`, in the form that `addr2line` takes.
    pub fn place(&self, address: u64) -> String {
        let Some(object) = self.find(address) else { return format!("{address:#x}") };
        let name = object.path.file_name().unwrap_or_default().display();
        format!("{name}+{:#x}", address.wrapping_sub(object.base))
    }

    /// The function that holds the call which returns to `address`.
    pub fn symbol(&self, address: u64) -> Option<&str> {
        let object = self.find(address)?;
        let call = address.checked_sub(object.base + 1)?;
        let symbols = object.symbols.get_or_init(|| read_symbols(object).unwrap_or_default());
        let (range, name) = symbols[..symbols.partition_point(|it| it.0.start <= call)].last()?;
        range.contains(&call).then_some(name)
    }
}

fn read_symbols(object: &Object) -> Option<Symbols> {
    let cache = ReadCache::new(File::open(&object.path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let mut symbols: Symbols = match file.section_by_name(".pdata") {
        Some(functions) => named_in_pe(&file, functions.data().ok()?),
        None => (file.symbols().chain(file.dynamic_symbols()))
            .filter(|it| it.kind() == SymbolKind::Text && it.size() > 0)
            .filter_map(|it| {
                Some((it.address()..it.address().checked_add(it.size())?, it.name().ok()?.into()))
            })
            .collect(),
    };
    symbols.sort_by_key(|it| it.0.start);
    Some(symbols)
}

/// A PE file's symbols have no size, but its unwinding table has each function's start and end.
fn named_in_pe<'a>(file: &impl object::Object<'a>, functions: &[u8]) -> Symbols {
    let symbols = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
    let mut names: HashMap<_, _> =
        symbols.filter_map(|it| Some((it.address(), it.name_bytes().ok()?))).collect();
    names.extend(file.exports().unwrap_or_default().iter().map(|it| (it.address(), it.name())));
    let named = |entry: &[u8]| {
        let addresses = unsigned(&entry[..4])..unsigned(&entry[4..8]);
        let name = names.get(&file.relative_address_base().checked_add(addresses.start)?)?;
        Some((addresses, String::from_utf8_lossy(name).into()))
    };
    functions.chunks_exact(12).filter_map(named).collect()
}
