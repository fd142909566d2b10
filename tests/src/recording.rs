//! Compares a program's `label: answer` lines with those that it printed on NVIDIA's libraries.

/// Asserts that `actual` has the lines of `recorded`. Where NVIDIA's library crashed, ours must
/// answer `instead_of_crash`.
#[track_caller]
pub fn assert_as_recorded(actual: &str, recorded: &str, instead_of_crash: &str) {
    let expected = recorded.replace(": crash\n", &format!(": {instead_of_crash}\n"));
    let pairs = actual.lines().zip(expected.lines());
    let differences: String = pairs
        .filter(|(ours, theirs)| ours != theirs)
        .map(|(ours, theirs)| format!("  ours: {ours}\nNVIDIA: {theirs}\n"))
        .collect();
    assert!(differences.is_empty(), "answers differ:\n{differences}");
    assert_eq!(actual.lines().count(), expected.lines().count(), "the number of answers differs");
}
