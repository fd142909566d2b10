//! Compares a kernel's arrays, whose types no capture knows.
//!
//! Bits must be the same, unless the PTX itself gives a reason why they need not be.

use super::outcome::{Pair, Tally};
use super::{Outcome, Verdict};
use crate::element::Element;
use crate::ptx::{Fact, Facts};

/// The ulps that approximate or fused instructions may cost a result of f32 or f64. Each costs
/// about 2, and a result passes through several.
const ULPS: f64 = 64.0;
/// The same for 16-bit results, which are mostly computed in f32 and rounded once.
const NARROW_ULPS: f64 = 2.0;
/// PTX lets `tanh.approx.f32` be off by 2⁻¹¹, on either GPU.
const TANH_ULPS: f64 = 16384.0;
/// No rounding explains an error of more than this share.
const MOST_ERROR: f64 = 1.0 / 32.0;

pub struct Judge<'a> {
    facts: &'a Facts,
    threads: f64,
}

/// The bytes of one array: before the call, after it, and after the replay.
type Versions<'a> = [&'a [u8]; 3];

/// Each element's index and bits.
fn elements<'a>(
    element: Element,
    [before, captured, replayed]: Versions<'a>,
) -> impl Iterator<Item = (i64, [u64; 3])> + 'a {
    let size = element.size();
    let all = (0..).zip(before.chunks(size).zip(captured.chunks(size)).zip(replayed.chunks(size)));
    all.filter(|(_, ((a, b), c))| a != b || b != c)
        .map(move |(index, ((a, b), c))| (index, [a, b, c].map(|it| element.bits(it))))
}

impl<'a> Judge<'a> {
    pub fn new(facts: &'a Facts, threads: f64) -> Self {
        Self { facts, threads }
    }

    fn has(&self, fact: &Fact) -> bool {
        self.facts.contains(fact)
    }

    fn approximations(&self) -> impl Iterator<Item = &str> {
        self.facts.iter().filter_map(|fact| match fact {
            Fact::Approximates(instruction) => Some(instruction.as_str()),
            _ => None,
        })
    }

    fn allowed_ulps(&self, element: Element) -> f64 {
        let atomic = self.has(&Fact::AddsFloatsAtomically);
        if !atomic && !self.has(&Fact::Fuses) && self.approximations().next().is_none() {
            return 0.0;
        }
        let has_tanh = self.approximations().any(|it| it.starts_with("tanh"));
        let base = match element {
            Element::F32 if has_tanh => TANH_ULPS,
            Element::F32 | Element::F64 => ULPS,
            _ => NARROW_ULPS,
        };
        // Each thread's addition rounds once, and independent errors grow as the root.
        let order = if atomic { self.threads.sqrt() } else { 0.0 };
        (base + order).min(MOST_ERROR / element.ulp(1.0))
    }

    /// The reasons in the PTX for which results may differ.
    pub fn causes(&self) -> Vec<String> {
        let approximations = self.approximations().collect::<Vec<_>>().join(", ");
        let has_floats = self.facts.iter().any(|fact| matches!(fact, Fact::ComputesIn(_)));
        let of = |fact: &Fact| match fact {
            Fact::Fuses => Some("it has a product and a sum that a compiler may fuse".into()),
            Fact::AddsFloatsAtomically if has_floats => {
                Some("it may add floats atomically, in any order".into())
            }
            Fact::Races => Some("it uses what an atomic returns, which depends on order".into()),
            Fact::Observes(register) => Some(format!("it reads {register}, which varies")),
            _ => None,
        };
        let first = (!approximations.is_empty())
            .then(|| format!("it has approximate instructions: {approximations}"));
        first.into_iter().chain(self.facts.iter().filter_map(of)).collect()
    }

    pub fn compare(&self, name: &str, before: &[u8], captured: &[u8], replayed: &[u8]) -> Outcome {
        if captured == replayed {
            return Outcome::same();
        }
        let versions = [before, captured, replayed];
        let stores = |size| self.has(&Fact::Stores(size));
        // Narrow floats are often stored in pairs.
        let floats = [Element::F32, Element::F64, Element::F16, Element::Bf16]
            .into_iter()
            .filter(|&it| self.has(&Fact::ComputesIn(it)) && (it.size()..=8).any(stores));
        let (exact, paired): (Vec<_>, Vec<_>) = floats.partition(|it| stores(it.size()));
        let as_floats = (exact.into_iter().chain(paired))
            .filter_map(|element| Some((element, typical(element, versions)?)))
            .map(|(element, typical)| {
                (element, self.tally(element, typical, versions).outcome(name))
            });
        let (element, mut outcome) = as_floats.min_by_key(|it| it.1.verdict).unwrap_or_else(|| {
            let element =
                Element::Integer([4, 8, 2, 1].into_iter().find(|&it| stores(it)).unwrap_or(4));
            (element, self.tally(element, 0.0, versions).outcome(name))
        });
        if outcome.verdict == Verdict::Differs
            && self.has(&Fact::Races)
            && is_reordered(element, versions)
        {
            outcome.verdict = Verdict::Close;
            outcome.notes.push("it holds the same values in another order".into());
        }
        outcome
    }

    fn tally(&self, element: Element, typical: f64, versions: Versions<'_>) -> Tally {
        let (mut tally, ulps) = (Tally::new(element), self.allowed_ulps(element));
        for (index, [_, captured, replayed]) in elements(element, versions) {
            if captured == replayed {
                continue;
            }
            let [a, b] = [captured, replayed].map(|bits| element.value(bits).abs());
            // Small integers look like subnormal floats.
            let may_be_integer = element.size() > 2 && a.max(b) < element.least_normal();
            // Where terms cancel, a small result has the error of large ones.
            let allowed = if may_be_integer { 0.0 } else { ulps * element.ulp(a.max(typical)) };
            let is_allowed = match element.error(captured, replayed) {
                Some(error) => allowed > 0.0 && error <= allowed,
                // PTX does not say which NaN an operation gives.
                None => element.is_default_nan(captured) && element.is_default_nan(replayed),
            };
            tally.add(Pair { index, captured, replayed, allowed }, is_allowed);
        }
        tally
    }
}

/// The median size of the values that the kernel wrote, if they look like floats of this type.
fn typical(element: Element, versions: Versions<'_>) -> Option<f64> {
    const SAMPLE: usize = 1 << 16;
    let written = elements(element, versions).map(
        |(_, [_, captured, replayed])| {
            if captured == 0 { replayed } else { captured }
        },
    );
    let sample: Vec<_> = written.take(SAMPLE).collect();
    let is_usual = |&bits: &u64| {
        let size = element.value(bits).abs();
        size == 0.0
            || size.is_infinite()
            || element.is_default_nan(bits)
            || (1e-30..1e30).contains(&size)
    };
    if 2 * sample.iter().filter(|bits| is_usual(bits)).count() <= sample.len() {
        return None;
    }
    let captured = elements(element, versions).map(|(_, [_, it, _])| element.value(it).abs());
    let mut sizes: Vec<_> = captured.take(SAMPLE).filter(|it| it.is_normal()).collect();
    sizes.sort_by(f64::total_cmp);
    Some(sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(0.0))
}

fn is_reordered(element: Element, versions: Versions<'_>) -> bool {
    let pairs =
        elements(element, versions).map(|(_, [_, captured, replayed])| (captured, replayed));
    let (mut captured, mut replayed): (Vec<_>, Vec<_>) = pairs.unzip();
    captured.sort_unstable();
    replayed.sort_unstable();
    captured == replayed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(fact: Option<Fact>, captured: &[u32], replayed: &[u32]) -> Outcome {
        let facts =
            [Fact::ComputesIn(Element::F32), Fact::Stores(4)].into_iter().chain(fact).collect();
        let [captured, replayed] = [captured, replayed]
            .map(|words| words.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>());
        Judge::new(&facts, 256.0).compare("x", &vec![0xaa; captured.len()], &captured, &replayed)
    }

    const ONE: u32 = 0x3f80_0000;

    #[test]
    fn one_ulp_differs_unless_the_ptx_gives_a_reason() {
        let outcome = compare(None, &[ONE, ONE], &[ONE, ONE + 1]);
        let difference = outcome.difference.unwrap();
        assert_eq!((outcome.verdict, &*difference.element), (Verdict::Differs, "f32"));
        assert_eq!((difference.first.index, difference.first.ulps), (1, Some(1)));
        let approximate = || Some(Fact::Approximates("ex2.approx.f32".into()));
        assert_eq!(compare(approximate(), &[ONE], &[ONE + 64]).verdict, Verdict::Close);
        assert_eq!(compare(approximate(), &[ONE], &[ONE + 65]).verdict, Verdict::Differs);
        let atomic = || Some(Fact::AddsFloatsAtomically);
        assert_eq!(compare(atomic(), &[ONE], &[ONE + 80]).verdict, Verdict::Close);
        assert_eq!(compare(atomic(), &[ONE], &[ONE + 81]).verdict, Verdict::Differs);
    }

    #[test]
    fn integers_are_never_taken_for_rounded_floats() {
        let outcome = compare(Some(Fact::Fuses), &[5, 6], &[5, 7]);
        assert_eq!(
            (outcome.verdict, &*outcome.difference.unwrap().element),
            (Verdict::Differs, "i32")
        );
        for (captured, replayed) in [(6, 7), (0, 1), (u32::MAX, u32::MAX - 1)] {
            let outcome = compare(Some(Fact::Fuses), &[ONE, ONE, captured], &[ONE, ONE, replayed]);
            assert_eq!(outcome.verdict, Verdict::Differs);
        }
    }

    #[test]
    fn nans_may_differ_from_each_other_but_not_from_numbers() {
        assert_eq!(compare(None, &[0x7fff_ffff], &[0xffc0_0000]).verdict, Verdict::Close);
        assert_eq!(compare(Some(Fact::Fuses), &[ONE], &[0x7fc0_0000]).verdict, Verdict::Differs);
    }

    #[test]
    fn order_is_free_only_where_atomics_choose_it() {
        assert_eq!(compare(Some(Fact::Races), &[1, 2, 3], &[3, 1, 2]).verdict, Verdict::Close);
        assert_eq!(compare(Some(Fact::Races), &[1, 2, 3], &[3, 1, 1]).verdict, Verdict::Differs);
        assert_eq!(compare(None, &[1, 2, 3], &[3, 1, 2]).verdict, Verdict::Differs);
    }
}
