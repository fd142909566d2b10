//! Compares a program's `label: answer` lines with those that it printed on NVIDIA's libraries.

/// Whether a line is the recorded one, but for two kinds of word that `libraries/calls.h` prints.
fn agrees(ours: &str, theirs: &str) -> bool {
    let word_agrees = |(ours, theirs): (&str, &str)| {
        let number = |word: &str| {
            word.split_once('±').and_then(|(value, bound)| {
                Some((value.parse::<f64>().ok()?, bound.parse::<f64>().ok()?))
            })
        };
        match (number(ours).zip(number(theirs)), ours.split_once('=').zip(theirs.split_once('='))) {
            (Some(((ours, _), (theirs, bound))), _) => (ours - theirs).abs() <= bound,
            // A wrong argument that NVIDIA's library does not check may be refused, but not followed.
            (_, Some(((place, answer), (same, "ok" | "crash" | "EXECUTION_FAILED")))) => {
                place == same && answer != "crash"
            }
            _ => ours == theirs,
        }
    };
    ours.split(' ').count() == theirs.split(' ').count()
        && ours.split(' ').zip(theirs.split(' ')).all(word_agrees)
}

/// Asserts that `actual` has the lines of `recorded`. Where NVIDIA's library crashed, ours must
/// answer `instead_of_crash`.
#[track_caller]
pub fn assert_as_recorded(actual: &str, recorded: &str, instead_of_crash: &str) {
    let expected = recorded.replace(": crash\n", &format!(": {instead_of_crash}\n"));
    let pairs = actual.lines().zip(expected.lines());
    let differences: String = pairs
        .filter(|(ours, theirs)| !agrees(ours, theirs))
        .map(|(ours, theirs)| format!("  ours: {ours}\nNVIDIA: {theirs}\n"))
        .collect();
    assert!(differences.is_empty(), "answers differ:\n{differences}");
    assert_eq!(actual.lines().count(), expected.lines().count(), "the number of answers differs");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recording_says_how_far_a_number_may_be_off_and_what_may_be_refused() {
        assert!(agrees("y: 1.04±0 0=BAD_PARAM 1=ok", "y: 1±0.05 0=crash 1=ok"));
        for (ours, theirs) in [
            ("1.06±9", "1±0.05"),
            ("NaN±0", "1±0.05"),
            ("0=ok", "0=BAD_PARAM"),
            ("0=crash", "0=crash"),
            ("y: 1", "y: 1 2"),
        ] {
            assert!(!agrees(ours, theirs), "{ours}");
        }
    }
}
