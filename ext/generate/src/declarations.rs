//! Bindgen's output, sorted into enums, functions and the rest, in the headers' order.

use anyhow::{Result, bail, ensure};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Fields, ForeignItem, ImplItem, Item, Signature, Type, UseTree, parse_quote};

/// A C enum.
pub struct Enum {
    pub name: String,
    pub repr: &'static str,
    pub constants: Vec<(String, i64)>,
}

/// What some headers declare.
#[derive(Default)]
pub struct Declarations {
    pub enums: Vec<Enum>,
    /// Structs, unions, aliases, constants and bit-field accessors.
    pub items: Vec<Item>,
    pub functions: Vec<Signature>,
}

impl Declarations {
    /// Sorts the items of `file`.
    pub fn from_bindgen(mut file: syn::File) -> Result<Self> {
        BareNames.visit_file_mut(&mut file);
        let mut all = Self::default();
        let (impls, others): (Vec<_>, Vec<_>) =
            file.items.into_iter().partition(|item| enum_constants(item).is_some());
        for item in others {
            match item {
                Item::ForeignMod(block) => all.add_functions(block.items),
                Item::Struct(newtype) if is_anonymous(&newtype.ident.to_string()) => {}
                Item::Struct(newtype) if matches!(newtype.fields, Fields::Unnamed(_)) => {
                    let constants: Vec<_> = (impls.iter().filter_map(enum_constants))
                        .filter(|(owner, _)| newtype.ident == owner)
                        .flat_map(|(_, constants)| constants)
                        .collect();
                    match enum_repr(&newtype.fields) {
                        Some(repr) => all.enums.push(Enum {
                            name: newtype.ident.to_string(),
                            repr,
                            constants,
                        }),
                        None => all.items.push(Item::Struct(newtype)),
                    }
                }
                // An anonymous enum extends other enums, so its constants become plain integers.
                Item::Const(mut constant) if is_anonymous(&text(&constant.ty)) => {
                    let Expr::Call(call) = *constant.expr else {
                        bail!("{} has no value", constant.ident)
                    };
                    let value = call.args;
                    (*constant.ty, constant.expr) = (parse_quote!(u32), parse_quote!(#value));
                    all.items.push(Item::Const(constant));
                }
                item => all.items.push(item),
            }
        }
        Ok(all)
    }

    /// Keeps the functions that a table can describe: C linkage, and a fixed argument list.
    fn add_functions(&mut self, items: Vec<ForeignItem>) {
        for item in items {
            if let ForeignItem::Fn(function) = item
                && function.sig.variadic.is_none()
                && !function.attrs.iter().any(|attr| attr.path().is_ident("link_name"))
            {
                self.functions.push(function.sig);
            }
        }
    }

    /// Adds the types and constants that only `other` has. Fails if the two disagree on one.
    pub fn merge_types(&mut self, other: &Self) -> Result<()> {
        for theirs in &other.enums {
            let known = self.enums.iter().position(|ours| ours.name == theirs.name);
            let index = known.unwrap_or_else(|| {
                self.enums.push(Enum { name: theirs.name.clone(), constants: vec![], ..*theirs });
                self.enums.len() - 1
            });
            let ours = &mut self.enums[index].constants;
            for (name, value) in &theirs.constants {
                match ours.iter().find(|(known, _)| known == name) {
                    None => ours.push((name.clone(), *value)),
                    // A count of the other constants grows from release to release.
                    Some(_) if name.ends_with("_END") => {}
                    Some((_, known)) => ensure!(known == value, "{name} has two values"),
                }
            }
        }
        for theirs in &other.items {
            let name = item_name(theirs);
            match self.items.iter_mut().find(|ours| item_name(ours) == name) {
                None => self.items.push(theirs.clone()),
                Some(ours) if text(ours) == text(theirs) => {}
                // Storage that the caller provides varies in size; we may count on the smallest only.
                Some(ours) if name.ends_with("Opaque_t") => {
                    if array_length(theirs) < array_length(ours) {
                        *ours = theirs.clone();
                    }
                }
                Some(ours) => bail!("two declarations differ:\n{}\n{}", text(ours), text(theirs)),
            }
        }
        Ok(())
    }
}

/// Whether bindgen invented `name` for an enum that has none.
fn is_anonymous(name: &str) -> bool {
    name.starts_with("_bindgen_ty_")
}

/// The tokens of `syntax`, spaced in no particular way.
pub fn text(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string()
}

/// The name that `item` declares; for one that declares none, its whole text.
pub fn item_name(item: &Item) -> String {
    match item {
        Item::Const(item) => item.ident.to_string(),
        Item::Struct(item) => item.ident.to_string(),
        Item::Type(item) => item.ident.to_string(),
        Item::Union(item) => item.ident.to_string(),
        Item::Use(item) => {
            let mut tree = &item.tree;
            while let UseTree::Path(path) = tree {
                tree = &path.tree;
            }
            if let UseTree::Rename(alias) = tree { alias.rename.to_string() } else { text(tree) }
        }
        item => text(item),
    }
}

/// The length of the array that the struct `item` begins with.
fn array_length(item: &Item) -> Option<usize> {
    let Item::Struct(item) = item else { return None };
    let Type::Array(array) = &item.fields.iter().next()?.ty else { return None };
    text(&array.len).strip_suffix("usize")?.parse().ok()
}

fn enum_repr(fields: &Fields) -> Option<&'static str> {
    match text(&fields.iter().next()?.ty).as_str() {
        "c_uint" | "u32" => Some("u32"),
        "c_int" | "i32" => Some("i32"),
        "c_ulong" | "u64" => Some("u64"),
        "c_ushort" | "u16" => Some("u16"),
        "c_uchar" | "u8" => Some("u8"),
        _ => None,
    }
}

/// Reads `impl Enum { pub const NAME: Enum = Enum(VALUE); }`.
fn enum_constants(item: &Item) -> Option<(String, Vec<(String, i64)>)> {
    let Item::Impl(block) = item else { return None };
    let constants = block.items.iter().map(|item| {
        let ImplItem::Const(constant) = item else { return None };
        let Expr::Call(call) = &constant.expr else { return None };
        Some((constant.ident.to_string(), text(&call.args).replace(' ', "").parse().ok()?))
    });
    Some((text(&block.self_ty), constants.collect::<Option<_>>()?))
}

/// Shortens `::core::ffi::c_int` to `c_int`, and `::core::option::Option` to `Option`.
struct BareNames;

impl VisitMut for BareNames {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Path(syn::TypePath { path, .. }) = ty
            && let Some(last) = path.segments.last().cloned()
            && (last.ident == "Option" || last.ident.to_string().starts_with("c_"))
        {
            *path = last.into();
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
