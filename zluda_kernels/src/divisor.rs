//! Division by multiplication (Granlund and Montgomery), exact for dividends below 2^31.

/// A number, with what a kernel needs to divide by it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// `value` is at least 1, and below 2^31.
    pub fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().trailing_zeros();
        let excess = (1u64 << shift) - u64::from(value);
        Divisor { value, multiplier: ((excess << 32) / u64::from(value) + 1) as u32, shift }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_is_exact_on_both_sides_of_each_multiple() {
        const LARGEST: u32 = i32::MAX as u32;
        for value in (1..=1000).chain([65535, 65536, 65537, 1 << 30, (1 << 30) + 1, LARGEST]) {
            let Divisor { multiplier, shift, .. } = Divisor::new(value);
            let last_multiple = LARGEST / value * value;
            for n in [0, value - 1, value, last_multiple - 1, last_multiple, LARGEST] {
                let high = ((u64::from(n) * u64::from(multiplier)) >> 32) as u32;
                assert_eq!((high + n) >> shift, n / value, "{n} / {value}");
            }
        }
    }
}
