//! All that a product's plan depends on.

use std::fmt;

use zluda_kernels::Element;
use zluda_kernels::product::{Contraction, Index, Role, Strides};

/// The strides of a batch of matrices, in elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// From row to row.
    pub row: i64,
    /// From column to column.
    pub column: i64,
    /// From matrix to matrix.
    pub member: i64,
}

impl Layout {
    /// As BLAS stores a matrix.
    pub fn by_columns(leading: i64, member: i64) -> Layout {
        Layout { row: 1, column: leading, member }
    }

    /// The layout of the transpose, if `transposes`.
    pub fn transposed_if(self, transposes: bool) -> Layout {
        if transposes { Layout { row: self.column, column: self.row, ..self } } else { self }
    }
}

/// A batch of products of `a`, m x k, and `b`, k x n. Only `k` may be 0, and each size is below 2^31.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields have their names in BLAS")]
pub struct Shape {
    /// The type of `a` and `b`.
    pub input: Element,
    /// The type of `c`, which beta multiplies, and of the result `d`.
    pub output: Element,
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub batch: u32,
    pub a: Layout,
    pub b: Layout,
    pub c: Layout,
    pub d: Layout,
    /// The type of a bias, which has an element for each row, and its stride in the batch.
    pub bias: Option<(Element, i64)>,
    /// Whether each address but the bias's leads to a list in device memory, with each member's.
    pub is_listed: bool,
}

impl Shape {
    pub(crate) fn contraction(&self) -> Contraction {
        let Shape { input, output, m, n, k, batch, a, b, c, d, is_listed, .. } = *self;
        let ((bias, per_member), none) = (self.bias.unwrap_or_default(), Strides::default());
        let members = match is_listed {
            true => Strides { list: 1, ..none },
            false => {
                Strides { a: a.member, b: b.member, output: d.member, source: c.member, ..none }
            }
        };
        let indices = vec![
            Index::new(
                Role::Row,
                m,
                Strides {
                    a: a.row,
                    output: d.row,
                    source: c.row,
                    bias: self.bias.is_some().into(),
                    ..none
                },
            ),
            Index::new(
                Role::Column,
                n,
                Strides { b: b.column, output: d.column, source: c.column, ..none },
            ),
            Index::new(Role::Sum, k, Strides { a: a.column, b: b.row, ..none }),
            Index::new(Role::Batch, batch, Strides { bias: per_member, ..members }),
        ];
        Contraction { input, output, bias, is_listed, indices, ..Contraction::default() }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { input, output, m, n, k, batch, .. } = self;
        write!(f, "{input:?} to {output:?}, m {m}, n {n}, k {k}, batch {batch}")
    }
}
