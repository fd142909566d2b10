use super::*;
use crate::Module;

fn unit(name: &str, target: &str, text: &str) -> Unit {
    Unit::parse(name.into(), format!(".version 7.0\n.target {target}\n.address_size 64\n{text}"))
        .unwrap()
}

fn linker(texts: &[&str]) -> Linker {
    let mut linker = Linker::default();
    texts.iter().for_each(|text| linker.add(unit("unit", "sm_70", text)).unwrap());
    linker
}

/// The text of the last unit, once it is linked.
fn last(texts: &[&str]) -> String {
    let text = linker(texts).text();
    Module::parse(text.clone()).unwrap();
    text.rsplit_once(": unit\n").unwrap().1.trim().to_owned()
}

#[test]
fn a_private_name_changes_only_where_it_is_a_name() {
    let text = |name: &str| {
        format!(
            ".func {name}() {{}} // abs\n.file 1 \"abs\" /* é abs */ .global .u64 abs$unit2 = {name};\n\
             .entry k() {{ abs.f32 %abs, abs1; call {name}; }}"
        )
    };
    assert_eq!(last(&[".visible .func abs() {}", &text("abs")]), text("abs$unit2_"));
}

#[test]
fn a_weak_definition_that_loses_leaves_its_lines_and_its_neighbours() {
    let first = ".weak .func f() {} .weak .global .u32 a, c; .file 2 \"first.cu\"";
    let second = ".weak .func f() .pragma \"x\"; {\n{ ret; } // }\n}.file 1 \"second.cu\"\n\
                  .weak .global .u32 a, b;.weak .global .u32 c = 1;.entry k() { .loc 1 7 1 }";
    assert_eq!(
        last(&[first, second]),
        ".file 3 \"second.cu\"\n.weak .global .u32 a$unit2, b;.entry k() { .loc 3 7 1 }"
    );
}

#[test]
fn an_alias_is_as_visible_as_its_declaration() {
    let aliased = |linkage| format!(".func g() {{}} {linkage} .func f(); .alias f, g;");
    let user = ".extern .func f(); .entry k() { call f; }";
    assert!(linker(&[&aliased(""), user]).require_definitions().is_err());
    let linker = linker(&[&aliased(".weak"), &aliased(".visible"), user]);
    linker.require_definitions().unwrap();
    assert_eq!(
        Module::parse(linker.text()).unwrap().lower("k").unwrap().functions[1].name,
        "g$unit2"
    );
}

#[test]
fn what_a_kernel_reaches_through_a_table_must_be_defined() {
    let table = ".extern .func gone(); .visible .global .u64 table = gone;";
    linker(&[table, ".entry k() {}"]).require_definitions().unwrap();
    let user = ".extern .global .u64 table; .entry k() { .reg .b64 a; ld.u64 a, [table]; }";
    let message = linker(&[table, user]).require_definitions().unwrap_err().message;
    assert_eq!(message, "no unit defines what is used as `gone` in unit");
}

#[test]
fn the_device_runtime_joins_only_if_needed_and_leaves_the_target_alone() {
    let runtime = ".extern .func cnpGetDevice(); .visible .func device() { call cnpGetDevice; } .entry own() {}";
    let linked = |user: &str| {
        let mut linker = linker(&[user]);
        linker.add_member(unit("runtime", "sm_90", runtime)).unwrap();
        linker.take_needed().and_then(|()| linker.require_definitions()).unwrap();
        Module::parse(linker.text()).unwrap()
    };
    assert_eq!(linked(".entry k() {}").interface().kernels.len(), 1);
    let module = linked(".extern .func device(); .entry k() { call device; }");
    assert_eq!(module.interface().target, 70);
    let message = module.lower("k").unwrap_err().message;
    assert!(message.starts_with("`cnpGetDevice` is part of the device runtime"), "{message}");
}
