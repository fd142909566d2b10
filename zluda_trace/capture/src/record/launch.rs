//! Reads a kernel launch in any of its forms, and finds the pointers among its arguments.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cuda_abi::driver::{CUlaunchAttributeID as Attribute, *};

use super::snapshot::Snapshot;
use crate::api::{Library, host, host_array, input, out};
use crate::element::word_at;
use crate::format::{Architectures, Argument, Bytes, Kind, Launch, Region};
use crate::ptx::{Code, Fact};
use crate::{Call, Owner};

/// The PTX of one module.
struct Unit {
    text: Arc<str>,
    code: Code,
}

/// An image's PTX, or why it has none. It is kept, so that no other can take its address.
type Parsed = (Arc<[u8]>, Result<Arc<Unit>, String>);

/// The images of the kernels launched so far, by address.
#[derive(Default)]
pub struct Images(HashMap<usize, Parsed>);

/// A launch as the program asked for it.
pub struct Request {
    pub stream: u64,
    launch: Launch,
    unit: Arc<Unit>,
    owner: Owner,
}

impl Images {
    /// # Safety
    /// `call` must be the program's to `cuLaunchKernel`, its `Ex` form or its cooperative one.
    pub unsafe fn read(&mut self, call: &Call<'_>) -> Result<Request> {
        let kernel = call.kernel.context("the tracer did not see where its kernel came from")?;
        let image = kernel.image.as_ref().context("the tracer did not see its code")?;
        let (_, unit) = self
            .0
            .entry(image.as_ptr().addr())
            .or_insert_with(|| (image.clone(), parse(image).map_err(|error| format!("{error:#}"))));
        let unit = unit.as_ref().map_err(|why| anyhow!("{why}"))?;
        let signature = unit.code.interface.kernel(&kernel.name);
        let signature = signature.context("the PTX in its image lacks this kernel")?;

        let mut launch = Launch { kernel: kernel.name.clone(), ..Launch::default() };
        // SAFETY: by this function's contract, these are the launch's configuration and arguments.
        unsafe {
            let (stream, list, extra) = match *call.arguments {
                [config, _, list, extra] => (configure(&mut launch, host(config)?)?, list, extra),
                [_, x, y, z, width, height, depth, shared, stream, list, ref extra @ ..] => {
                    launch.grid = [x, y, z].map(|it| it as u32);
                    launch.block = [width, height, depth].map(|it| it as u32);
                    launch.dynamic_shared = shared as u32;
                    launch.cooperative = extra.is_empty();
                    (stream, list, extra.first().copied().unwrap_or(0))
                }
                _ => bail!("it has {} arguments", call.arguments.len()),
            };
            let values = match (list, extra) {
                (_, 0) => listed(signature, list),
                (0, _) => packed(signature, extra),
                _ => bail!("it has both a list and a buffer of arguments"),
            }?;
            let argument = |bytes| Argument { bytes: Bytes(bytes), pointers: Vec::new() };
            launch.arguments = values.into_iter().map(argument).collect();
            Ok(Request { stream, launch, unit: unit.clone(), owner: kernel.owner })
        }
    }
}

/// The units of `nvcc -rdc` are saved as the one module that they make.
fn parse(image: &[u8]) -> Result<Arc<Unit>> {
    let mut linker = ptx_ir::Linker::default();
    for unit in ptx_fatbin::Image::from_bytes(image)?.units() {
        let parsed = ptx_ir::Unit::parse(unit.name(), unit.text()?);
        parsed.and_then(|it| linker.add(it)).context("its PTX could not be read")?;
    }
    let text = linker.text();
    let code = Code::parse(&text).context("its PTX could not be read")?;
    Ok(Arc::new(Unit { text: text.into(), code }))
}

/// Gives the stream.
///
/// # Safety
/// `config` must have as many attributes as it says.
unsafe fn configure(launch: &mut Launch, config: CUlaunchConfig) -> Result<u64> {
    launch.grid = [config.gridDimX, config.gridDimY, config.gridDimZ];
    launch.block = [config.blockDimX, config.blockDimY, config.blockDimZ];
    launch.dynamic_shared = config.sharedMemBytes;
    let (list, count) = (config.attrs.expose_provenance() as u64, config.numAttrs as usize);
    // SAFETY: by this function's contract, and each id says which field of the union is set.
    unsafe {
        for CUlaunchAttribute { id, value, .. } in host_array(list, count)? {
            match id {
                Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
                    launch.cooperative = value.cooperative != 0;
                }
                Attribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                    let size = value.clusterDim;
                    launch.cluster = Some([size.x, size.y, size.z]);
                }
                // The others change only when a kernel runs, and how fast.
                _ => {}
            }
        }
    }
    Ok(config.hStream.addr() as u64)
}

/// # Safety
/// `list` must be null, or point to a pointer to each of the kernel's arguments.
unsafe fn listed(kernel: &ptx_ir::Kernel, list: u64) -> Result<Vec<Vec<u8>>> {
    // SAFETY: by this function's contract.
    unsafe {
        let places = host_array(list, kernel.parameters.len())?.into_iter().zip(&kernel.parameters);
        places.map(|(place, parameter)| host_array(place, parameter.size as usize)).collect()
    }
}

/// # Safety
/// `extra` must point to pairs of a name and a value, and then `CU_LAUNCH_PARAM_END`.
unsafe fn packed(kernel: &ptx_ir::Kernel, mut extra: u64) -> Result<Vec<Vec<u8>>> {
    let (mut buffer, mut size) = (0, 0);
    // SAFETY: by this function's contract. A size's value points to the size of the buffer.
    let mut bytes: Vec<u8> = unsafe {
        loop {
            match u32::try_from(host::<u64>(extra)?) {
                Ok(CU_LAUNCH_PARAM_END_AS_INT) => break,
                Ok(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) => buffer = host(extra + 8)?,
                Ok(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) => size = host(host(extra + 8)?)?,
                _ => bail!("its `extra` list has an unknown entry"),
            }
            extra += 16;
        }
        ensure!(buffer != 0 || kernel.parameter_bytes == 0, "its `extra` list has no buffer");
        host_array(buffer, usize::min(size, kernel.parameter_bytes as usize))?
    };
    bytes.resize(kernel.parameter_bytes as usize, 0);
    let value = |it: &ptx_ir::Parameter| bytes[it.offset as usize..][..it.size as usize].to_vec();
    Ok(kernel.parameters.iter().map(value).collect())
}

impl Request {
    /// Adds the code, the variables that the kernel names, and all that its arguments point to.
    pub fn save(self, snapshot: &mut Snapshot<'_>) -> Result<Launch> {
        /// A misaligned word below this is more likely the bytes of small integers.
        const LEAST_PACKED_POINTER: u64 = 1 << 40;
        let Self { mut launch, unit, owner, .. } = self;
        launch.code = snapshot.folder.code(&unit.text);
        let ran = architecture(snapshot.driver, owner, &launch.kernel).ok();
        launch.architectures =
            ran.map(|ran| Architectures { ran, saved: unit.code.interface.target });
        let facts = unit.code.facts(&launch.kernel);
        for variable in &unit.code.interface.variables {
            // A string, and one that the driver does not show, keeps its initial value.
            if facts.contains(&Fact::Names(variable.name.clone()))
                && variable.literal().is_none()
                && let Some(address) = find_variable(snapshot.driver, owner, &variable.name)
            {
                let kind = Kind::Variable(variable.name.clone());
                snapshot.add(&Region { address, size: variable.size, kind });
            }
        }
        for (index, Argument { bytes, pointers }) in launch.arguments.iter_mut().enumerate() {
            let mut offset = 0;
            while let Some(word) = word_at(&bytes.0, offset) {
                let is_pointer = word >= if offset % 8 == 0 { 1 } else { LEAST_PACKED_POINTER }
                    && word >> 57 == 0
                    && unit.code.reads_word(&launch.kernel, index, offset)
                    && snapshot.follow(word);
                pointers.extend(is_pointer.then_some(offset));
                offset += if is_pointer { 8 } else { 1 };
            }
        }
        Ok(launch)
    }
}

fn find_variable(driver: Library, owner: Owner, name: &str) -> Option<u64> {
    let (functions, handle) = match owner {
        Owner::Module(handle) => (&["cuModuleGetGlobal_v2"][..], handle),
        Owner::Library(handle) => (&["cuLibraryGetGlobal", "cuLibraryGetManaged"][..], handle),
    };
    let (name, mut address, mut size) = (CString::new(name).ok()?, 0_u64, 0_usize);
    let words = [out(&mut address), out(&mut size), handle as u64, input(name.as_c_str())];
    // SAFETY: all three take these arguments, and the handle is that of a kernel about to run.
    let found = functions.iter().any(|function| unsafe { driver.call(function, &words) }.is_ok());
    found.then_some(address)
}

/// The architecture for which the code that the driver runs was compiled.
fn architecture(driver: Library, owner: Owner, kernel: &str) -> Result<u32> {
    let (name, mut handle, mut version) = (CString::new(kernel)?, 0_u64, 0_u32);
    let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION.0.into();
    // The launch's own handle may be of either kind, so we ask for one whose kind we know.
    let (find, ask, owner) = match owner {
        Owner::Module(module) => ("cuModuleGetFunction", "cuFuncGetAttribute", module),
        Owner::Library(library) => ("cuLibraryGetKernel", "cuKernelGetAttribute", library),
    };
    // SAFETY: both pairs take these arguments, though a function needs no device.
    unsafe {
        let device = driver.get::<u32>("cuCtxGetDevice", &[])?;
        driver.call(find, &[out(&mut handle), owner as u64, input(name.as_c_str())])?;
        driver.call(ask, &[out(&mut version), attribute, handle, device.into()])?;
    }
    Ok(version)
}
