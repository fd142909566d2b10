//! Compares the output of a GEMM or a convolution, within the bound that `sums` gives.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};

use super::device::region_of;
use super::outcome::{self, Pair, Tally};
use super::{Memory, Outcome, Verdict};
use crate::format::Region;
use crate::sums::{self, Sums, View, each_index};

/// Checks that the library will be given no address outside the regions.
pub fn check_operands(sums: &Sums, regions: &[Region]) -> Result<()> {
    for view in sums.operands.iter().flatten() {
        let span = view.extent()?;
        let holds = |index: usize| span.end <= regions[index].range().end;
        let is_held = span.is_empty() || region_of(regions, span.start).is_some_and(holds);
        ensure!(is_held, "{} is not within its captured memory", view.name);
    }
    Ok(())
}

/// Where the bytes of one number are: a region, and a range of that.
fn locate(
    regions: &[Region],
    view: &View,
    index: &[i64],
) -> Option<(usize, std::ops::Range<usize>)> {
    let address = view.address_of(index)?;
    let region = region_of(regions, address)?;
    let start = (address - regions[region].address) as usize;
    Some((region, start..start + view.element.size() * view.parts))
}

/// [`check_operands`] must have passed.
pub fn compare(
    sums: &Sums,
    regions: &[Region],
    before: &Memory,
    captured: &Memory,
    mut replayed: Memory,
) -> Outcome {
    if replayed == *captured {
        return Outcome::same();
    }
    let size_in = |memory: &Memory, view: &View, index: &[i64]| {
        let size =
            |(region, bytes)| sums::absolute(view.element, &Vec::as_slice(&memory[region])[bytes]);
        locate(regions, view, index).map_or(0.0, size)
    };
    let mut outcomes = Vec::new();
    for [a, b, output] in &sums.operands {
        let (element, mut tally, mut largest) =
            (output.element, Tally::new(output.element), 0.0_f64);
        let _ = each_index(&output.dimensions, |index| {
            largest = largest.max(
                Some(size_in(captured, output, index)).filter(|it| it.is_finite()).unwrap_or(0.0),
            );
            ControlFlow::Continue(())
        });
        let (share, least) = sums.tolerance(element);
        // The whole sum costs as much as the call, so this stops once the bound is `enough`.
        let bound = |index: &[i64], enough: f64| {
            let of = |magnitude: f64| share * magnitude + least + sums.spread * largest;
            let at_least = size_in(captured, output, index) / output.parts as f64;
            if of(at_least) >= enough && at_least.is_finite() {
                return of(at_least);
            }
            let old = if sums.beta == 0.0 { 0.0 } else { size_in(before, output, index) };
            let mut magnitude = sums.beta * old;
            let _ = (sums.terms)(index, &mut |first, second| {
                magnitude += sums.alpha * size_in(before, a, first) * size_in(before, b, second);
                if of(magnitude) >= enough {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            of(magnitude)
        };
        let _ = each_index(&output.dimensions, |index| {
            let Some((region, bytes)) = locate(regions, output, index) else {
                return ControlFlow::Continue(());
            };
            for at in bytes.clone().step_by(element.size()) {
                let bits = [captured, &replayed].map(|memory| element.bits(&memory[region][at..]));
                if bits[0] != bits[1] {
                    let error = element.error(bits[0], bits[1]);
                    let allowed = error.map_or(0.0, |error| bound(index, error));
                    let both_nan = bits.iter().all(|&it| element.value(it).is_nan());
                    let offset = (regions[region].address + at as u64).wrapping_sub(output.address);
                    let index = offset.cast_signed() / element.size() as i64;
                    let pair = Pair { index, captured: bits[0], replayed: bits[1], allowed };
                    tally.add(pair, error.map_or(both_nan, |error| error <= allowed));
                }
            }
            // What still differs in the end is outside the output.
            replayed[region][bytes.clone()].copy_from_slice(&captured[region][bytes]);
            ControlFlow::Continue(())
        });
        outcomes.push(tally.outcome(&output.name));
    }
    let stray = regions.iter().zip(captured.iter().zip(&replayed)).find_map(|(region, (a, b))| {
        Some(region.address + a.iter().zip(b).position(|(a, b)| a != b)? as u64)
    });
    outcomes.extend(stray.map(|address| {
        let views = sums.operands.iter().flatten().filter(|view| view.address <= address);
        let place = match views.max_by_key(|view| view.address) {
            Some(view) => format!("byte {} of {}", address - view.address, view.name),
            None => format!("the byte at {address:#x}"),
        };
        Outcome::new(Verdict::Differs, format!("{place} differs, and is no part of the output"))
    }));
    outcome::worst(outcomes)
}
