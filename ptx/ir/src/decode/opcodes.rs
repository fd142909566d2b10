//! Which decoder each opcode goes to, and which opcodes PTX has that we refuse.

use ptx_parser::ast;

use super::body::Decoder;
use super::modifiers::Modifiers;
use super::{arithmetic, convert, later, warp};
use crate::diagnostic::{Fault, Result};
use crate::types::Type;

impl<'a> Decoder<'a, '_> {
    pub fn instruction(&mut self, syntax: &'a ast::Instruction<'a>) -> Result<()> {
        self.span = syntax.span;
        self.guard = syntax.guard.as_ref().map(|p| self.input(p, Type::Pred, false)).transpose()?;
        let interface = &self.globals.index.interface;
        let modifiers = &mut Modifiers::new(syntax, interface);
        let operands = &syntax.operands[..];
        let op = match syntax.opcode {
            "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max"
                if modifiers.has_float_type() =>
            {
                arithmetic::float(modifiers, operands.len())?
            }
            "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh"
            | "copysign" | "testp" => arithmetic::float(modifiers, operands.len())?,
            "add" | "sub" | "mad" if modifiers.flag("cc") => {
                return self.carry_chain(modifiers, operands, true);
            }
            "addc" | "subc" | "madc" => {
                let carry_out = modifiers.flag("cc");
                return self.carry_chain(modifiers, operands, carry_out);
            }
            "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max" | "rem"
            | "mul24" | "mad24" | "sad" | "dp4a" | "dp2a" => arithmetic::integer(modifiers)?,
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "popc" | "clz"
            | "bfind" | "fns" | "brev" | "bfe" | "bfi" | "bmsk" | "szext" | "prmt" => {
                arithmetic::bits(modifiers)?
            }
            "lop3" => return self.lop3(modifiers, operands),
            "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" | "vadd4"
            | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => {
                return self.video(modifiers, operands);
            }
            "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vmad" | "vset" => {
                return self.scalar_video(modifiers, operands);
            }
            "setp" | "set" => convert::compare(modifiers)?,
            "selp" | "slct" => convert::select(modifiers)?,
            "cvt" => convert::convert(modifiers)?,
            "mov" => return self.mov(modifiers, operands),
            "ld" | "ldu" | "st" | "atom" | "red" => return self.memory(modifiers, operands),
            "cvta" | "isspacep" => return self.address_op(modifiers, operands),
            "shfl" | "vote" | "activemask" | "match" | "redux" | "elect" => {
                return self.warp(modifiers, operands);
            }
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => {
                return self.matrix(modifiers, operands);
            }
            "tex" | "tld4" | "txq" | "istypep" | "suld" | "sust" | "sured" | "suq" => {
                return self.texture(modifiers, operands);
            }
            "cp" => return self.async_copy(modifiers, operands),
            "clusterlaunchcontrol" => return self.launch_control(modifiers, operands),
            "mbarrier" => return self.mbarrier(modifiers, operands),
            "bar" | "barrier" => return self.barrier(modifiers, operands),
            "membar" | "fence" | "nanosleep" => warp::pause(modifiers)?,
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "alloca" | "stacksave"
            | "stackrestore" => {
                return self.transfer(modifiers, operands);
            }
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" | "pmevent"
            | "griddepcontrol" => return self.hint(modifiers, operands),
            opcode
                if later::OPCODES.contains(&opcode)
                    || interface.version > later::NEWEST_KNOWN_VERSION =>
            {
                return Err(Fault::unsupported(format!("`{opcode}` is not supported")));
            }
            opcode => return Err(Fault::malformed(format!("`{opcode}` is not an instruction"))),
        };
        modifiers.finish()?;
        self.emit(op, operands)
    }
}
