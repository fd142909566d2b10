//! User objects.

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::driver;
use crate::error::{Result, require};
use crate::graph::Graph;
use crate::graph::user_object::UserObject;
use crate::host_function::HostFunction;

fn references(count: c_uint) -> Result<u64> {
    require((1..=c_int::MAX as c_uint).contains(&count)).map(|()| count.into())
}

pub unsafe fn cuUserObjectCreate(
    object: Out<CUuserObject>,
    data: *mut c_void,
    destroy: CUhostFn,
    count: c_uint,
    flags: c_uint,
) -> Result {
    driver::ensure_running()?;
    object.require()?;
    require(flags == CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0)?;
    // SAFETY: the program gave this function for this data.
    Ok(object.set(UserObject::create(
        unsafe { HostFunction::new(destroy, data) }?,
        references(count)?,
    ))?)
}

pub fn cuUserObjectRetain(object: CUuserObject, count: c_uint) -> Result {
    let object = UserObject::get(object)?;
    references(count).map(|count| object.retain(count))
}

pub fn cuUserObjectRelease(object: CUuserObject, count: c_uint) -> Result {
    UserObject::get(object)?.release(references(count)?)
}

pub fn cuGraphRetainUserObject(
    graph: CUgraph,
    object: CUuserObject,
    count: c_uint,
    flags: c_uint,
) -> Result {
    let (graph, object, count) = (Graph::get(graph)?, UserObject::get(object)?, references(count)?);
    match flags {
        0 => object.retain(count),
        _ => require(flags == CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE.0)?,
    }
    graph.adopt(object, count);
    Ok(())
}

pub fn cuGraphReleaseUserObject(graph: CUgraph, object: CUuserObject, count: c_uint) -> Result {
    Graph::get(graph)?.let_go(&*UserObject::get(object)?, references(count)?)
}
