//! The backend API, by which a program describes a graph of operations and runs it.

use std::sync::Arc;

use cuda_abi::cudnn9::{
    cudnnBackendAttributeName_t as Name, cudnnBackendAttributeType_t as Type,
    cudnnBackendDescriptor_t as Raw, *,
};
use parking_lot::Mutex;
use zluda_common::border::Out;
use zluda_common::handles::Registry;

use super::arguments::check;
use super::arrays;
use crate::error::{Error, Result};
use crate::graph::{Descriptor, Value, element_size};
use crate::handle::Handle;

/// A descriptor that is set as another's attribute is shared, and copied if it then changes.
static DESCRIPTORS: Registry<Mutex<Arc<Descriptor>>> = Registry::new();

fn slot(name: &'static str, descriptor: Raw) -> Result<Arc<Mutex<Arc<Descriptor>>>> {
    DESCRIPTORS.get(descriptor).ok_or(Error::Argument(name, "is not a live descriptor"))
}

fn current(name: &'static str, descriptor: Raw) -> Result<Arc<Descriptor>> {
    Ok(slot(name, descriptor)?.lock().clone())
}

pub fn cudnnBackendCreateDescriptor(kind: cudnnBackendDescriptorType_t, made: Out<Raw>) -> Result {
    made.require()?;
    Ok(made.set(DESCRIPTORS.insert(Mutex::new(Arc::new(Descriptor::new(kind)?))))?)
}

pub fn cudnnBackendDestroyDescriptor(descriptor: Raw) -> Result {
    check(DESCRIPTORS.remove(descriptor).is_some(), "descriptor", "is not live")
}

pub fn cudnnBackendFinalize(descriptor: Raw) -> Result {
    Arc::make_mut(&mut slot("descriptor", descriptor)?.lock()).finalize()
}

pub unsafe fn cudnnBackendSetAttribute(
    descriptor: Raw,
    name: Name,
    given: Type,
    count: i64,
    elements: *const c_void,
) -> Result {
    let slot = slot("descriptor", descriptor)?;
    slot.lock().check_setting(name, given, count)?;
    // SAFETY: the caller states the type and the number of the elements.
    let bytes =
        unsafe { arrays::read(elements.cast::<u8>(), count as usize * element_size(given)) }?;
    let value = match given {
        Type::CUDNN_TYPE_BACKEND_DESCRIPTOR => {
            let handles = bytes
                .as_chunks()
                .0
                .iter()
                .map(|it| std::ptr::without_provenance_mut(usize::from_ne_bytes(*it)));
            Value::Parts(handles.map(|it| current("an element", it)).collect::<Result<_>>()?)
        }
        _ => Value::Plain(given, bytes.into()),
    };
    Arc::make_mut(&mut slot.lock()).set(name, value);
    Ok(())
}

/// Descriptors are copied into those that the caller has made. With no room, it tells how many
/// elements there are.
pub unsafe fn cudnnBackendGetAttribute(
    descriptor: Raw,
    name: Name,
    wanted: Type,
    room: i64,
    count: Out<i64>,
    elements: *mut c_void,
) -> Result {
    let value = current("descriptor", descriptor)?.get(name, wanted)?;
    check(room >= 0, "requestedElementCount", "is negative")?;
    let given = if elements.is_null() { 0 } else { value.count().min(room as usize) };
    match &value {
        Value::Plain(_, bytes) => {
            let size = (given * element_size(wanted)) as c_int;
            // SAFETY: the caller states the type of the elements, and the room for them.
            unsafe { arrays::write(elements.cast(), size, bytes.iter().copied()) }?;
        }
        Value::Parts(parts) => {
            // SAFETY: as above.
            let handles = unsafe { arrays::read(elements.cast::<Raw>(), given) }?;
            for (&handle, part) in handles.iter().zip(parts) {
                let slot = slot("an element", handle)?;
                let target = &mut *slot.lock();
                check(target.kind == part.kind, "an element", "is a descriptor of another type")?;
                *target = part.clone();
            }
        }
    }
    count.set_if_wanted(if given == 0 { value.count() } else { given } as i64);
    Ok(())
}

pub fn cudnnBackendExecute(handle: cudnnHandle_t, plan: Raw, pack: Raw) -> Result {
    let (plan, pack) = (current("executionPlan", plan)?, current("variantPack", pack)?);
    let (program, bindings) = (
        plan.program(cudnnBackendDescriptorType_t::CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?,
        pack.bindings()?,
    );
    // SAFETY: the pack has the host address of each tensor that is passed by value.
    Handle::plan(handle, |planner, work| unsafe { program.run(planner, work, bindings) })
}
