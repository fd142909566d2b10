//! Lowers LDS, buffer, flat, global and scratch instructions.
//!
//! Their mnemonics are regular, so a mnemonic is read rather than looked up: after the address space
//! comes `load`, `store` or an atomic operation, then words such as `u8`, `d16`, `hi` and `2addr`.

use super::builder::{Builder, Pass, Place};
use super::exchange::Edges;
use super::{BAD_OPERAND, Lowered, NOT_SIMULATED};
use crate::decode::{Addressing, Lds, Operand, VectorMemory};
use crate::ops::atomic::Atomic;
use crate::ops::transfer::Routines;
use crate::ops::{Type, exchange, modifier, space};
use crate::step::{Operands, Transfer};
use crate::strict::{Part, Use};
use crate::wave::{row, sgpr};

const ZERO: Place = Place::Shared(row::ZERO);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    Store,
    Atomic(Atomic),
}

/// What a mnemonic says.
#[derive(Debug, Clone, Copy)]
struct Shape {
    kind: Kind,
    bytes: u8,
    signed: bool,
    /// For an access to half of a register, the bit at which it starts.
    half: Option<u32>,
    /// Whether each lane's address is four times its number.
    by_lane: bool,
    /// For an access to two addresses, the unit of its offsets, in elements.
    pair_stride: Option<i32>,
    /// Whether an LDS atomic returns the old value.
    returns: bool,
}

impl Shape {
    fn of(mnemonic: &str) -> Option<Self> {
        // A pair of 16-bit numbers is a word.
        let joined =
            [("pk_add", "pkadd"), ("cond_sub", "condsub"), ("_bf16", "_b32"), ("_f16", "_f32")];
        let mnemonic =
            joined.iter().fold(mnemonic.to_owned(), |name, (from, to)| name.replace(from, to));
        if mnemonic.contains("_tr_") || mnemonic.contains("_ordered_") {
            return None;
        }
        let mut words = mnemonic.split('_').skip(1).filter(|word| *word != "atomic");
        let (verb, words) = (words.next()?, words.collect::<Vec<_>>());
        let has = |word| words.contains(&word);
        let (format, bits) = words.iter().find_map(|word| {
            Some((*word, word.strip_prefix(['b', 'u', 'i', 'f'])?.parse::<u8>().ok()?))
        })?;
        let kind = match verb {
            "load" => Kind::Load,
            "store" => Kind::Store,
            _ => Kind::Atomic(Atomic::named(verb, format)?),
        };
        Some(Shape {
            kind,
            bytes: bits / 8,
            signed: format.starts_with('i'),
            half: has("d16").then_some(if has("hi") { 16 } else { 0 }),
            by_lane: has("addtid"),
            pair_stride: has("2addr").then_some(if has("stride64") { 64 } else { 1 }),
            returns: has("rtn"),
        })
    }

    fn words(&self) -> u8 {
        self.bytes.div_ceil(4)
    }

    /// The registers from `first` that hold its data, or take its result.
    fn operand(&self, first: u8, written: bool) -> Use {
        let part = match self.half {
            Some(at) => Part::half(at != 0),
            None if self.bytes < 4 && !written => Part::Low,
            None => Part::Whole,
        };
        Use { first, count: self.words(), part, written }
    }
}

/// One access per lane.
#[derive(Clone, Copy)]
struct Access {
    routines: Routines,
    shape: Shape,
    address: Place,
    upper: Place,
    transfer: Transfer,
    /// Where the value read goes, if anywhere.
    dst: Option<Place>,
    data: [Place; 2],
    /// The GLC bit.
    coherent: bool,
}

impl Access {
    fn new(routines: fn(u8) -> Routines, shape: Shape, offset: i32) -> Self {
        let routines = routines(shape.bytes);
        let transfer = Transfer {
            offset,
            upper: row::ZERO,
            bytes: shape.bytes,
            base: sgpr::ZERO,
            scalar_offset: sgpr::ZERO,
            atomic: if let Kind::Atomic(atomic) = shape.kind { atomic } else { Atomic::default() },
        };
        let (address, upper, data) = (ZERO, ZERO, [ZERO; 2]);
        Access { routines, shape, address, upper, transfer, dst: None, data, coherent: false }
    }
}

impl Builder<'_> {
    pub fn vector_memory(&mut self, mnemonic: &str, instruction: &VectorMemory) -> Lowered {
        // Only strict mode has caches, and it goes by the instruction's facts.
        if matches!(mnemonic, "buffer_gl0_inv" | "buffer_gl1_inv") {
            return Ok(());
        }
        let shape = Shape::of(mnemonic).ok_or(NOT_SIMULATED)?;
        let mut access = self.addressed(shape, instruction)?;
        let VectorMemory { dst, data, coherent, .. } = *instruction;
        access.coherent = coherent;
        let second = data.checked_add(shape.words());
        self.attach_registers(&mut access, coherent, dst, data, second)?;
        self.polls += u32::from(coherent && shape.kind != Kind::Store);
        self.each_pass(|this, pass| {
            this.access(pass, &access);
            Ok(())
        })
    }

    fn addressed(&mut self, shape: Shape, instruction: &VectorMemory) -> Lowered<Access> {
        let new = |routines: fn(u8) -> Routines| Access::new(routines, shape, instruction.offset);
        let mut wide = |routines: fn(u8) -> Routines, first: u8| {
            let address = self.vgprs(first, 2)?;
            Ok(Access { address, upper: Place::Vgpr(first + 1), ..new(routines) })
        };
        match instruction.addressing {
            Addressing::Flat { address } => wide(Routines::of::<space::Flat>, address),
            Addressing::Global { base: Operand::Null, address } if !shape.by_lane => {
                wide(Routines::of::<space::Global>, address)
            }
            Addressing::Global { base, address } => {
                let address = self.optional((!shape.by_lane).then_some(address))?;
                let mut access = Access { address, ..new(Routines::of::<space::Global>) };
                access.transfer.base = self.scalar_register(base, Type::U64)?;
                Ok(access)
            }
            Addressing::Scratch { base, address } => {
                let mut access = Access {
                    address: self.optional(address)?,
                    ..new(Routines::of::<space::Scratch>)
                };
                access.transfer.scalar_offset = self.scalar_register(base, Type::U32)?;
                Ok(access)
            }
            Addressing::Buffer { resource, scalar_offset, index, offset } => {
                let (address, upper) = (self.optional(offset)?, self.optional(index)?);
                let mut access =
                    Access { address, upper, ..new(Routines::of::<crate::ops::buffer::Buffer>) };
                access.transfer.base = self.sgprs(resource, 4)?;
                access.transfer.scalar_offset = self.scalar_register(scalar_offset, Type::U32)?;
                Ok(access)
            }
        }
    }

    fn optional(&mut self, register: Option<u8>) -> Lowered<Place> {
        register.map_or(Ok(ZERO), |first| self.vgprs(first, 1))
    }

    /// Checks the registers that the access uses, and only those.
    fn attach_registers(
        &mut self,
        access: &mut Access,
        returns: bool,
        dst: u8,
        data: u8,
        second: Option<u8>,
    ) -> Lowered {
        let shape @ Shape { kind, .. } = access.shape;
        if kind == Kind::Load || kind != Kind::Store && returns {
            access.dst = Some(self.vector_operand(shape.operand(dst, true))?);
        }
        if kind != Kind::Load {
            access.data[0] = self.vector_operand(shape.operand(data, false))?;
        }
        if access.transfer.atomic.takes_second_datum() {
            access.data[1] = self.vgprs(second.ok_or(BAD_OPERAND)?, shape.words())?;
        }
        Ok(())
    }

    fn access(&mut self, pass: Pass, access: &Access) {
        let Access { routines, shape, .. } = *access;
        let address = match shape.by_lane {
            true => self.evaluate(pass, &exchange::lane_offsets(4), &[]),
            false => pass.row(access.address),
        };
        let [mut data, second] = access.data.map(|place| pass.row(place));
        if shape.kind == Kind::Store && shape.half == Some(16) {
            data = self.derive(modifier::ZERO_EXTEND, data, [0, 16]);
        }
        let extends = shape.signed && shape.bytes < 4;
        let mut loaded = match access.dst {
            Some(dst) if !extends && shape.half.is_none() => pass.row(dst),
            _ => self.temporary_rows(shape.words()),
        };
        let [load, store, atomic] = routines.inspections;
        let (routine, inspection) = match shape.kind {
            Kind::Load => (routines.load, load),
            Kind::Store => (routines.store, store),
            Kind::Atomic(_) => (routines.atomic, atomic),
        };
        let transfer = Transfer { upper: pass.row(access.upper), ..access.transfer };
        let constants = [access.coherent.into(), 0];
        let operands =
            Operands { transfer, constants, ..pass.operands(loaded, &[address, data, second]) };
        if self.strict().is_some() {
            for routine in [inspection.before, routine, inspection.after] {
                self.emit(routine, operands);
            }
        } else {
            self.emit(routine, operands);
        }

        let Some(dst) = access.dst.map(|dst| pass.row(dst)) else { return };
        if extends {
            loaded =
                self.derive(modifier::SIGN_EXTEND, loaded, [32 - 8 * u32::from(shape.bytes); 2]);
        }
        if let Some(at) = shape.half {
            self.emit(
                modifier::INSERT,
                Operands { constants: [0, at], ..pass.operands(dst, &[loaded]) },
            );
        } else if extends {
            self.copy(pass, dst, loaded);
        }
    }

    pub fn lds(&mut self, mnemonic: &str, instruction: &Lds) -> Lowered {
        match mnemonic {
            // HIP runs it before a cooperative launch on gfx10. Only instructions that fault here could see its effect.
            "ds_gws_init" => return self.vgprs(instruction.address, 1).map(drop),
            _ if instruction.global => return Err(NOT_SIMULATED),
            "ds_nop" => return Ok(()),
            "ds_swizzle_b32" | "ds_permute_b32" | "ds_bpermute_b32" | "ds_bpermute_fi_b32" => {
                return self.lds_shuffle(mnemonic, instruction);
            }
            _ => {}
        }
        let shape = Shape::of(mnemonic).ok_or(NOT_SIMULATED)?;
        let Lds { dst, address, data, offset, .. } = *instruction;
        let mut first = Access::new(Routines::of::<space::Lds>, shape, offset.into());
        if shape.by_lane {
            first.transfer.scalar_offset = self.low_half_of_m0()?;
        } else {
            first.address = self.vgprs(address, 1)?;
        }
        self.attach_registers(&mut first, shape.returns, dst, data[0], Some(data[1]))?;
        let Some(stride) = shape.pair_stride else {
            return self.each_pass(|this, pass| {
                this.access(pass, &first);
                Ok(())
            });
        };

        let mut second = first;
        let next = if first.dst.is_some() {
            dst.checked_add(shape.words()).ok_or(BAD_OPERAND)?
        } else {
            0
        };
        self.attach_registers(&mut second, shape.returns, next, data[1], None)?;
        [first.transfer.offset, second.transfer.offset] =
            offset.to_le_bytes().map(|offset| i32::from(offset) * stride * i32::from(shape.bytes));
        // The first access must not overwrite what the second reads.
        let overwritten = |register: u8| first.dst.is_some() && (dst..next).contains(&register);
        let clobbers = overwritten(address) || shape.kind != Kind::Load && first.dst.is_some();
        self.each_pass(|this, pass| {
            let held =
                first.dst.filter(|_| clobbers).map(|dst| (dst, this.temporary_rows(shape.words())));
            let dst = held.map(|(_, rows)| Place::Shared(rows)).or(first.dst);
            this.access(pass, &Access { dst, ..first });
            this.access(pass, &second);
            if let Some((dst, rows)) = held {
                for word in 0..u16::from(shape.words()) {
                    this.copy(pass, pass.row(dst) + word, rows + word);
                }
            }
            Ok(())
        })
    }

    /// The instructions that use LDS's crossbar, but none of its memory.
    fn lds_shuffle(&mut self, mnemonic: &str, instruction: &Lds) -> Lowered {
        let (dst, address) =
            (self.results(instruction.dst, 1)?, self.vgprs(instruction.address, 1)?);
        let (data, pattern) = match mnemonic {
            "ds_swizzle_b32" => (address, exchange::swizzle(instruction.offset)),
            _ => (self.vgprs(instruction.data[0], 1)?, exchange::addressed(instruction.offset)),
        };
        self.each_pass(|this, pass| {
            let [dst, address, data] = [dst, address, data].map(|place| pass.row(place));
            if mnemonic == "ds_permute_b32" {
                let receivers = this.evaluate(pass, &pattern, &[address]);
                this.emit(exchange::SCATTER, pass.operands(dst, &[data, receivers]));
            } else {
                let edges = if mnemonic.contains("_fi_") { Edges::ANY } else { Edges::ZERO };
                let (row, _) = this.shuffle(pass, data, &pattern, &[address], edges);
                this.copy(pass, dst, row);
            }
            Ok(())
        })
    }
}
