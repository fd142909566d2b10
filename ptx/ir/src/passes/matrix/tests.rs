//! How few changes of layout are left. `tests/tests/matrix` tests what the programs compute.

use crate::Module;
use crate::op::matrix::MatrixOp;
use crate::op::{Control, Op};

/// A letter for each matrix operation, and `:` for each label. `MMA c a b` stands for a product.
fn outline(body: &str) -> String {
    let expand = |statement: &str| match statement.split_whitespace().collect::<Vec<_>>()[..] {
        ["MMA", c, a, b] => {
            format!("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {c}, {a}, {{{b}}}, {c}")
        }
        _ => statement.to_owned(),
    };
    let body: Vec<_> = body.split(';').map(expand).collect();
    let source = format!(
        ".version 8.0\n.target sm_86\n.address_size 64\n.entry k() {{
             .reg .v4 .b32 c, d; .reg .v2 .b32 a, e; .reg .b32 x, y, z; .reg .pred p; {} }}",
        body.join(";")
    );
    let program = Module::parse(source).unwrap().lower("k").unwrap();
    let letter = |op: &Op| match op {
        Op::Matrix(MatrixOp::FactorToNative(..)) => Some('f'),
        Op::Matrix(MatrixOp::LoadNative(..)) => Some('l'),
        Op::Matrix(MatrixOp::SumToNative(_)) => Some('<'),
        Op::Matrix(MatrixOp::NativeMma(mma)) => char::from_digit(mma.columns, 10),
        Op::Matrix(MatrixOp::SumFromNative(_)) => Some('>'),
        Op::Control(Control::Label(_)) => Some(':'),
        _ => None,
    };
    let outline: String = program.functions[0].body.iter().filter_map(|i| letter(&i.op)).collect();
    outline.trim_end_matches(':').to_owned()
}

#[test]
fn products_with_one_a_are_paired_if_the_second_need_not_wait() {
    assert_eq!(outline("MMA c a x; add.s32 z, c.x, z; ld.shared.b32 y, [0]; MMA d a y;"), "ff<2>");
    assert_eq!(outline("MMA c a x; mov.b32 y, c.x; MMA d a y;"), "ff<1>f<1>");
    assert_eq!(outline("MMA c a x; st.shared.b32 [0], c.x; MMA d a y;"), "ff<1>f<1>");
}

#[test]
fn a_factor_is_converted_once_and_a_chain_stays_native() {
    assert_eq!(outline("MMA c a x; mov.b32 y, x; mov.v4.b32 d, c; MMA d e y;"), "ff<1>f1>");
    assert_eq!(outline("MMA c a x; @p mov.b32 c.y, 0; MMA c a x;"), "ff<1><1>");
}

#[test]
fn a_loaded_factor_is_not_converted() {
    let load = |how| format!("ldmatrix.sync.aligned.m8n8.x2{how}.shared.b16 a, [z]; MMA c a x;");
    assert_eq!((outline(&load("")), outline(&load(".trans"))), ("lf<1>".into(), "ff<1>".into()));
}

/// Nothing reads the conversion that is left inside the loop.
#[test]
fn a_sum_stays_native_around_a_loop() {
    assert_eq!(outline("again: not.b32 x, x; MMA c a x; @p bra again;"), "<:ff1>>");
    assert_eq!(outline("again: not.b32 x, x; MMA c a x; @p bra out; bra again; out:"), "<:ff1>>");
    assert_eq!(
        outline("again: not.b32 x, x; MMA c a x; not.b32 c.x, c.x; @p bra again;"),
        ":ff<1>"
    );
}
