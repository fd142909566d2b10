//! The SIMD video instructions, such as `vadd2` and `vabsdiff4`.

use ptx_parser::ast;

use super::body::Decoder;
use super::convert::RELATIONS;
use super::modifiers::Modifiers;
use super::operands::{Operands, Value, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::{Op, Video, VideoOp};
use crate::types::Type::{S32, U32};

impl<'a> Decoder<'a, '_> {
    pub fn video(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let lanes = if m.opcode.ends_with('2') { 2 } else { 4 };
        let op = match m.opcode.trim_end_matches(['2', '4']) {
            "vset" => VideoOp::Set(m.required(&RELATIONS[..6])?.0),
            opcode => lane_op(opcode)?,
        };
        let mut is_signed = || m.ty(&[&[U32, S32]]).map(|ty| ty == S32);
        let result_signed = !matches!(op, VideoOp::Set(_)) && is_signed()?;
        let signed = [is_signed()?, is_signed()?];
        let accumulate = m.flag("add");
        let saturate = (!accumulate && m.flag("sat")).then_some(result_signed);
        m.finish()?;

        let [d, a, b, c] = operands else { return Err(wrong_count()) };
        let (d, written) = self.selected(d, lanes, 0)?;
        let (a, from_a) = self.selected(a, lanes, 0)?;
        let (b, from_b) = self.selected(b, lanes, lanes)?;
        if written.iter().any(|&lane| lane >= lanes)
            || [&from_a, &from_b].iter().any(|parts| parts.len() != lanes.into())
        {
            return Err(bad_selector());
        }
        let inputs = vec![a, b, self.scalar(c)?];
        let video = Video { op, signed, saturate, accumulate, sources: [from_a, from_b], written };
        self.emit_values(Op::Video(video), vec![d], inputs)
    }

    /// An operand and the parts that its `.h10` or `.b3210` names, the lowest first. Without one,
    /// those are the `lanes` parts from `first` on.
    fn selected(
        &mut self,
        syntax: &'a ast::Operand<'a>,
        lanes: u8,
        first: u8,
    ) -> Result<(Value, Vec<u8>)> {
        let &ast::Operand::Member(name, selector) = syntax else {
            return Ok((self.scalar(syntax)?, (first..first + lanes).collect()));
        };
        let digits = selector.strip_prefix(if lanes == 2 { 'h' } else { 'b' });
        let part = |digit: u8| digit.checked_sub(b'0').filter(|&part| part < 2 * lanes);
        let parts = digits.and_then(|digits| digits.bytes().rev().map(part).collect());
        Ok((self.named(name, None)?, parts.ok_or_else(bad_selector)?))
    }
}

pub(super) fn lane_op(opcode: &str) -> Result<VideoOp> {
    match opcode {
        "vadd" => Ok(VideoOp::Add),
        "vsub" => Ok(VideoOp::Sub),
        "vavrg" => Ok(VideoOp::Avrg),
        "vabsdiff" => Ok(VideoOp::Absdiff),
        "vmin" => Ok(VideoOp::Min),
        "vmax" => Ok(VideoOp::Max),
        _ => Err(Fault::misrouted()),
    }
}

pub(super) fn bad_selector() -> Fault {
    Fault::malformed("a selector names parts that the operands do not have")
}
