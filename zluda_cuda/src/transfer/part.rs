//! Dividing a transfer where virtual memory passes from one mapping to the next.

use crate::error::Result;
use crate::memory;

/// A part of a rectangle: its first byte and row, and its size.
#[derive(Clone, Copy)]
pub struct Part {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Part {
    pub fn whole(width: usize, height: usize) -> Self {
        Part { x: 0, y: 0, width, height }
    }

    /// Where it begins in a rectangle with this address and pitch.
    pub fn within(self, (address, pitch): (u64, usize)) -> (u64, usize) {
        (address + (self.y * pitch + self.x) as u64, pitch)
    }

    /// Calls `queue` with parts that each lie in one allocation at every one of `ends`.
    pub fn divide(self, ends: &[(u64, usize)], queue: &mut impl FnMut(Part) -> Result) -> Result {
        let room =
            |part: Part, end| memory::find(part.within(end).0).map_or(usize::MAX, |it| it.room());
        let mut rest = self;
        while rest.height > 0 {
            let fitting = |&end: &(u64, usize)| {
                room(rest, end).checked_sub(self.width).map_or(0, |spare| spare / end.1.max(1) + 1)
            };
            let rows = ends.iter().map(fitting).fold(rest.height, usize::min);
            if rows > 0 {
                queue(Part { height: rows, ..rest })?;
            } else {
                let mut piece = Part { height: 1, ..rest };
                while piece.x < self.width {
                    piece.width = ends
                        .iter()
                        .map(|&end| room(piece, end))
                        .fold(self.width - piece.x, usize::min);
                    queue(piece)?;
                    piece.x += piece.width;
                }
            }
            (rest.y, rest.height) = (rest.y + rows.max(1), rest.height - rows.max(1));
        }
        Ok(())
    }
}
