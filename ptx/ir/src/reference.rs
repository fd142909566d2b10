//! Module-scope `.texref`, `.samplerref` and `.surfref` variables.

use ptx_parser::ast::{self, Initializer, StateSpace};

use crate::diagnostic::{Fault, Result};
use crate::interface::{Variable, VariableSpace};
use crate::layout::Layout;
use crate::texture::{AddressMode, Descriptor, Reference};

pub(crate) const LAYOUT: Layout =
    Layout { size: Descriptor::BYTES as u64, align: Descriptor::BYTES as u64, stride: 1 };

/// The variable that holds a reference's descriptor. Only a sampler's initialiser counts: as on
/// NVIDIA's driver, a texture or a surface is what the program binds to it.
pub(crate) fn variable(name: &str, ty: Reference, syntax: &ast::Variable<'_>) -> Result<Variable> {
    if syntax.space != StateSpace::Global {
        return Err(Fault::malformed(format!("a `.{}` must be `.global`", ty.type_name())));
    }
    let initial = match ty {
        Reference::Sampler => sampler(syntax.initializer.as_ref())?.to_bytes(),
        Reference::Texture | Reference::Surface => Vec::new(),
    };
    Ok(Variable {
        name: ty.variable(name),
        space: VariableSpace::Global,
        size: LAYOUT.size,
        align: LAYOUT.align,
        managed: false,
        initial,
        pointers: Vec::new(),
    })
}

fn sampler(initializer: Option<&Initializer<'_>>) -> Result<Descriptor> {
    let misfit = || Fault::malformed("the initialiser does not fit a sampler");
    let address_modes = [AddressMode::Clamp as u32; 3];
    let mut sampler = Descriptor { address_modes, detail: [0, i32::MAX], ..Descriptor::default() };
    let fields = match initializer {
        None => return Ok(sampler),
        Some(Initializer::List(fields)) => fields,
        Some(_) => return Err(misfit()),
    };
    for field in fields {
        let Initializer::Field(name, value) = field else { return Err(misfit()) };
        let field = match name {
            "force_unnormalized_coords" => &mut sampler.unnormalizes,
            "filter_mode" => &mut sampler.blends_texels,
            "addr_mode_0" => &mut sampler.address_modes[0],
            "addr_mode_1" => &mut sampler.address_modes[1],
            "addr_mode_2" => &mut sampler.address_modes[2],
            _ => return Err(misfit()),
        };
        *field = match *value {
            Initializer::Constant(number) => number.integer().ok_or_else(misfit)? as u32,
            Initializer::Address { name, .. } => match name {
                "nearest" | "wrap" => 0,
                "linear" | "mirror" => 1,
                "clamp_ogl" => 2,
                "clamp_to_edge" => 3,
                "clamp_to_border" => 4,
                _ => return Err(misfit()),
            },
            Initializer::List(_) | Initializer::Field(..) => return Err(misfit()),
        };
    }
    Ok(sampler)
}
