//! Folds into a forward convolution what our kernel can do after it: adding a tensor, adding a bias, and ReLU.

use zluda_kernels::pointwise::{Formula, Function};
use zluda_kernels::product;

use super::operations::{Action, Operation, Storage};
use crate::convolution::Pass;

/// The convolution that does `first` and then `next`, if there is one.
fn fused(first: &Operation, next: &Operation) -> Option<Operation> {
    let mut both = Operation { output: next.output, ..first.clone() };
    let (Action::Convolve { problem, beta, .. }, Action::Pointwise(formula, factors)) =
        (&mut both.action, &next.action)
    else {
        return None;
    };
    let own = next.inputs.iter().position(|it| it.id == first.output.id)?;
    let result = next.output.view;
    let is_open = problem.pass == Pass::Forward
        && !problem.fusion.has_relu
        && (*beta == 0.0 || problem.fusion.source.is_some());
    if !is_open
        || factors[own] != 1.0
        || result.dims != problem.y.dims
        || !result.strides.all_positive()
    {
        return None;
    }
    problem.y = result;
    match formula.function {
        Function::Relu if formula.parameters == Formula::RELU.parameters => {
            problem.fusion.has_relu = true
        }
        Function::Add => {
            let (other, factor) = (next.inputs[1 - own], factors[1 - own]);
            if problem.fusion.bias.is_none() && factor == 1.0 && problem.takes_bias(&other.view) {
                problem.fusion.bias = Some(other.view);
                both.inputs.push(other);
            } else if problem.fusion.source.is_none() && other.view.dims == result.dims {
                (problem.fusion.source, *beta) = (Some(other.view), factor);
                both.inputs.insert(2, other);
            } else {
                return None;
            }
        }
        _ => return None,
    }
    Some(both)
}

/// Whether the kernel has the types of a fused convolution.
fn has_kernel(operation: &Operation) -> bool {
    let Action::Convolve { problem, .. } = &operation.action else { return false };
    let output = problem.y.array.element;
    product::multiplies(problem.x.array.element, output)
        && problem.fusion.source.is_none_or(|it| it.array.element == output)
}

/// Fuses the longest chain after each convolution whose links nothing else reads.
pub fn fuse(operations: &mut Vec<Operation>) {
    let mut first = 0;
    while first < operations.len() {
        let (mut chain, mut last, mut best) = (vec![first], operations[first].clone(), None);
        while last.output.storage == Storage::Virtual && chain.len() <= 3 {
            let reads = |index: usize| {
                operations[index]
                    .inputs
                    .iter()
                    .filter(|it| it.id == last.output.id)
                    .map(move |_| index)
            };
            let [reader] = Vec::from_iter((0..operations.len()).flat_map(reads))[..] else { break };
            let Some(longer) = fused(&last, &operations[reader]) else { break };
            chain.push(reader);
            last = longer;
            if has_kernel(&last) {
                best = Some((last.clone(), chain.clone()));
            }
        }
        first += 1;
        if let Some((whole, mut chain)) = best {
            chain.sort_unstable();
            chain.into_iter().rev().for_each(|index| drop(operations.remove(index)));
            operations.push(whole);
            first = 0;
        }
    }
}
