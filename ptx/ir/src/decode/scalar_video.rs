//! The video instructions on one value, such as `vadd` and `vmad`.

use ptx_parser::ast;

use super::body::Decoder;
use super::convert::RELATIONS;
use super::modifiers::Modifiers;
use super::operands::{Operands, Value, lane, wrong_count};
use super::video::{bad_selector, lane_op};
use crate::diagnostic::{Fault, Result};
use crate::op::{IntegerOp, Op, Part, ScalarVideo, ScalarVideoOp, Secondary, VideoOp};
use crate::program::Operand;
use crate::types::Type::{B32, S32, U32};

const SECONDARIES: &[(&str, Secondary)] =
    &[("add", Secondary::Add), ("min", Secondary::Min), ("max", Secondary::Max)];

impl<'a> Decoder<'a, '_> {
    pub fn scalar_video(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let (is_mad, is_set) = (m.opcode == "vmad", m.opcode == "vset");
        let (operands, negated): (Vec<_>, Vec<_>) = (operands.iter().enumerate())
            .map(|(index, operand)| match operand {
                ast::Operand::Negated(operand) if is_mad && index > 0 => (&**operand, true),
                _ => (operand, false),
            })
            .unzip();
        let (d, a, b, c) = match operands[..] {
            [d, a, b] if !is_mad => (d, a, b, None),
            [d, a, b, c] => (d, a, b, Some(c)),
            _ => return Err(wrong_count()),
        };
        let op = match m.opcode {
            "vshl" | "vshr" => ScalarVideoOp::Shift {
                left: m.opcode == "vshl",
                clamp: m.required(&[("clamp", true), ("wrap", false)])?,
            },
            "vmad" => {
                let (negated_product, negated_addend) = (negated[1] != negated[2], negated[3]);
                let plus_one = m.flag("po");
                if u8::from(negated_product) + u8::from(negated_addend) + u8::from(plus_one) > 1 {
                    let message = "`vmad` takes one of a negated product, a negated `c` and `.po`";
                    return Err(Fault::malformed(message));
                }
                let shift = m.option(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
                ScalarVideoOp::Mad { negated_product, negated_addend, plus_one, shift }
            }
            "vset" => ScalarVideoOp::Lane(VideoOp::Set(m.required(&RELATIONS[..6])?.0)),
            opcode => ScalarVideoOp::Lane(lane_op(opcode)?),
        };
        let mut is_signed = || m.ty(&[&[U32, S32]]).map(|ty| ty == S32);
        let result_signed = if is_set { None } else { Some(is_signed()?) };
        let signed = [is_signed()?, is_signed()?];
        let saturate = !is_set && m.flag("sat");
        let secondary = if is_mad { None } else { m.option(SECONDARIES) };
        m.finish()?;

        let (d, result) = self.part(d, result_signed.unwrap_or(signed[0]))?;
        let ((a, of_a), (b, of_b)) = (self.part(a, signed[0])?, self.part(b, signed[1])?);
        let merges = result.bits < 32;
        if merges && (is_mad || secondary.is_some()) {
            return Err(bad_selector());
        }
        let c = match c {
            Some(c) => self.scalar(c)?,
            None if merges || secondary.is_some() => return Err(wrong_count()),
            None => Value::Known(Operand::Immediate(0)),
        };
        let video = ScalarVideo { op, sources: [of_a, of_b], result, saturate, secondary };
        self.emit_values(Op::Integer(IntegerOp::Video(video), B32), vec![d], vec![a, b, c])
    }

    /// An operand, and the part that its `.b0` or `.h1` names.
    fn part(&mut self, syntax: &'a ast::Operand<'a>, signed: bool) -> Result<(Value, Part)> {
        let (name, selector) = match *syntax {
            ast::Operand::Member(name, member) if lane(member).is_none() => (name, member),
            _ => return Ok((self.scalar(syntax)?, Part { bits: 32, index: 0, signed })),
        };
        let (bits, digit) = match *selector.as_bytes() {
            [b'b', digit @ b'0'..=b'3'] => (8, digit),
            [b'h', digit @ b'0'..=b'1'] => (16, digit),
            _ => return Err(bad_selector()),
        };
        Ok((self.named(name, None)?, Part { bits, index: (digit - b'0').into(), signed }))
    }
}
