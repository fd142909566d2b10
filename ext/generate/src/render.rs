//! Turns declarations into Rust text, with one function to a line.

use anyhow::{Result, bail};
use syn::{FnArg, Item, ReturnType, Signature, Type, parse_quote};

use crate::declarations::{Declarations, item_name, text};

fn pretty(item: Item) -> String {
    prettyplease::unparse(&syn::File { shebang: None, attrs: vec![], items: vec![item] })
}

fn one_line(text: &str) -> String {
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    joined.replace("( ", "(").replace(", )", ")").replace("< ", "<").replace(", >", ">")
}

fn type_text(ty: &Type) -> String {
    let alias = one_line(&pretty(parse_quote!(type T = #ty;)));
    alias["type T = ".len()..alias.len() - 1].to_owned()
}

fn result_text(function: &Signature) -> String {
    match &function.output {
        ReturnType::Default => "()".to_owned(),
        ReturnType::Type(_, ty) => type_text(ty),
    }
}

/// The types and constants, after `imports` (paths of the types that another module declares).
pub fn types(declarations: &Declarations, imports: &[&str]) -> String {
    let mut out = "pub use abi_support::c_types::*;\n".to_owned();
    out.extend(imports.iter().map(|path| format!("pub use {path};\n")));
    out += "use abi_support::{c_enum, zeroed_default};\n\n";
    for item in &declarations.items {
        out += &match item {
            Item::Const(_) | Item::Type(_) | Item::Use(_) => one_line(&pretty(item.clone())) + "\n",
            _ => pretty(item.clone()),
        };
        match item {
            Item::Struct(c) if c.generics.params.is_empty() => out += &default_for(&c.ident),
            Item::Union(c) => out += &default_for(&c.ident),
            _ => {}
        }
    }
    for c_enum in &declarations.enums {
        let (name, repr, constants) = (&c_enum.name, c_enum.repr, c_enum.constants.iter());
        out += &format!("c_enum! {{ {name}({repr}) {{\n");
        out.extend(constants.map(|(name, value)| format!("    {name} = {value},\n")));
        out += "} }\n";
    }
    out
}

/// The types as data. Opaque structs, bit fields and reserved fields are left out.
/// A struct with nothing else in it is mere bytes, as a union is.
pub fn shapes(declarations: &Declarations) -> String {
    let [mut aliases, mut structs, mut unions] = [const { String::new() }; 3];
    for item in &declarations.items {
        let name = item_name(item);
        match item {
            Item::Type(alias) => {
                let target = type_text(&alias.ty);
                let target = if target.starts_with("Option") { "*const c_void" } else { &target };
                aliases += &format!("    {name} = {target:?},\n");
            }
            Item::Use(alias) => {
                let path = text(&alias.tree);
                let target = path.split_whitespace().rev().nth(2).unwrap_or_default();
                aliases += &format!("    {name} = {target:?},\n");
            }
            Item::Struct(c) if c.generics.params.is_empty() => {
                let fields: Vec<_> = (c.fields.iter())
                    .map(|field| (text(&field.ident), type_text(&field.ty)))
                    .filter(|(name, _)| !name.starts_with("_unused") && !name.contains("bitfield"))
                    .filter(|(name, _)| !name.starts_with("reserved") && !name.contains("padding_"))
                    .map(|(name, ty)| format!("{name}: {ty:?}"))
                    .collect();
                if !fields.is_empty() {
                    structs += &format!("    {name} {{ {} }},\n", fields.join(", "));
                } else if c.fields.iter().any(|field| text(&field.ident) != "_unused") {
                    unions += &format!("    {name},\n");
                }
            }
            Item::Union(_) => unions += &format!("    {name},\n"),
            _ => {}
        }
    }
    let enums: String = declarations.enums.iter().map(|it| format!("    {},\n", it.name)).collect();
    format!(
        "\nabi_support::shapes! {{ aliases {{\n{aliases}}} enums {{\n{enums}}} \
         structs {{\n{structs}}} unions {{\n{unions}}} }}\n"
    )
}

fn default_for(name: &syn::Ident) -> String {
    format!("zeroed_default!({name});\n")
}

/// `fn name(arg: Type, ...) -> Result`.
pub fn row(function: &Signature) -> String {
    let arguments: Vec<_> = (function.inputs.iter())
        .filter_map(|argument| match argument {
            FnArg::Typed(typed) => Some(format!("{}: {}", text(&typed.pat), type_text(&typed.ty))),
            FnArg::Receiver(_) => None,
        })
        .collect();
    format!("fn {}({}) -> {}", function.ident, arguments.join(", "), result_text(function))
}

/// A macro that hands `rows` to the macro named in its argument.
pub fn table(name: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rows: String = rows.into_iter().map(|row| format!("    {row};\n")).collect();
    format!(
        "\n#[macro_export]\nmacro_rules! {name} {{ ($($callback:ident)::+) => {{ \
         $($callback)::+! {{\n{rows}}} }} }}\n"
    )
}

/// A struct that calls `functions` in a library. An absent one gives `status::not_supported`.
pub fn loader(
    name: &str,
    functions: &[Signature],
    status: &str,
    not_supported: &str,
) -> Result<String> {
    let mut out = format!("\nconst ABSENT: {status} = {status}::{not_supported};\n");
    out += &format!("abi_support::loader! {{\n    struct {name}[{}];\n", functions.len());
    for (slot, function) in functions.iter().enumerate() {
        let absent = match result_text(function).as_str() {
            result if result == status => "ABSENT",
            "()" => "()",
            "bool" => "false",
            "c_int" => "-1",
            "*const c_char" => "c\"unknown\".as_ptr()",
            result if result.starts_with('*') => "::core::ptr::null_mut()",
            "usize" | "rocblas_pointer_mode" | "hipChannelFormatDesc" => "Default::default()",
            result => bail!("no value of {result} says that {} is absent", function.ident),
        };
        out += &format!("    {slot} {} = {absent};\n", row(function));
    }
    Ok(out + "}\n")
}
