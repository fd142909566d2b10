//! Fills.

use std::sync::Arc;

use super::part::Part;
use super::{End, Extent, Found, Mode, Side};
use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::graph::capture;
use crate::graph::operation::Operation;
use crate::hip::Pattern;
use crate::stream::Stream;

/// `height` rows of `count` elements, `pitch` bytes apart.
#[derive(Clone, Copy)]
pub struct Fill {
    pub address: u64,
    pub pitch: usize,
    pub pattern: Pattern,
    pub count: usize,
    pub height: usize,
}

impl Fill {
    fn check(&self) -> Result<Found> {
        let Fill { address, pitch, pattern, count, height } = *self;
        let width = count.checked_mul(pattern.size()).ok_or(Error::INVALID_VALUE)?;
        require(width > 0 && height > 0 && address.is_multiple_of(pattern.size() as u64))?;
        require(height == 1 || pitch.is_multiple_of(pattern.size()))?;
        End { row_pitch: pitch, ..End::device(address) }.check(Extent { width, height, depth: 1 })
    }

    pub fn into_operation(self, life: Arc<Life>) -> Result<Operation> {
        self.check().map(|_| Operation::Fill(life, self))
    }

    pub fn queue(&self, stream: &Stream, mode: Mode) -> Result {
        let Fill { address, pitch, pattern, count, height } = *self;
        let as_node = || self.into_operation(stream.life.clone());
        if count == 0
            || height == 0
            || mode == Mode::Asynchronous && capture::divert(stream, as_node)?
        {
            return Ok(());
        }
        let (found, work) = (self.check()?, stream.work()?);
        let whole = Part::whole(count * pattern.size(), height);
        // SAFETY: the rows were found to lie in our memory, and each part is in one allocation.
        let mut fill = |it: Part| unsafe {
            work.fill(
                it.within((address, pitch)).0,
                pitch,
                pattern,
                it.width / pattern.size(),
                it.height,
            )
        };
        if found.is_in_pieces {
            whole.divide(&[(address, pitch)], &mut fill)
        } else {
            fill(whole)
        }?;
        drop(work);
        if mode == Mode::Synchronous && found.side != Side::Device {
            stream.finish_own_work()
        } else {
            Ok(())
        }
    }
}
