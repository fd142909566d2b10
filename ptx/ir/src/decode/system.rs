//! The functions that NVIDIA's driver provides, the stack, and the ways in which a thread fails.

use ptx_parser::ast;

use super::body::Decoder;
use super::call::{Actual, Site, misfit};
use super::modifiers::Modifiers;
use super::operands::{Operands, Value, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::layout::Layout;
use crate::op::{AddressOp, Control, DataOp, Op, Space, Special, SystemOp};
use crate::program::{Operand, Place, Register};
use crate::system::{self, ASSERTION_FORMAT, Failure, STACK_MARGIN, Service, heap};
use crate::types::Type::{self, U32, U64};

const ALLOCA_ALIGN: u64 = 8;
const ALLOCA_ALIGN_LIMIT: u64 = 1 << 23;

impl<'a> Decoder<'a, '_> {
    /// Ends the thread, and fails the launch.
    pub fn fail(&mut self, failure: Failure) -> Result<()> {
        let flags = [self.service(Service::Failure)?, self.service(Service::Stop)?];
        self.unguarded(|this| {
            this.function.body.extend(system::failing(failure, flags, None, this.span));
            Ok(())
        })
    }

    fn service(&mut self, service: Service) -> Result<Operand> {
        self.address_of(service.name())
    }

    fn address_of(&mut self, variable: &str) -> Result<Operand> {
        Ok(Operand::Address(Place::Static(self.globals.variable(variable)?), 0))
    }

    /// Appends `op`, and gives the register of its result if it has one.
    fn system(&mut self, op: SystemOp, inputs: Vec<Operand>) -> Option<Register> {
        let op = Op::Control(Control::System(op));
        let result = op.signature().results.first().map(|&ty| self.function.new_register(ty));
        self.push(op, result.into_iter().map(Some).collect(), inputs);
        result
    }

    /// Calls `name`, which the module declares and does not define.
    pub fn system_call(&mut self, name: &str, site: &Site) -> Result<()> {
        let result = match name {
            "vprintf" => {
                let [format, arguments] = self.values(name, site, [U64; 2])?;
                let fifo = self.service(Service::Stdout)?;
                self.system(SystemOp::Print, vec![fifo, format, arguments])
            }
            "__assertfail" => {
                // The last is the size of a character, which is always 1.
                let [message, file, line, function, _] =
                    self.values(name, site, [U64, U64, U32, U64, U64])?;
                self.assertion(message, file, line, function)?;
                None
            }
            "malloc" => {
                let ([size], heap) =
                    (self.values(name, site, [U64])?, self.service(Service::Heap)?);
                self.system(SystemOp::Malloc, vec![heap, size, Operand::Immediate(heap::GRANULE)])
            }
            "__cuda_syscall_aligned_malloc" => {
                let [size, align] = self.values(name, site, [U64; 2])?;
                let heap = self.service(Service::Heap)?;
                self.system(SystemOp::Malloc, vec![heap, size, align])
            }
            "free" => {
                let ([block], heap) =
                    (self.values(name, site, [U64])?, self.service(Service::Heap)?);
                self.system(SystemOp::Free, vec![heap, block])
            }
            _ => return Err(system::undefined(name)),
        };
        match (result, &site.returns[..]) {
            (_, [] | [Actual::Absent]) => {}
            (Some(result), &[actual])
                if self.size_of(actual) == self.size_of(Actual::Registers(result, 1)) =>
            {
                let (ty, value) = (self.function.registers[result.0], Operand::Register(result));
                match actual {
                    Actual::Slot(slot) => self.store(Place::Slot(slot), 0, ty, value),
                    Actual::Registers(to, 1) => {
                        self.push(Op::Data(DataOp::Move(1), ty), vec![Some(to)], vec![value]);
                    }
                    _ => return Err(misfit(name)),
                }
            }
            _ => return Err(misfit(name)),
        }
        Ok(())
    }

    /// The arguments of the call, as values of these types.
    fn values<const N: usize>(
        &mut self,
        name: &str,
        site: &Site,
        types: [Type; N],
    ) -> Result<[Operand; N]> {
        if site.arguments.len() != N {
            return Err(misfit(name));
        }
        let mut values = [Operand::Immediate(0); N];
        for ((&actual, ty), value) in site.arguments.iter().zip(types).zip(&mut values) {
            *value = match actual {
                Actual::Constant(constant) => self.typed(Value::Constant(constant), ty, false)?,
                _ if self.size_of(actual) != Some(ty.bytes().into()) => return Err(misfit(name)),
                Actual::Registers(register, 1) => Operand::Register(register),
                Actual::Slot(slot) => {
                    let register = self.function.new_register(ty);
                    self.load_registers(slot, register, 1);
                    Operand::Register(register)
                }
                _ => return Err(misfit(name)),
            };
        }
        Ok(values)
    }

    /// Prints [`ASSERTION_FORMAT`], and fails.
    fn assertion(
        &mut self,
        message: Operand,
        file: Operand,
        line: Operand,
        function: Operand,
    ) -> Result<()> {
        let place = [Special::Ctaid, Special::Tid].into_iter().flat_map(|id| (0..3).map(id));
        let arguments = [(U64, file), (U32, line), (U64, function)]
            .into_iter()
            .chain(place.map(|special| (U32, Operand::Special(special))))
            .chain([(U64, message)]);
        let slot =
            Place::Slot(self.new_slot(Space::Local, Layout { size: 56, align: 8, stride: 1 }));
        let mut end = 0_u32;
        for (ty, value) in arguments {
            end = end.next_multiple_of(ty.bytes()) + ty.bytes();
            self.store(slot, (end - ty.bytes()).into(), ty, value);
        }
        let generic = self.function.new_register(U64);
        let convert = Op::Address(AddressOp::ToGeneric, Space::Local, U64);
        self.push(convert, vec![Some(generic)], vec![Operand::Address(slot, 0)]);
        let (fifo, format) = (self.service(Service::Stderr)?, self.address_of(ASSERTION_FORMAT.0)?);
        self.system(SystemOp::Print, vec![fifo, format, Operand::Register(generic)]);
        self.fail(Failure::Assertion)
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub fn stack(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let ty = m.ty(&[&[U32, U64]])?;
        m.finish()?;
        let system = |op| Op::Control(Control::System(op));
        let (size, align) = match (m.opcode, operands) {
            ("stacksave", _) => return self.emit(system(SystemOp::StackSave(ty)), operands),
            ("stackrestore", _) => return self.emit(system(SystemOp::StackRestore(ty)), operands),
            (_, [_, size]) => (size, Some(ALLOCA_ALIGN)),
            (_, [_, size, ast::Operand::Constant(align)]) => (size, align.integer()),
            _ => return Err(wrong_count()),
        };
        let Some(align) = align.filter(|it| it.is_power_of_two() && *it <= ALLOCA_ALIGN_LIMIT)
        else {
            let message = format!("an alignment must be a power of two up to {ALLOCA_ALIGN_LIMIT}");
            return Err(Fault::malformed(message));
        };
        let (stack, size) = (self.service(Service::Stack)?, self.input(size, ty, false)?);
        self.unguarded(|this| {
            let check = SystemOp::Overflows(ty, align + STACK_MARGIN);
            if let Some(overflows) = this.system(check, vec![stack, size]) {
                this.guarded(Operand::Register(overflows), |this| {
                    this.fail(Failure::StackOverflow)
                })?;
            }
            this.emit(system(SystemOp::Alloca(ty, align.max(ALLOCA_ALIGN) as u32)), &operands[..2])
        })
    }
}
