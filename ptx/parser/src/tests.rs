//! The grammar, form by form, and whole error messages.

use crate::ast::Constant::{Double, Signed, Single, Unsigned};
use crate::ast::*;
use crate::{Parser, Result, limits};

const HEADER: &str = ".version 8.1\n.target sm_86\n.address_size 64\n";

fn parse(source: &str) -> Result<Vec<Item<'_>>> {
    let (_, mut parser) = Parser::open(source)?;
    std::iter::from_fn(|| parser.next_item().transpose()).collect()
}

fn items(text: &str) -> Result<Vec<Item<'static>>> {
    parse(format!("{HEADER}{text}").leak())
}

fn body(text: &str) -> Result<Vec<Statement<'static>>> {
    match items(&format!(".entry k() {{ {text} }}"))?.into_iter().next() {
        Some(Item::Function(function)) => Ok(function.body.unwrap()),
        other => panic!("{other:?}"),
    }
}

fn instruction(text: &str) -> Instruction<'static> {
    match body(text).unwrap().pop() {
        Some(Statement::Instruction(instruction)) => instruction,
        other => panic!("{other:?}"),
    }
}

fn variable(text: &str) -> Variable<'static> {
    match items(text).unwrap().pop() {
        Some(Item::Variables(mut variables)) => variables.pop().unwrap(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn header_with_bom_crlf_comments_and_terminator() {
    let source = "\u{feff}// größe\r\n.version 3.2 /* 模块 */\r\n.target sm_30, debug\r\n\0junk";
    let (header, mut parser) = Parser::open(source).unwrap();
    assert_eq!((header.version, header.address_size), ((3, 2), None));
    assert_eq!(header.target, ["sm_30", "debug"]);
    assert_eq!(parser.next_item(), Ok(None));
}

#[test]
fn constant_expressions() {
    for (text, value) in [
        ("0x1fU", Unsigned(31)),
        ("017 + 0b101", Signed(20)),
        ("0", Signed(0)),
        ("0xE", Signed(14)),
        ("-9223372036854775808", Unsigned(1 << 63)),
        ("18446744073709551615", Unsigned(u64::MAX)),
        ("0f3F800000", Single(0x3f80_0000)),
        ("-0F3F800000", Single(0xbf80_0000)),
        ("0d4000000000000000", Double(2.0)),
        ("1.5e-1", Double(0.15)),
        ("1e3 + .5 + 2.", Double(1002.5)),
        ("1 + 2 * 3 << 1", Signed(14)),
        ("10 - 3 - 2", Signed(5)),
        ("-7 / 2", Signed(-3)),
        ("-8 >> 1", Signed(-4)),
        ("(.u64) -8 >> 60", Unsigned(15)),
        ("-1 < 1U", Signed(0)),
        ("~0 & 6 | 1 ^ 8", Unsigned(15)),
        ("!0 && 2 > 1 ? 7 % 4 : 9", Signed(3)),
        ("-WARP_SZ", Signed(-32)),
        ("1 << 200", Signed(0)),
    ] {
        let operands = instruction(&format!("mov.b64 a, {text};")).operands;
        assert_eq!(operands[1], Operand::Constant(value), "{text}");
    }
}

#[test]
fn operand_forms() {
    use Operand::*;
    let parsed = instruction(
        "@!p op.shared::cta .L2::128B.2d a|_, {b, c.x}, [d+-4], [t, {u}], !q, -v.h0, w[2], [8];",
    );
    assert_eq!((parsed.guard, parsed.opcode), (Some(Box::new(Not("p"))), "op"));
    assert_eq!(*parsed.modifiers, ["shared::cta", "L2::128B", "2d"]);
    assert_eq!(
        *parsed.operands,
        [
            Pair(Box::new([Name("a"), Sink])),
            Vector(vec![Name("b"), Member("c", "x")]),
            Memory(vec![Offset("d", -4)]),
            Memory(vec![Name("t"), Vector(vec![Name("u")])]),
            Not("q"),
            Negated(Box::new(Member("v", "h0"))),
            Element("w", Box::new(Constant(Signed(2)))),
            Memory(vec![Constant(Signed(8))]),
        ]
    );
    let call = instruction("call.uni (r), f, ();").operands;
    assert_eq!(*call, [List(vec![Name("r")]), Name("f"), List(vec![])]);
}

#[test]
fn declarations_and_initialisers() {
    let table = variable(".visible .global .attribute(.managed) .align 8 .v2 .u32 a, t[][2*2];");
    assert_eq!((table.name, table.ty, table.lanes, table.align), ("t", "u32", 2, Some(8)));
    assert_eq!((table.managed, table.dimensions), (true, vec![None, Some(4)]));
    let table = variable(".const .u8 p[3] = {generic(a)+4, 0xFF00(b), 0xFF00(0x1234)};");
    let Some(Initializer::List(list)) = table.initializer else { panic!("{table:?}") };
    assert_eq!(
        Vec::from_iter(&list),
        [
            Initializer::Address { name: "a", offset: 4, byte: None },
            Initializer::Address { name: "b", offset: 0, byte: Some(1) },
            Initializer::Constant(Unsigned(0x12)),
        ]
    );
    assert_eq!(variable(".global .samplerref s = { filter_mode = nearest };").ty, "samplerref");
}

#[test]
fn functions_and_their_directives() {
    let parsed = items(
        ".extern .func (.param .b32 r) f(.param .b64 a, .reg .f32 b) .noreturn;
         .alias g, f;
         .weak .entry k(.param .u64 .ptr.global.align 16 p, .param .align 4 .b8 s[12])
         .maxntid 256, 1, 1 .minnctapersm 2 .pragma \"nounroll\"; { ret; }",
    )
    .unwrap();
    let [Item::Function(f), Item::Alias { name: "g", target: "f" }, Item::Function(k)] =
        &parsed[..]
    else {
        panic!("{parsed:?}")
    };
    assert_eq!((f.returns.len(), f.parameters.len(), f.body.is_none()), (1, 2, true));
    assert_eq!((k.parameters[0].align, k.parameters[1].align), (None, Some(4)));
    assert_eq!((k.directives[0].name, &k.directives[0].values[..]), ("maxntid", &[256, 1, 1][..]));
}

#[test]
fn scopes_labels_and_target_lists() {
    let statements = body(
        "{ .reg.pred %p<3>; $L: } t: .branchtargets $L, N<2>;
         p: .callprototype (.param .b32 _) _ (.param .b64 _); c: .calltargets f, g;",
    );
    assert!(matches!(
        &statements.unwrap()[..],
        [
            Statement::OpenScope,
            Statement::Variable(registers),
            Statement::Label("$L", _),
            Statement::CloseScope,
            Statement::BranchTargets("t", labels),
            Statement::CallTargets("p"),
            Statement::CallTargets("c"),
        ] if registers.count == Some(3) && labels[1].count == Some(2)
    ));
}

#[test]
fn debug_information_is_left_out() {
    let parsed = items(
        r#".file 1 "C:\src\a.cu", 1700000000, 512
           .file 2 "dir" "a\"b.h"
           # 7 "a.cu"
           .entry k { .loc 1 2 3
             .loc 2 9 1, function_name $L__info_string0+4, inlined_at 1 2 3
             ret; }
           .section .debug_info { .b32 40 .b8 2, -1 $L1: .b32 .debug_abbrev .b64 $L2-$L1, k+4 }
           .section .debug_loc { }
           @@DWARF .byte 0x2b"#,
    );
    assert!(
        matches!(&parsed.unwrap()[..], [Item::Function(k)] if k.body.iter().flatten().count() == 1)
    );
}

#[test]
fn errors_say_what_was_expected() {
    for (text, message) in [
        ("add.s32 a, b c;", "expected `,` or `;`, found `c`"),
        ("add.s32 a, , c;", "expected a value, found `,`"),
        ("mov.u32 a, 09;", "expected a number, found `09`"),
        ("mov.u32 a, 1/0;", "division by zero"),
        ("mov.u32 a, 1.0 << 2;", "this operator needs integers"),
        (".reg .u33 a;", "expected a type or a name"),
        (".local .align 3 .b8 a;", "an alignment must be a power of two"),
        ("é", "expected a statement or `}`, found `é`"),
        ("\u{1b}", "expected a statement or `}`, found `\\u{1b}`"),
        ("/* ret;", "expected a statement or `}`, found a comment that never ends"),
        ("{ ret;", "expected a statement or `}`, found the end of the text"),
    ] {
        let error = body(text).unwrap_err();
        assert_eq!((error.message.as_str(), error.function.as_deref()), (message, Some("k")));
    }
    assert_eq!(parse("").unwrap_err().message, "expected `.version`, found the end of the text");
}

#[test]
fn deep_or_long_input_does_not_overflow_the_stack() {
    for unit in ["(", "{", "[", "-", "a[", "-a[", "1?", "1?1:", "(.s64)"] {
        let error = body(&format!("mov a, {};", unit.repeat(100_000))).unwrap_err();
        assert_eq!(error.message, "nested more than 48 deep", "{unit}");
    }
    assert!(items(&format!(".global .u8 a = {};", "{".repeat(100_000))).is_err());
    assert!(body(&format!("mov a, {}1;", "1+".repeat(100_000))).is_ok());
    assert!(body(&format!("{}{}", "{".repeat(100_000), "}".repeat(100_000))).is_ok());
    assert!(body(&format!("{} {};", "//\n".repeat(100_000), "a".repeat(1_000_000))).is_ok());
}

#[test]
fn each_limit_is_reached_and_then_refused_as_a_limit() {
    type Text = fn(usize) -> String;
    let parts = limits::PARTS as usize;
    let cases: [(Text, usize, &str); 7] = [
        (|n| format!(".reg .b32 %r<{n}>;"), 1 << 27, "a range has more than 134217728 names"),
        (
            |n| format!(".local .b8 a{};", "[1]".repeat(n)),
            32,
            "an array has more than 32 dimensions",
        ),
        (|n| format!("a {}b{};", "{".repeat(n), "}".repeat(n)), 48, "nested more than 48 deep"),
        (|n| format!("a{};", ".b".repeat(n)), parts, "a statement has more than 262144 parts"),
        (
            |n| format!("a {{b{}}};", ",b".repeat(n - 2)),
            parts,
            "a statement has more than 262144 parts",
        ),
        (
            |n| format!(".reg .b8 a{};", ",a".repeat(n - 1)),
            parts,
            "a statement has more than 262144 parts",
        ),
        (|n| ".func f;".repeat(n), parts, "a body declares more than 262144 functions"),
    ];
    for (text, limit, message) in cases {
        assert!(body(&text(limit)).is_ok(), "{message}");
        let error = body(&text(limit + 1)).unwrap_err();
        assert_eq!((error.message.as_str(), error.may_be_valid), (message, true));
    }
    let text = String::from_utf8(vec![0; limits::TEXT + 1]).unwrap();
    let error = Parser::open(&text).err().unwrap();
    assert!(error.may_be_valid && error.message == "the text has more than 1073741824 bytes");
}

#[test]
fn directives_of_the_newest_ptx() {
    let parsed = items(
        r#".entry k() .language "cuda c++", 3 .minperctamemory 1024 { .loc 1 2 3 .loc_intermediate 2 4 5 ret; }
           .metadata_section { }
           .nv_intermediate_source_section { .code_block { .ir_name: "tile ir" .sourceFileName: 2
           .source_begin } # " /* .source_end } }
           .extern .func f()"#,
    );
    let [Item::Function(k), Item::Function(f)] = &parsed.unwrap()[..] else { panic!() };
    assert_eq!((k.directives.len(), k.body.as_ref().unwrap().len(), f.name), (2, 1, "f"));
}

#[test]
fn a_function_declared_in_a_body_follows_it() {
    let parsed =
        items(".entry k() { .extern .func (.param .b32 r) f(); call f; } .entry l() {}").unwrap();
    let [Item::Function(k), Item::Function(f), Item::Function(l)] = &parsed[..] else { panic!() };
    assert_eq!([k.name, f.name, l.name], ["k", "f", "l"]);
    assert!(f.body.is_none() && f.linkage == Some(Linkage::Extern));
    assert_eq!(body(".func f() { }").unwrap_err().message, "expected `;`, found `{`");
}

#[test]
fn unknown_syntax_in_a_newer_module_spoils_one_function() {
    let text = ".entry a() .novel 1 { ret; } .entry b() { { op <x> y; } } .entry c() { ret; }";
    for (header, is_newer) in [
        ("9.5 .target sm_86", false),
        ("9.0 .target sm_120a", false),
        ("9.1 .target sm_120a", true),
        ("10.0 .target sm_86", true),
    ] {
        let source = format!(".version {header} {text}");
        let firsts = parse(&source).map(|items| {
            let first = |item| match item {
                Item::Function(Function { body: Some(body), .. }) => match body[..] {
                    [Statement::Unknown(span)] => &source[span.range()],
                    _ => "known",
                },
                _ => panic!("{item:?}"),
            };
            items.into_iter().map(first).collect::<Vec<_>>()
        });
        assert_eq!(firsts.ok(), is_newer.then(|| vec![".novel", "<", "known"]), "{header}");
    }
}
