//! What the parsers must hold to on any input. The fuzzers, the tests and the benchmark share it.

pub mod heap;
pub mod shapes;
pub mod targets;

/// Makes the whole syntax tree of each item in turn, and counts the items.
pub fn parse_fully(text: &str) -> usize {
    let (_, mut parser) = ptx_parser::Parser::open(text).expect("the header is right");
    std::iter::from_fn(|| std::hint::black_box(parser.next_item().expect("it parses"))).count()
}
