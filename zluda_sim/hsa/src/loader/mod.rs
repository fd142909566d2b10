//! Executables: code objects loaded into a GPU's memory, and their symbols.
//!
//! Loading decodes no instruction; the core does that when a wave first gets there. As with AMD's
//! loader, a code object is one writable allocation, so programs can set its constants. A kernel
//! can be dispatched from the moment its executable is frozen until that is destroyed.

mod elf;

pub use elf::Refusal;

use crate::error::{Error, Result};
use crate::memory::{Block, Memory};
use crate::topology::Gpu;
use elf::{CodeObject, Export};
use parking_lot::RwLock;
use std::collections::HashMap;
use std::sync::Arc;
use zluda_sim_isa::Kernel;

/// What the name of a kernel's descriptor ends with.
const DESCRIPTOR_SUFFIX: &str = ".kd";

/// The 64 bytes that describe a kernel to the hardware.
#[derive(Debug, Clone, Copy)]
pub struct Descriptor([u8; 64]);

impl Descriptor {
    pub fn lds_bytes(&self) -> u32 {
        self.word(0)
    }

    pub fn scratch_bytes(&self) -> u32 {
        self.word(1)
    }

    pub fn kernarg_bytes(&self) -> u32 {
        self.word(2)
    }

    pub fn wave_size(&self) -> u32 {
        if self.word(14) & (1 << 10) != 0 { 32 } else { 64 }
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        self.word(14) & (1 << 11) != 0
    }

    fn word(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[index])
    }
}

#[derive(Debug)]
pub struct LoadedKernel {
    /// Its symbol without the descriptor's suffix.
    pub name: String,
    pub descriptor: Descriptor,
    pub code: Kernel,
    /// Keeps the code in memory while a dispatch runs.
    _image: Arc<Block>,
}

#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    pub gpu: &'static Gpu,
    pub address: u64,
    pub size: usize,
    /// Whether the code object declares it constant.
    pub read_only: bool,
    /// `None` for a variable.
    pub kernel: Option<Arc<LoadedKernel>>,
}

#[derive(Debug, Default)]
struct Executable {
    frozen: bool,
    images: Vec<Arc<Block>>,
    /// Symbol handles, by the GPU's index and the name.
    symbols: HashMap<(usize, String), u64>,
}

#[derive(Debug, Default)]
struct Tables {
    last_handle: u64,
    executables: HashMap<u64, Executable>,
    symbols: HashMap<u64, Arc<Symbol>>,
    /// What can be dispatched, by the descriptor's address.
    kernels: HashMap<u64, Arc<LoadedKernel>>,
}

impl Tables {
    fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    fn executable(&self, handle: u64) -> Result<&Executable> {
        self.executables.get(&handle).ok_or(Error::InvalidExecutable)
    }

    fn unfrozen(&mut self, handle: u64) -> Result<&mut Executable> {
        let executable = self.executables.get_mut(&handle).ok_or(Error::InvalidExecutable)?;
        if executable.frozen { Err(Error::FrozenExecutable) } else { Ok(executable) }
    }

    fn find(&self, executable: u64, gpu: &Gpu, name: &str) -> Result<u64> {
        let found = self.executable(executable)?.symbols.get(&(gpu.index, name.to_owned()));
        found.copied().ok_or(Error::InvalidSymbolName)
    }

    /// Adds all of `symbols` or none.
    fn define(&mut self, executable: u64, symbols: Vec<Symbol>) -> Result<()> {
        self.unfrozen(executable)?;
        if symbols.iter().any(|symbol| self.find(executable, symbol.gpu, &symbol.name).is_ok()) {
            return Err(Error::AlreadyDefined);
        }
        for symbol in symbols {
            let (key, handle) = ((symbol.gpu.index, symbol.name.clone()), self.new_handle());
            self.unfrozen(executable)?.symbols.insert(key, handle);
            self.symbols.insert(handle, Arc::new(symbol));
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub struct Loader(RwLock<Tables>);

impl Loader {
    pub fn create(&self) -> u64 {
        let mut tables = self.0.write();
        let handle = tables.new_handle();
        tables.executables.insert(handle, Executable::default());
        handle
    }

    /// Gives the address of a variable that code objects loaded later leave undefined.
    pub fn define(
        &self,
        executable: u64,
        gpu: &'static Gpu,
        name: &str,
        address: u64,
    ) -> Result<()> {
        let symbol =
            Symbol { name: name.to_owned(), gpu, address, size: 0, read_only: false, kernel: None };
        self.0.write().define(executable, vec![symbol])
    }

    /// Returns the address of the image.
    pub fn load(
        &self,
        executable: u64,
        gpu: &'static Gpu,
        bytes: &[u8],
        memory: &'static Memory,
    ) -> Result<u64> {
        self.0.write().unfrozen(executable)?;
        // The ELF reader wants its structures aligned, which a code object in a bundle need not be.
        let aligned = (!bytes.as_ptr().cast::<u64>().is_aligned()).then(|| bytes.to_vec());
        let object = CodeObject::parse(aligned.as_deref().unwrap_or(bytes), gpu.board)?;
        let size = object.image_size()?;
        let block = Arc::new(memory.allocate_zeroed(gpu, size)?);
        let base = block.address();
        // SAFETY: the block has `size` bytes, and nobody else knows of it yet.
        let image = unsafe { std::slice::from_raw_parts_mut(base as *mut u8, size) };
        object.lay_out(image, |name| {
            Some(self.symbol(self.find(executable, gpu, name).ok()?).ok()?.address)
        })?;

        let code = object.code()?;
        let symbol = |Export { name, offsets, read_only }| -> Result<Symbol> {
            let address = base + offsets.start as u64;
            let kernel = |name: &str| -> Result<_> {
                let descriptor = image[offsets.clone()].try_into();
                let short = Refusal::Invalid("a kernel descriptor does not have 64 bytes");
                Ok(Arc::new(LoadedKernel {
                    name: name.to_owned(),
                    descriptor: Descriptor(descriptor.map_err(|_| short)?),
                    code: Kernel::new(address, base + code.start as u64..base + code.end as u64),
                    _image: block.clone(),
                }))
            };
            let kernel = name.strip_suffix(DESCRIPTOR_SUFFIX).map(kernel).transpose()?;
            Ok(Symbol { name, gpu, address, size: offsets.len(), read_only, kernel })
        };
        let symbols = object.exports()?.into_iter().map(symbol).collect::<Result<_>>()?;

        let mut tables = self.0.write();
        tables.define(executable, symbols)?;
        tables.unfrozen(executable)?.images.push(block);
        Ok(base)
    }

    pub fn freeze(&self, executable: u64) -> Result<()> {
        let tables = &mut *self.0.write();
        tables.unfrozen(executable)?.frozen = true;
        for handle in tables.executables[&executable].symbols.values() {
            let symbol = &tables.symbols[handle];
            tables.kernels.extend(symbol.kernel.clone().map(|kernel| (symbol.address, kernel)));
        }
        Ok(())
    }

    pub fn is_frozen(&self, executable: u64) -> Result<bool> {
        Ok(self.0.read().executable(executable)?.frozen)
    }

    pub fn destroy(&self, executable: u64) -> Result<()> {
        let mut tables = self.0.write();
        let executable = tables.executables.remove(&executable).ok_or(Error::InvalidExecutable)?;
        for handle in executable.symbols.values() {
            if let Some(symbol) = tables.symbols.remove(handle).filter(|s| s.kernel.is_some()) {
                tables.kernels.remove(&symbol.address);
            }
        }
        Ok(())
    }

    /// The handle of a symbol.
    pub fn find(&self, executable: u64, gpu: &Gpu, name: &str) -> Result<u64> {
        self.0.read().find(executable, gpu, name)
    }

    /// The handles of all symbols, in the order of their definition.
    pub fn symbols(&self, executable: u64) -> Result<Vec<u64>> {
        let mut handles: Vec<_> =
            self.0.read().executable(executable)?.symbols.values().copied().collect();
        handles.sort_unstable();
        Ok(handles)
    }

    pub fn symbol(&self, handle: u64) -> Result<Arc<Symbol>> {
        self.0.read().symbols.get(&handle).cloned().ok_or(Error::InvalidSymbol)
    }

    /// The kernel that a dispatch packet names.
    pub fn kernel(&self, descriptor: u64) -> Option<Arc<LoadedKernel>> {
        self.0.read().kernels.get(&descriptor).cloned()
    }
}
