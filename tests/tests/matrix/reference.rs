//! Judges a rounded product against sums in double precision, with the layouts of PTX's manual.
//!
//! PTX says only that sums have at least the precision of their type. Each addition may then be
//! wrong by one unit in the last place of the largest sum that the terms could make.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use crate::numbers::{F16, NIBBLES, TF32};
use crate::products::{Kind, Product};

/// Which of a warp's products an element belongs to, its row of A or column of B, and its place
/// along the sum. For C and D: the product, the row and the column.
type Place = [usize; 3];

impl Product {
    pub fn judge(self, input: &[u32], output: &[u32]) -> Result<()> {
        let ([a, b, c, _], depth) = (self.words(), self.shape[2]);
        let parts = [&input[..a], &input[a..a + b], &input[a + b..a + b + c], output];
        let [mut left, right, addend, result] = [0, 1, 2, 3].map(|n| self.matrix(n, parts[n]));
        if let Kind::Sparse { selector, .. } = self.kind {
            let places: Vec<_> = NIBBLES[0].unpack(&input[a + b + c..]).collect();
            let spread = |([product, row, k], x): (Place, f64)| {
                ([product, row, self.spread(&places, selector, row, k)], x)
            };
            left = left.into_iter().map(spread).collect();
        }
        let unit = 0.5f64.powi(self.types[2].fraction.min(self.types[3].fraction) as i32);
        for (place @ [product, row, column], found) in result {
            let term = |k| Some(left.get(&[product, row, k])? * right[&[product, column, k]]);
            let terms: Vec<_> = (0..depth).filter_map(term).chain([addend[&place]]).collect();
            let (sum, size): (f64, f64) = (terms.iter().sum(), terms.iter().map(|x| x.abs()).sum());
            let limit = terms.len() as f64 * unit * size;
            ensure!((found - sum).abs() <= limit, "{place:?} is {found}, not {sum} within {limit}");
        }
        Ok(())
    }

    /// The elements of A, B, C or D. Of those that `wmma` repeats, the first counts.
    fn matrix(self, matrix: usize, words: &[u32]) -> HashMap<Place, f64> {
        let (number, mut elements) = (self.types[matrix], HashMap::new());
        let per_lane = words.len() / number.bits;
        for (index, bits) in number.unpack(words).enumerate() {
            let (lane, index) = (index / per_lane, index % per_lane);
            let place = match self.has_quad_pairs() {
                true => self.in_quad_pair(matrix, lane, index),
                false => self.in_warp(matrix, lane, index),
            };
            elements.entry(place).or_insert_with(|| number.decode(bits));
        }
        elements
    }

    fn in_warp(self, matrix: usize, lane: usize, index: usize) -> Place {
        let ([m, n, k], group, thread) = (self.shape, lane / 4, lane % 4);
        if matrix >= 2 {
            let (line, place, rest) =
                (group + index / 2 % 2 * 8, 2 * thread + index % 2, index / 4);
            return match (m, n) {
                (8, 32) => [0, place, line + 16 * rest],
                (32, 8) => [0, line + 16 * rest, place],
                _ => [0, line, place + 8 * rest],
            };
        }
        let (lines, run) = ([m, n][matrix], self.types[0].register().1);
        let k = if matrix == 0 && matches!(self.kind, Kind::Sparse { .. }) { k / 2 } else { k };
        let (steps, register) = (k / (4 * run), index / run);
        let (block, step) = match lines == 32 || lines == 16 && matrix == 0 {
            true => (register % 2 + register / (2 * steps) * 2, register / 2 % steps),
            false => (register / steps, register % steps),
        };
        [0, (group + 8 * block) % lines, (4 * step + thread) * run + index % run]
    }

    fn in_quad_pair(self, matrix: usize, lane: usize, index: usize) -> Place {
        let (product, upper, thread) = (lane / 4 % 4, lane / 16 * 4, lane % 4);
        match matrix {
            0 | 1 if self.layouts[matrix] != ["row", "col"][matrix] => {
                [product, upper + index, thread]
            }
            2 | 3 if self.types[matrix] != F16 => {
                [product, upper + (lane & 1) + (index & 2), (index & 5) + (lane & 2)]
            }
            _ => [product, upper + thread, index],
        }
    }

    /// Where along the sum the `stored`th element of a sparse row belongs.
    fn spread(self, places: &[u64], selector: usize, row: usize, stored: usize) -> usize {
        let per_chunk = self.types[0].register().1;
        let (chunk, holders) = (stored / per_chunk, self.shape[2] / (8 * per_chunk));
        let lane = row % 8 * 4 + selector * holders + chunk / 4;
        let place = places[8 * lane + row / 8 * 4 + chunk % 4] as usize;
        match self.types[0] {
            TF32 => 2 * chunk + place % 4 / 2,
            _ => 4 * chunk + (place >> (stored % 2 * 2) & 3),
        }
    }
}
