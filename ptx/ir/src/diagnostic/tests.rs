//! What follows a diagnostic's first line.

use crate::{Diagnostic, DiagnosticKind, Module};

/// Of a module whose `text` begins on line 2.
fn diagnostics(text: &str) -> Vec<Diagnostic> {
    let module = Module::parse(format!(".version 8.1 .target sm_86 .address_size 64\n{text}"));
    module.map_or_else(|error| vec![error], |module| module.untranslatable())
}

fn excerpts(text: &str) -> Vec<String> {
    let excerpt = |it: Diagnostic| {
        format!("{:#}", it.in_file("a.ptx")).split_once('\n').unwrap().1.to_owned()
    };
    diagnostics(text).into_iter().map(excerpt).collect()
}

#[test]
fn the_marker_is_under_the_word_at_fault() {
    for (body, column, lines) in [
        ("\tmov.b32 r r;", 12, ["    mov.b32 r r;", "              ^"]),
        (
            "/* größe */ mov.b32 r, b3;\r",
            24,
            ["/* größe */ mov.b32 r, b3;", "                       ^^"],
        ),
        ("add.odd.s32 r, r, r;", 4, ["add.odd.s32 r, r, r;", "   ^^^^"]),
        ("add.s32 r, r; // \x1b[2J", 1, ["add.s32 r, r; // \u{fffd}[2J", "^^^^^^^^^^^^^"]),
        ("add.s32 r,\nr;", 1, ["add.s32 r,", "^^^^^^^^^^"]),
    ] {
        let [source, marker] = lines;
        let expected = format!(" --> a.ptx:3:{column}\n3 | {source}\n  | {marker}");
        assert_eq!(excerpts(&format!(".entry k() {{ .reg .b32 r;\n{body}\n}}")), [expected]);
    }
    assert_eq!(
        excerpts(".entry k() {\n\n"),
        [" --> a.ptx:2:13\n2 | .entry k() {\n  |             ^"]
    );
}

#[test]
fn a_long_line_is_shown_around_each_fault() {
    let gap = " ".repeat(10_000);
    let found = diagnostics(&format!(
        "{gap}.entry a() {{ f; }}{gap}.entry b() {{ g; }}{gap}\n.entry c() {{ h; }}"
    ));
    let places: Vec<_> =
        found.iter().map(|it| (it.line.unwrap(), it.excerpt.as_ref().unwrap().column)).collect();
    assert_eq!(places, [(2, 10_014), (2, 20_031), (3, 14)]);
    let excerpt = found[1].excerpt.as_ref().unwrap();
    assert_eq!(&excerpt.source_line[excerpt.marked.clone()], "g");
    assert!(
        excerpt.source_line.len() < 210
            && excerpt.source_line.starts_with("... ")
            && excerpt.source_line.ends_with(" ...")
    );
}

#[test]
fn the_place_in_the_original_source_is_named() {
    let text = r#".entry a() { .loc 1 5 1 ret; .loc 2 30 4, function_name s, inlined_at 1 7 9
                      // .loc 1 99 0
                      frob; .loc 1 8 0 }
                  .entry b() { frob; }
                  .entry c() { { .loc 1 20 0 } frob; }
                  .entry d() { .loc 3 1 1 frob; }
                  .file 1 "main.cu", 0, 0 .file 2 "include" "tools.h""#;
    let origins: Vec<_> =
        diagnostics(text).into_iter().map(|it| it.excerpt.unwrap().origins).collect();
    assert_eq!(
        origins,
        [
            &["compiled from include/tools.h:30:4", "inlined at main.cu:7:9"][..],
            &[],
            &["compiled from main.cu:20"],
            &[]
        ]
    );
    assert!(
        excerpts(text)[0]
            .ends_with("^\n  = compiled from include/tools.h:30:4\n  = inlined at main.cu:7:9")
    );

    let syntax = excerpts(".file 1 \"m.cu\" .entry a() { .loc 1 5 1 mov a b; }");
    assert!(syntax[0].ends_with("= compiled from m.cu:5:1"), "{syntax:?}");
    let outside = excerpts(".file 1 \"m.cu\" .entry a() { .loc 1 5 1 } .global .u8 x = 1.5;");
    assert!(outside[0].ends_with('^'), "{outside:?}");
}

#[test]
fn a_limit_is_not_blamed_on_the_text() {
    let deep = |n| format!(".entry k() {{ {}{} }}", "{".repeat(n), "}".repeat(n));
    let sparse = |n: u32| format!(".global .u8 a[2][{n}] = {{{{1}}, {{1}}}};");
    assert!(diagnostics(&deep(256)).is_empty() && diagnostics(&sparse(1 << 24)).is_empty());
    for text in [
        ".entry k() { .reg .b32 r<4000000000>; }",
        ".global .b8 a[1099511627777];",
        ".global .align 2097152 .b8 a[4];",
        ".global .b8 a<65537>;",
        &deep(257),
        &sparse(1 << 25),
        ".entry k() { .local .b8 a[1000000000]; st.local.b8 [a], 0; }",
        ".entry k() { .shared .b8 a[65537]; st.shared.b8 [a], 0; }",
    ] {
        let kinds: Vec<_> = diagnostics(text).iter().map(|it| it.kind).collect();
        assert_eq!(kinds, [DiagnosticKind::Unsupported], "{text}");
    }
}

#[test]
fn a_line_marker_names_the_text_that_follows_it() {
    let text = ".entry a() { f; }\n#line 1 \"one.ptx\"\n.entry b() { f; }\n#line 7 \"two.ptx\"\n\n.entry c() { f; }";
    let origins: Vec<_> =
        diagnostics(text).into_iter().map(|it| it.excerpt.unwrap().origins).collect();
    assert_eq!(origins, [&[][..], &["taken from one.ptx:1"], &["taken from two.ptx:8"]]);
}
