//! Branches, and the ways in which a thread ends.

use ptx_parser::ast::Operand::Name;
use ptx_parser::ast::{self, LabelRange};

use super::body::Decoder;
use super::modifiers::Modifiers;
use super::operands::{Operands, wrong_count};
use super::scopes::Binding;
use crate::diagnostic::{Fault, Result};
use crate::op::{Control, DataOp, Op};
use crate::program::{Label, Operand};
use crate::system::Failure;
use crate::types::Type;

/// The branches through a longer list share one, so that the code grows only as the text does.
const COPIED_TARGETS: usize = 64;

impl<'a> Decoder<'a, '_> {
    pub fn transfer(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        match m.opcode {
            "alloca" | "stacksave" | "stackrestore" => return self.stack(m, operands),
            "brx" => m.required(&[("idx", ())])?,
            _ => {}
        }
        if matches!(m.opcode, "bra" | "brx" | "call" | "ret") {
            m.flag("uni");
        }
        m.finish()?;
        match (m.opcode, operands) {
            ("bra", [Name(target)]) => self.control(Control::Branch(self.label(target)?)),
            ("brx", [index, Name(table)]) => self.branch_indexed(index, table)?,
            ("call", _) => self.call(operands)?,
            ("ret", []) => self.control(Control::Branch(self.epilogue)),
            ("exit", []) => self.control(Control::Exit),
            ("trap" | "brkpt", []) => self.fail(Failure::Trap)?,
            _ => return Err(wrong_count()),
        }
        Ok(())
    }

    fn branch_indexed(&mut self, index: &'a ast::Operand<'a>, table: &'a str) -> Result<()> {
        let Some(Binding::BranchTargets(ranges @ [_, ..])) = self.lookup(table)? else {
            return Err(Fault::malformed(format!("`{table}` is not a list of branch targets")));
        };
        let (index, copy) =
            (self.input(index, Type::U32, false)?, Op::Data(DataOp::Move(1), Type::U32));
        if let Some(&(shared, register)) = self.tables.get(&ranges.as_ptr()) {
            self.push(copy, vec![Some(register)], vec![index]);
            self.control(Control::Branch(shared));
            return Ok(());
        }
        let labels = self.branch_targets(ranges)?;
        let is_short = labels.len() <= COPIED_TARGETS;
        let branch = Op::Control(Control::BranchIndexed(labels));
        if is_short {
            self.push(branch, Vec::new(), vec![index]);
            return Ok(());
        }
        let (shared, register) = (self.function.new_label(), self.function.new_register(Type::U32));
        self.tables.insert(ranges.as_ptr(), (shared, register));
        self.unguarded(|this| {
            this.push(copy, vec![Some(register)], vec![index]);
            this.control(Control::Label(shared));
            this.push(branch, Vec::new(), vec![Operand::Register(register)]);
            Ok(())
        })
    }

    fn branch_targets(&self, ranges: &[LabelRange<'_>]) -> Result<Vec<Label>> {
        let mut labels = Vec::new();
        for &LabelRange { name, count } in ranges {
            let Some(count) = count else {
                labels.push(self.label(name)?);
                continue;
            };
            for number in 0..count.max(1) {
                labels.push(self.label(&format!("{name}{number}"))?);
            }
        }
        Ok(labels)
    }
}
