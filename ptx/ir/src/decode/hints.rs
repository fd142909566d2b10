//! Hints to caches and profilers, which a Radeon can do without.

use super::body::Decoder;
use super::modifiers::Modifiers;
use super::operands::{Operands, Value, wrong_count};
use crate::diagnostic::Result;
use crate::op::{DataOp, Op};
use crate::program::Operand;
use crate::types::Type;

impl<'a> Decoder<'a, '_> {
    pub fn hint(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let words: &[&str] = match m.opcode {
            "pmevent" => &["mask"],
            // Grids never overlap, so none waits for another.
            "griddepcontrol" => &["wait", "launch_dependents"],
            "createpolicy" => &["fractional", "range", "cvt", "global", "b64"],
            _ => &["global", "local", "const", "param", "tensormap", "L1"],
        };
        m.ignore(|word| words.contains(&word) || word == "L2" || word.starts_with("L2::evict_"));
        m.finish()?;
        if m.opcode != "createpolicy" {
            return Ok(());
        }
        let policy = self.scalar(operands.first().ok_or_else(wrong_count)?)?;
        let none = Value::Known(Operand::Immediate(0));
        self.emit_values(Op::Data(DataOp::Move(1), Type::B64), vec![policy], vec![none])
    }
}
