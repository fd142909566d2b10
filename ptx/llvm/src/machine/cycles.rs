//! Finds the loops of a function, and whether one has more than one way in.

use std::collections::{BTreeMap, HashMap, HashSet};

use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

pub(super) struct Cycles<'c> {
    /// The blocks that branch back.
    pub latches: Vec<BasicBlock<'c>>,
    pub is_irreducible: bool,
}

/// `function` must have a body.
pub(super) fn of(function: FunctionValue<'_>) -> Cycles<'_> {
    let blocks = function.get_basic_blocks();
    let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
    let successors = blocks.iter().map(|block| {
        let operands = block.get_terminator().into_iter().flat_map(|last| last.get_operands());
        operands.filter_map(|operand| Some(numbers[&operand?.block()?])).collect()
    });
    let (latches, is_irreducible) = search(&successors.collect::<Vec<_>>());
    Cycles { latches: latches.into_iter().map(|latch| blocks[latch]).collect(), is_irreducible }
}

/// The ends of loops, and whether node 0 can reach the end of one without passing its head.
fn search(successors: &[Vec<usize>]) -> (Vec<usize>, bool) {
    let mut predecessors = vec![Vec::new(); successors.len()];
    let mut ends: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    let (mut seen, mut on_path) = (HashSet::from([0]), HashSet::from([0]));
    let mut path = vec![(0, successors[0].iter())];
    while let Some((node, rest)) = path.last_mut() {
        let node = *node;
        let Some(&next) = rest.next() else {
            on_path.remove(&node);
            path.pop();
            continue;
        };
        predecessors[next].push(node);
        if on_path.contains(&next) {
            ends.entry(next).or_default().push(node);
        } else if seen.insert(next) {
            on_path.insert(next);
            path.push((next, successors[next].iter()));
        }
    }
    let latches = ends.values().flatten().copied().collect();
    let has_side_entry = ends.into_iter().any(|(head, mut waiting)| {
        let mut inside = HashSet::from([head]);
        while let Some(node) = waiting.pop() {
            if inside.insert(node) {
                waiting.extend(&predecessors[node]);
            }
        }
        head != 0 && inside.contains(&0)
    });
    (latches, has_side_entry)
}

#[cfg(test)]
mod tests {
    use super::search;

    fn has_side_entry(successors: &[Vec<usize>]) -> bool {
        search(successors).1
    }

    #[test]
    fn latches_are_the_sources_of_back_edges() {
        assert_eq!(search(&[vec![1], vec![2, 4], vec![2, 3], vec![1, 4], vec![]]).0, [3, 2]);
    }

    #[test]
    fn only_a_second_way_into_a_loop_counts() {
        assert!(!has_side_entry(&[vec![1], vec![2, 4], vec![2, 3], vec![1, 4], vec![]]));
        assert!(has_side_entry(&[vec![1, 2], vec![2], vec![1, 3], vec![]]));
        // Within a natural loop, and from a block that nothing reaches.
        assert!(has_side_entry(&[vec![1], vec![2, 3], vec![3], vec![2, 1]]));
        assert!(!has_side_entry(&[vec![1], vec![2], vec![1], vec![2]]));
    }
}
