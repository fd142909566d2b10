//! Links images into the text of one module.

use ptx_ir::{Diagnostic, Unit};

use crate::module::text_of;
use crate::{Error, Image};

/// Why a link fails.
#[derive(Clone, Debug)]
pub enum LinkError {
    /// An input is wrong in itself.
    Input(Box<Error>),
    /// A name is defined twice, or not at all.
    Symbols(Box<Error>),
}

impl From<Error> for LinkError {
    fn from(error: Error) -> Self {
        Self::Input(Box::new(error))
    }
}

fn symbols(diagnostic: Diagnostic) -> LinkError {
    LinkError::Symbols(Box::new(diagnostic.into()))
}

/// A link in progress.
#[derive(Debug, Default)]
pub struct Linker(ptx_ir::Linker);

impl Linker {
    /// Adds each unit of `image`.
    pub fn add(&mut self, image: &Image) -> Result<(), LinkError> {
        self.add_by(image, ptx_ir::Linker::add)
    }

    /// The same for a static library.
    pub fn add_library(&mut self, image: &Image) -> Result<(), LinkError> {
        self.add_by(image, ptx_ir::Linker::add_member)
    }

    fn add_by(
        &mut self,
        image: &Image,
        add: fn(&mut ptx_ir::Linker, Unit) -> Result<(), Diagnostic>,
    ) -> Result<(), LinkError> {
        let parse = |unit: &ptx_fatbin::Unit| {
            Ok(Unit::parse(unit.name(), text_of(unit.clone())?)
                .map_err(|it| it.in_file(&unit.name()))?)
        };
        let units: Result<Vec<_>, Error> = image.0.units().iter().map(parse).collect();
        units?.into_iter().try_for_each(|it| add(&mut self.0, it).map_err(symbols))
    }

    /// The linked PTX, if all that its kernels use is defined.
    pub fn complete(&mut self) -> Result<String, LinkError> {
        self.0.take_needed().and_then(|()| self.0.require_definitions()).map_err(symbols)?;
        Ok(self.0.text())
    }

    /// The linked PTX of an image that `nvcc -rdc` has linked as machine code already, or that lacks
    /// only functions of ours.
    pub(crate) fn join(image: &Image) -> Result<String, Error> {
        let mut linker = Self::default();
        linker
            .add(image)
            .map_err(|(LinkError::Input(error) | LinkError::Symbols(error))| *error)?;
        linker.0.take_needed()?;
        Ok(linker.0.text())
    }
}
