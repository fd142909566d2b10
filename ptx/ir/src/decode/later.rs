//! What PTX has for GPUs after sm_86. It tells valid text that we refuse from wrong text.

/// The newest version of PTX whose words are all listed here.
pub(super) const NEWEST_KNOWN_VERSION: (u32, u32) = (9, 0);
/// The latest target of which we take every instruction.
const WHOLE_TARGET: u32 = 86;

#[rustfmt::skip]
pub(super) const OPCODES: &[&str] = &[
    "wgmma", "tcgen05", "multimem", "tensormap", "mapa", "getctarank", "setmaxnreg",
];

/// Their special registers.
pub(super) const REGISTERS: &[&str] = &["%aggr_smem_size"];

/// How their modifiers begin.
#[rustfmt::skip]
const MODIFIERS: &[&str] = &[
    "cluster", "shared::cluster", "sync_restrict", "async", "bulk", "reduce", "tensor", "multicast",
    "e2m", "e3m", "e4m", "e5m", "ue4m", "ue8m", "f32x2", "oob", "rs", "kind::", "block_scale",
];

/// Opcodes, the modifiers that only later GPUs allow with them, and the words between the two.
const COMBINATIONS: &[(&[&str], &[&str], &str)] = &[
    (&["add", "sub", "fma"], &["f16", "bf16", "f32"], "of mixed precisions with"),
    (&["atom", "red"], &["f16", "f16x2", "bf16", "bf16x2"], "of vectors of"),
    (&["atom", "red"], &["b128"], "with"),
    (&["min", "max", "redux"], &["abs"], "with"),
    (&["redux"], &["f32"], "with"),
];

/// Opcodes to which they add too much to list.
const GROWN: &[&str] = &["mma", "ldmatrix", "stmatrix", "cp", "mbarrier", "fence"];

/// The form's name, if a modifier that no decoder takes may be valid all the same.
pub(super) fn form(
    opcode: &str,
    modifier: &str,
    version: (u32, u32),
    target: u32,
) -> Option<String> {
    let combination = (COMBINATIONS.iter())
        .find(|(opcodes, modifiers, _)| opcodes.contains(&opcode) && modifiers.contains(&modifier));
    let may_be_valid = version > NEWEST_KNOWN_VERSION
        || MODIFIERS.iter().any(|start| modifier.starts_with(start))
        || target > WHOLE_TARGET && (GROWN.contains(&opcode) || combination.is_some());
    let between = combination.map_or("with", |it| it.2);
    may_be_valid.then(|| format!("`{opcode}` {between} `.{modifier}`"))
}
