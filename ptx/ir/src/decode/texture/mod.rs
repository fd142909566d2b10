//! `tex`, `tld4`, `txq`, `suq` and `istypep`, and the operands that surfaces have too.

mod surface;

use ptx_parser::ast::{self, Constant};

use super::body::Decoder;
use super::modifiers::Modifiers;
use super::operands::{Operands, Value, wrong_count};
use super::scopes::Binding;
use crate::diagnostic::{Fault, Result};
use crate::op::texture::{Geometry, Query, Read, TextureOp};
use crate::op::{BitOp, DataOp, Logic, Op};
use crate::program::{Operand, SlotId};
use crate::texture::Reference;
use crate::types::Type::{self, B32, B64, F16, F16x2, F32, Pred, S32, U32};

const ZERO: Value = Value::Constant(Constant::Signed(0));

/// Each geometry, and whether a layer comes before its coordinates.
const GEOMETRIES: &[(&str, (Geometry, bool))] = &[
    ("1d", (Geometry::Line, false)),
    ("2d", (Geometry::Planes, false)),
    ("3d", (Geometry::Volume, false)),
    ("a1d", (Geometry::Rows, true)),
    ("a2d", (Geometry::Planes, true)),
    ("cube", (Geometry::Cubes, false)),
    ("acube", (Geometry::Cubes, true)),
];

/// Those of surfaces come first.
const QUERIES: &[(&str, Query)] = &[
    ("width", Query::Size(0)),
    ("height", Query::Size(1)),
    ("depth", Query::Size(2)),
    ("channel_data_type", Query::ChannelDataType),
    ("channel_order", Query::ChannelOrder),
    ("array_size", Query::ArraySize),
    ("memory_layout", Query::MemoryLayout),
    ("normalized_coords", Query::NormalizedCoords),
    ("num_mipmap_levels", Query::NumMipmapLevels),
    ("num_samples", Query::NumSamples),
    ("force_unnormalized_coords", Query::ForceUnnormalizedCoords),
    ("filter_mode", Query::FilterMode),
    ("addr_mode_0", Query::AddrMode(0)),
    ("addr_mode_1", Query::AddrMode(1)),
    ("addr_mode_2", Query::AddrMode(2)),
];

fn axes(geometry: Geometry) -> usize {
    match geometry {
        Geometry::Line | Geometry::Rows => 1,
        Geometry::Planes => 2,
        Geometry::Volume | Geometry::Cubes => 3,
    }
}

/// The numbers that `geometry` uses, and zeros to make three. NVIDIA's assembler takes too few.
fn three(values: &[Value], geometry: Geometry) -> Result<[Value; 3]> {
    if values.len() > 4 {
        return Err(Fault::malformed("a vector does not fit the geometry"));
    }
    Ok(std::array::from_fn(|axis| {
        *values.get(axis).filter(|_| axis < axes(geometry)).unwrap_or(&ZERO)
    }))
}

fn bracketed<'a>(operand: &'a ast::Operand<'a>) -> Result<Operands<'a>> {
    match operand {
        ast::Operand::Memory(parts) => Ok(parts),
        _ => Err(Fault::malformed("expected a texture or a surface in brackets")),
    }
}

impl<'a> Decoder<'a, '_> {
    pub fn texture(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        match m.opcode {
            "tex" | "tld4" => self.texture_read(m, operands),
            "txq" | "suq" => self.texture_query(m, operands),
            "istypep" => {
                let reference = m.required(&Reference::TYPES)?;
                m.finish()?;
                self.emit(Op::Texture(TextureOp::Is(reference)), operands)
            }
            _ => self.surface(m, operands),
        }
    }

    /// A kernel's parameter of the reference type `ty`, for which a launch passes an object.
    pub fn handle_in(&mut self, slot: SlotId, ty: &str) -> Binding<'a> {
        let (handle, tag) =
            (self.function.new_register(B64), Reference::of_type(ty).map_or(0, Reference::tag));
        self.load_registers(slot, handle, 1);
        let inputs = vec![Operand::Register(handle), Operand::Immediate(tag)];
        self.push(Op::Bits(BitOp::Logic(Logic::Or), B64), vec![Some(handle)], inputs);
        Binding::Registers(handle, 1)
    }

    /// A register, or a reference of one of the `allowed` types.
    fn handle(&mut self, syntax: &'a ast::Operand<'a>, allowed: &[Reference]) -> Result<Value> {
        match self.scalar(syntax)? {
            handle @ Value::Known(Operand::Register(_)) => Ok(handle),
            handle @ Value::Known(Operand::Address(_, tag))
                if allowed.iter().any(|it| it.tag() == tag as u64) =>
            {
                Ok(handle)
            }
            _ => {
                let ty = allowed[0].type_name();
                Err(Fault::malformed(format!("expected a `.{ty}` or a 64-bit register")))
            }
        }
    }

    /// A layer and three coordinates.
    fn position(
        &mut self,
        syntax: &'a ast::Operand<'a>,
        (geometry, is_layered): (Geometry, bool),
    ) -> Result<[Value; 4]> {
        let values = self.vector(syntax)?;
        let (layer, coordinates) = match values.split_first() {
            Some((&layer, coordinates)) if is_layered => (layer, coordinates),
            _ => (ZERO, &values[..]),
        };
        three(coordinates, geometry).map(|[x, y, z]| [layer, x, y, z])
    }

    fn texture_read(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        if m.flag("2dms") || m.flag("a2dms") {
            return Err(Fault::unsupported("CUDA cannot create a multisample texture"));
        }
        let (read, (geometry, is_layered), result) = read_modifiers(m)?;
        let [destination, source, rest @ ..] = operands else { return Err(wrong_count()) };
        let (texture, sampler, coordinates) = match bracketed(source)? {
            [texture, coordinates] => (texture, None, coordinates),
            [texture, sampler, coordinates] => (texture, Some(sampler), coordinates),
            _ => return Err(wrong_count()),
        };
        let texture = self.handle(texture, &[Reference::Texture])?;
        let sampler = sampler.map_or(Ok(texture), |it| self.handle(it, &[Reference::Sampler]))?;
        let position = self.position(coordinates, (geometry, is_layered))?;

        let (detail, rest) = match (read, rest) {
            (Read::Level | Read::FetchLevel, [level, rest @ ..]) => {
                (vec![self.scalar(level)?], rest)
            }
            (Read::Gradients, [across, down, rest @ ..]) => {
                let gradients = [self.vector(across)?, self.vector(down)?];
                let gradients = [three(&gradients[0], geometry)?, three(&gradients[1], geometry)?];
                (gradients.concat(), rest)
            }
            (Read::Base | Read::Fetch | Read::Gather(_), _) => (Vec::new(), rest),
            _ => return Err(wrong_count()),
        };
        let offsets = self.offsets(rest, read, geometry)?;
        let inputs = [&[texture, sampler][..], &position, &offsets, &detail].concat();

        let (results, resident) = match destination {
            ast::Operand::Pair(pair) => (self.vector(&pair[0])?, self.scalar(&pair[1])?),
            _ => (self.vector(destination)?, Value::Sink),
        };
        self.emit_values(Op::Texture(TextureOp::Read(read, geometry, result)), results, inputs)?;
        if matches!(resident, Value::Sink) {
            return Ok(());
        }
        // There are no sparse arrays, so every texel is resident.
        let truth = Value::Constant(Constant::Signed(1));
        self.emit_values(Op::Data(DataOp::Move(1), Pred), vec![resident], vec![truth])
    }

    /// The offsets among the last operands. A depth after them is checked and dropped: no sampler
    /// that CUDA creates compares, so NVIDIA's GPUs give the texels too. A cube has no offsets.
    fn offsets(
        &mut self,
        rest: Operands<'a>,
        read: Read,
        geometry: Geometry,
    ) -> Result<[Value; 3]> {
        let is_fetch = matches!(read, Read::Fetch | Read::FetchLevel);
        let (offsets, depth) = match rest {
            [] => (None, None),
            [only]
                if is_fetch
                    || matches!(only, ast::Operand::Vector(_))
                    || self.vector(only)?.len() > 1 =>
            {
                (Some(only), None)
            }
            [depth] => (None, Some(depth)),
            [offsets, depth] if !is_fetch => (Some(offsets), Some(depth)),
            _ => return Err(wrong_count()),
        };
        depth.map(|depth| self.input(depth, F32, false)).transpose()?;
        match offsets.filter(|_| geometry != Geometry::Cubes) {
            None => Ok([ZERO; 3]),
            Some(offsets) => three(&self.vector(offsets)?, geometry),
        }
    }

    fn texture_query(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let has_level = m.opcode == "txq" && m.flag("level");
        let (queries, allowed): (_, &[_]) = match m.opcode {
            "suq" => (&QUERIES[..7], &[Reference::Surface]),
            _ if has_level => (&QUERIES[..3], &[Reference::Texture]),
            _ => (QUERIES, &[Reference::Texture, Reference::Sampler]),
        };
        let query = m.required(queries)?;
        m.ty(&[&[B32]])?;
        m.finish()?;
        let (result, source, level) = match (operands, has_level) {
            ([result, source], false) => (result, source, ZERO),
            ([result, source, level], true) => (result, source, self.scalar(level)?),
            _ => return Err(wrong_count()),
        };
        let [handle] = bracketed(source)? else { return Err(wrong_count()) };
        let (result, handle) = (self.scalar(result)?, self.handle(handle, allowed)?);
        self.emit_values(Op::Texture(TextureOp::Query(query)), vec![result], vec![handle, level])
    }
}

fn read_modifiers(m: &mut Modifiers<'_>) -> Result<(Read, (Geometry, bool), Type)> {
    let is_gather = m.opcode == "tld4";
    let read = match is_gather {
        true => Read::Gather(m.required(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?),
        false => m
            .option(&[("base", Read::Base), ("level", Read::Level), ("grad", Read::Gradients)])
            .unwrap_or(Read::Base),
    };
    let (geometry, lanes) = (m.required(GEOMETRIES)?, m.lanes());
    let result = m.ty(&[&[U32, S32, F32], if is_gather { &[] } else { &[F16, F16x2] }])?;
    let takes_integers = !is_gather && geometry.0 != Geometry::Cubes;
    let coordinate = m.ty(&[&[F32], if takes_integers { &[S32] } else { &[] }])?;
    m.finish()?;
    if lanes != if result == F16x2 { 2 } else { 4 } {
        return Err(Fault::malformed(format!("`{}` gives four values", m.opcode)));
    }
    if is_gather && !matches!(geometry.0, Geometry::Planes | Geometry::Cubes) {
        return Err(Fault::malformed("`tld4` needs one of `.2d`, `.a2d`, `.cube`, `.acube`"));
    }
    let read = match (read, coordinate) {
        (Read::Base, S32) => Read::Fetch,
        (Read::Level, S32) => Read::FetchLevel,
        // With gradients, NVIDIA's GPUs take the bits of integer coordinates for floats.
        _ => read,
    };
    Ok((read, geometry, result))
}
