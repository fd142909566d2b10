//! The driver function behind each function of the CUDA runtime.

use crate::environment::DRIVER;
use crate::support::{Status, Support};

/// `cudaX` calls `cuX`, but for these. Each pair gives how the two names begin; the first that fits counts.
const RENAMED: &[(&str, &str)] = &[
    ("ArrayGetInfo", "Array3DGetDescriptor"),
    ("BindSurfaceToArray", "SurfRefSetArray"),
    ("BindTexture", "TexRefSetFormat"),
    ("CreateSurfaceObject", "SurfObjectCreate"),
    ("CreateTextureObject", "TexObjectCreate"),
    ("DestroySurfaceObject", "SurfObjectDestroy"),
    ("DestroyTextureObject", "TexObjectDestroy"),
    ("DeviceDisablePeerAccess", "CtxDisablePeerAccess"),
    ("DeviceEnablePeerAccess", "CtxEnablePeerAccess"),
    ("DeviceGetSharedMemConfig", "CtxGetSharedMemConfig"),
    ("DeviceSetSharedMemConfig", "CtxSetSharedMemConfig"),
    ("FreeArray", "ArrayDestroy"),
    ("FreeAsync", "MemFreeAsync"),
    ("FreeMipmappedArray", "MipmappedArrayDestroy"),
    ("GetMipmappedArrayLevel", "MipmappedArrayGetLevel"),
    ("GetSurfaceObjectResourceDesc", "SurfObjectGetResourceDesc"),
    ("GetTextureObjectResource", "TexObjectGetResourceDesc"),
    ("GetTextureObjectTextureDesc", "TexObjectGetTextureDesc"),
    ("GraphAddMemcpyNode", "GraphAddMemcpyNode"),
    ("GraphExecMemcpyNodeSetParams", "GraphExecMemcpyNodeSetParams"),
    ("GraphMemcpyNodeSetParams", "GraphMemcpyNodeSetParams"),
    ("Malloc3DArray", "Array3DCreate"),
    ("MallocArray", "Array3DCreate"),
    ("MallocAsync", "MemAllocAsync"),
    ("MallocFromPoolAsync", "MemAllocFromPoolAsync"),
    ("MallocMipmappedArray", "MipmappedArrayCreate"),
    ("Memcpy2DArray", "Array3DGetDescriptor"),
    ("Memcpy2DFromArray", "Array3DGetDescriptor"),
    ("Memcpy2DToArray", "Array3DGetDescriptor"),
    ("MemcpyArray", "Array3DGetDescriptor"),
    ("MemcpyFromArray", "Array3DGetDescriptor"),
    ("MemcpyToArray", "Array3DGetDescriptor"),
];

/// The driver function that the runtime's `function` calls, if we implement no version of it.
pub fn missing_behind(function: &str, support: &Support) -> Option<String> {
    let name = function.strip_prefix("cuda")?.split('_').next()?;
    let renamed = RENAMED.iter().find(|(runtime, _)| name.starts_with(runtime));
    let driver = format!("cu{}", renamed.map_or(name, |(_, driver)| driver));
    let versions = ["", "_v2", "_v3", "_v4"].map(|it| support.of(DRIVER, &format!("{driver}{it}")));
    let is_missing =
        versions.contains(&Status::Missing) && !versions.contains(&Status::Implemented);
    is_missing.then_some(driver)
}
