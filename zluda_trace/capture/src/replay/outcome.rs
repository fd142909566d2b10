//! What a replay found. These types are the JSON of `zluda replay`, and so a promise.

use serde::{Deserialize, Serialize};

use crate::element::Element;

/// How a call's replay compares with its capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Every bit is the same.
    Same,
    /// It differs only as two right results may.
    Close,
    /// It differs by more.
    Differs,
    /// It did not compile, gave an error, faulted or hung.
    Failed,
    /// It ran, but the capture has no output.
    Unchecked,
    /// It needs something that no capture holds.
    Unreplayable,
    /// The capture of it cannot be read.
    Damaged,
}

impl Verdict {
    /// Whether it points to a fault in what ran the replay.
    pub fn is_wrong(self) -> bool {
        matches!(self, Self::Differs | Self::Failed)
    }
}

/// The result of one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The verdict.
    pub verdict: Verdict,
    /// The worst of the arrays that differ, and the first of those.
    pub difference: Option<Difference>,
    /// Causes and hints, for people.
    pub notes: Vec<String>,
}

impl Outcome {
    /// One with nothing to compare.
    pub fn new(verdict: Verdict, note: String) -> Self {
        Self { verdict, difference: None, notes: vec![note] }
    }

    pub(crate) fn same() -> Self {
        Self { verdict: Verdict::Same, difference: None, notes: Vec::new() }
    }
}

/// How one array differs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// The argument, variable or operand.
    pub place: String,
    /// The type as which it is read, such as `f32`. For a kernel, that is a guess.
    #[serde(rename = "type")]
    pub element: String,
    /// How many elements differ. If any does by more than is allowed, only those are counted.
    pub count: u64,
    /// The first of them.
    pub first: Sample,
    /// That with the largest error.
    pub worst: Sample,
}

/// One element that differs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// Its index, in elements from the place's address.
    pub index: i64,
    /// Its value in the capture.
    pub captured: String,
    /// Its value in the replay.
    pub replayed: String,
    /// The size of the difference, if both are finite.
    pub error: Option<f64>,
    /// The same in units in the last place, for floats.
    pub ulps: Option<u64>,
    /// The error that rounding could explain. Where that is enough, it may explain more.
    pub allowed: f64,
}

/// An element that differs, as bits.
#[derive(Clone, Copy)]
pub struct Pair {
    pub index: i64,
    pub captured: u64,
    pub replayed: u64,
    pub allowed: f64,
}

/// Gathers the elements of one array that differ.
pub struct Tally {
    element: Element,
    /// The count, the first and the worst: of those within what is allowed, and of the others.
    classes: [Option<(u64, Pair, Pair)>; 2],
}

impl Tally {
    pub fn new(element: Element) -> Self {
        Self { element, classes: [None; 2] }
    }

    pub fn add(&mut self, pair: Pair, is_allowed: bool) {
        let not_finite = if is_allowed { 0.0 } else { f64::INFINITY };
        let error = |it: &Pair| self.element.error(it.captured, it.replayed).unwrap_or(not_finite);
        let (count, _, worst) =
            self.classes[usize::from(!is_allowed)].get_or_insert((0, pair, pair));
        *count += 1;
        if error(&pair) > error(worst) {
            *worst = pair;
        }
    }

    pub fn outcome(self, place: &str) -> Outcome {
        let (verdict, (count, first, worst)) = match self.classes {
            [_, Some(wrong)] => (Verdict::Differs, wrong),
            [Some(close), None] => (Verdict::Close, close),
            [None, None] => return Outcome::same(),
        };
        let element = self.element;
        let [first, worst] =
            [first, worst].map(|Pair { index, captured, replayed, allowed }| Sample {
                index,
                captured: element.show(captured),
                replayed: element.show(replayed),
                error: element.error(captured, replayed),
                ulps: element.ulps(captured, replayed),
                allowed: if allowed.is_finite() { allowed } else { 0.0 },
            });
        let (place, element) = (place.into(), element.to_string());
        let difference = Some(Difference { place, element, count, first, worst });
        Outcome { verdict, difference, notes: Vec::new() }
    }
}

/// The first of the worst among the outcomes of a call's arrays.
pub fn worst(outcomes: Vec<Outcome>) -> Outcome {
    let verdict = outcomes.iter().map(|it| it.verdict).max();
    let mut alike = outcomes.into_iter().filter(|it| Some(it.verdict) == verdict);
    let mut first = alike.next().unwrap_or_else(Outcome::same);
    let others: Vec<_> = alike.filter_map(|it| it.difference).map(|it| it.place).collect();
    match &others[..] {
        [] => {}
        [only] => first.notes.push(format!("{only} differs too")),
        [next, rest @ ..] => first.notes.push(format!("{next} and {} more differ too", rest.len())),
    }
    first
}
