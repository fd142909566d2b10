//! Which GPUs a program sees, and in which order.
//!
//! HIP would apply `CUDA_VISIBLE_DEVICES` itself, but to its own order and its own UUIDs.

const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// The variable's value, if it is set.
pub fn choice() -> Option<String> {
    std::env::var_os(VARIABLE).map(|it| it.to_string_lossy().into_owned())
}

/// Runs `start` with the variable listing every GPU. HIP ends the list at the first that it lacks.
pub fn hiding_choice<T>(start: impl FnOnce() -> T) -> T {
    let Some(choice) = std::env::var_os(VARIABLE) else { return start() };
    let all = Vec::from_iter((0..64).map(|number| number.to_string())).join(",");
    // SAFETY: the variable exists, so the C library only swaps one pointer, and frees no old value.
    unsafe { std::env::set_var(VARIABLE, all) };
    let started = start();
    // SAFETY: as above.
    unsafe { std::env::set_var(VARIABLE, choice) };
    started
}

pub struct Candidate {
    pub is_integrated: bool,
    pub uuid: u128,
}

/// The places in `gpus` of those that the program sees. Discrete ones are numbered first. A `choice`
/// lists numbers or the starts of UUIDs, and ends at the first that names no GPU or several.
pub fn select(gpus: &[Candidate], choice: Option<&str>) -> Vec<usize> {
    let mut all: Vec<_> = (0..gpus.len()).collect();
    all.sort_by_key(|&place| gpus[place].is_integrated);
    let Some(choice) = choice else { return all };
    let named = |name: &str| match name.strip_prefix("GPU-") {
        Some(start) => {
            let start = start.replace('-', "").to_lowercase();
            let mut matching =
                all.iter().filter(|&&it| format!("{:032x}", gpus[it].uuid).starts_with(&start));
            matching.next().filter(|_| matching.next().is_none()).copied()
        }
        None => all.get(name.parse::<usize>().ok()?).copied(),
    };
    let mut chosen = Vec::new();
    for place in choice.split(',').map_while(|name| named(name.trim())) {
        if chosen.contains(&place) {
            return Vec::new();
        }
        chosen.push(place);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_count_discrete_gpus_first_and_a_wrong_name_ends_the_list() {
        let gpus = [(true, 0xab1 << 116), (false, 0xab2 << 116), (false, 0x12_3456_789a << 88)];
        let gpus = gpus.map(|(is_integrated, uuid)| Candidate { is_integrated, uuid });
        assert_eq!(select(&gpus, None), [1, 2, 0]);
        for (choice, expected) in [
            ("0", &[1][..]),
            ("2, 0", &[0, 1]),
            ("1,-1,0", &[2]),
            ("0,3,1", &[1]),
            ("GPU-12345678-9A,GPU-ab1", &[2, 0]),
            ("GPU-ab", &[]),
            ("0,0", &[]),
            ("", &[]),
        ] {
            assert_eq!(select(&gpus, Some(choice)), expected, "{choice}");
        }
    }
}
