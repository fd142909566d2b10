//! The driver's private tables, which `cuGetExportTable` hands to NVIDIA's runtime and libraries.
//! The names are ours. A function in a table is traced as `NAME[slot]`.

/// The table whose address the handshake signs.
pub const CORE: &str = "CORE";
/// The table of the handshake.
pub const HANDSHAKE: &str = "HANDSHAKE";
/// The one table that does not begin with its size.
pub const STORE: &str = "STORE";

const NAMES: [(u128, &str); 8] = [
    (0x6bd5fb6c_5bf4e74a_8987d939_12fd9df9, CORE),
    (0xa094798c_2e742e74_93f20800_200c0a66, "HOOKS"),
    (0x42d85a81_23f6cb47_8298f6e7_8a3aecdc, "TLS"),
    (0xc693336e_1121df11_a8c368f3_55d89593, STORE),
    (0xd4082055_bde6704b_8d34ba12_3c66e1f2, HANDSHAKE),
    (0x263e8860_7cd26143_92f6bbd5_006dfa7e, "GREEN"),
    (0x21318c60_97143248_8ca641ff_7324c8f2, "TOOLS"),
    (0xf8cff951_21468b4e_b9e2fb46_9e7c0dd9, "LOG"),
];

/// The slots whose meaning is known. They are the ones that our driver implements.
pub(super) const ROWS: &[&str] = &[
    "CORE[2]|CUresult|context:*mut CUcontext|device:CUdevice",
    "CORE[6]|CUresult|module:*mut CUmodule|image:*const c_void|a3:usize|a4:usize|a5:c_uint",
    "CORE[7]|CUresult|image:*const c_void",
    "CORE[12]|CUresult",
    "HOOKS[2]|()|switches:*mut *mut c_void|count:*mut usize",
    "HOOKS[6]|()|switches:*mut *mut c_void|count:*mut usize",
    "TLS[2]|CUresult|context:*mut CUcontext",
    "STORE[0]|CUresult|context:CUcontext|key:*mut c_void|value:*mut c_void|destructor:*mut c_void",
    "STORE[1]|CUresult|context:CUcontext|key:*mut c_void",
    "STORE[2]|CUresult|value:*mut *mut c_void|context:CUcontext|key:*mut c_void",
    "GREEN[2]|CUresult|context:CUcontext|isGreen:*mut c_uint|primary:*mut c_void",
    "GREEN[3]|CUresult",
    "HANDSHAKE[1]|CUresult|question:c_uint|time:u64|answer:*mut CUuuid",
];

/// The name of the table with that key: one of ours, or the key's first four bytes.
pub fn table_name(key: [u8; 16]) -> String {
    let key = u128::from_be_bytes(key);
    let known = NAMES.iter().find(|(known, _)| *known == key);
    known.map_or_else(|| format!("TABLE_{:08x}", key >> 96), |(_, name)| (*name).to_owned())
}

/// For a function in a private table: whether our driver does its job, or `None` if our driver
/// does not have that table at all. NVIDIA's code asks before it uses a table, and can often do without.
pub(crate) fn is_implemented(function: &str) -> Option<bool> {
    let table = function.split('[').next()?;
    // The other hooks are called only under a profiler, which needs tables that we refuse.
    if table == "HOOKS" {
        return Some(true);
    }
    (table != "LOG" && NAMES.iter().any(|(_, name)| *name == table))
        .then(|| ROWS.iter().any(|row| row.split('|').next() == Some(function)))
}
