//! The route that runs every convolution: our own kernel, which finds each window where it lies.

use zluda_common::backend::Error;
use zluda_common::driver::Work;
use zluda_kernels::pointwise::Reducer;
use zluda_kernels::product::{self, Activation, Contraction, Index, Role, Scalar, Span, Strides};
use zluda_kernels::{Array, Dims, Kernels, View, Workspace};

use super::problem::{Operands, Pass, Problem};

/// A filter's gradient has few elements, each a long sum. So parts of the batch are summed apart, as
/// far as that gives no more than this many elements, and leaves sums of at least this length.
const ENOUGH_SUMS: u64 = 1 << 21;
const SHORTEST_SUM: u64 = 512;

/// A stride, or an offset, in each of `[x, w, y]`, and then in the source and the bias.
type Steps = [i64; 5];

/// Gathers the loops of one contraction.
#[derive(Clone)]
struct Loops<'a> {
    problem: &'a Problem,
    /// The strides of each array.
    arrays: [Dims; 5],
    made: Contraction,
}

impl<'a> Loops<'a> {
    fn new(problem: &'a Problem, result: View) -> Self {
        let Problem { pass, x, w, y, fusion, .. } = *problem;
        let bias = fusion.bias.unwrap_or_default();
        let mut arrays = [
            x.strides,
            w.strides,
            y.strides,
            fusion.source.unwrap_or(result).strides,
            bias.strides,
        ];
        arrays[pass as usize] = result.strides;
        let (input, output) = (problem.views()[0].array.element, result.array.element);
        Loops {
            problem,
            arrays,
            made: Contraction { input, output, bias: bias.array.element, ..Contraction::default() },
        }
    }

    /// The steps that move by `counts` along the `axes` of `[x, w, y]`.
    fn steps(&self, axes: [usize; 3], counts: [i32; 3]) -> Steps {
        let result = self.problem.pass as usize;
        let step = |array: usize, like: usize| {
            i64::from(self.arrays[array].first::<5>()[axes[like]]) * i64::from(counts[like])
        };
        [
            step(0, 0),
            step(1, 1),
            step(2, 2),
            step(3, result),
            if axes[2] == 1 { step(4, 2) } else { 0 },
        ]
    }

    fn strides(&self, [x, w, y, source, bias]: Steps) -> Strides {
        let [a, b, output] = self.problem.by_role([x, w, y]);
        Strides { a, b, output, source, bias, list: 0 }
    }

    /// Adds a loop, whose role follows from the arrays that it moves in.
    fn add(
        &mut self,
        size: i32,
        axes: [usize; 3],
        counts: [i32; 3],
        moves_in: [bool; 3],
        window: Option<(usize, i32)>,
    ) {
        let role = match self.problem.by_role(moves_in) {
            [true, true, true] => Role::Batch,
            [_, _, false] => Role::Sum,
            [true, ..] => Role::Row,
            [false, ..] => Role::Column,
        };
        let (strides, window) = (
            self.strides(self.steps(axes, counts)),
            window.map(|(span, step)| (span, step as u32)),
        );
        self.made.indices.push(Index { role, size: size as u32, strides, window });
    }

    fn add_plain(&mut self, size: i32, axes: [usize; 3], counts: [i32; 3]) {
        self.add(size, axes, counts, counts.map(|it| it != 0), None);
    }

    /// Starts at these `positions` along a spatial `axis`. The first factor's may be outside it.
    fn start(&mut self, axis: usize, positions: [i32; 3]) {
        self.made.origins =
            self.made.origins.plus(1, self.strides(self.steps([axis + 2; 3], positions)));
        let (start, size) = (
            self.problem.by_role(positions)[0].into(),
            self.problem.views()[0].dims[axis + 2].into(),
        );
        self.made.spans[axis] = Span { start, size };
    }

    /// A tap's place in the filter, and the step there for each further tap.
    fn tap(&self, axis: usize, tap: i32, step: i32) -> (i32, i32) {
        if self.problem.is_flipped {
            (self.problem.w.dims[axis + 2] - 1 - tap, -step)
        } else {
            (tap, step)
        }
    }

    /// Windows over x: a position there is `output * stride + tap * dilation - padding`.
    fn add_windows(&mut self, axis: usize) {
        let Problem { w, y, padding, strides, dilation, .. } = *self.problem;
        let ((first, step), axes) = (self.tap(axis, 0, 1), [axis + 2; 3]);
        self.start(axis, [-padding[axis], first, 0]);
        self.add(
            y.dims[axis + 2],
            axes,
            [strides[axis], 0, 1],
            [true, false, true],
            Some((axis, strides[axis])),
        );
        self.add(
            w.dims[axis + 2],
            axes,
            [dilation[axis], step, 0],
            [true, true, false],
            Some((axis, dilation[axis])),
        );
    }

    /// The positions of x that leave `phase` when divided by the stride are reached by evenly spaced
    /// taps. Taken from the last, those are a window over y.
    fn add_phase(&mut self, axis: usize, phase: i32) {
        let Problem { x, w, padding, strides, dilation, .. } = *self.problem;
        let (stride, dilation, axes) = (strides[axis], dilation[axis], [axis + 2; 3]);
        let distance = |tap: i32| {
            i64::from(phase) + i64::from(padding[axis]) - i64::from(tap) * i64::from(dilation)
        };
        let taps = Vec::from_iter(
            (0..w.dims[axis + 2]).rev().filter(|&tap| distance(tap) % i64::from(stride) == 0),
        );
        let (last, between) =
            (taps.first().copied().unwrap_or(0), taps.get(1).map_or(stride, |it| taps[0] - it));
        let ((first, step), in_y) = (
            self.tap(axis, last, -between),
            (i64::from(between) * i64::from(dilation) / i64::from(stride)) as i32,
        );
        self.start(axis, [phase, first, (distance(last) / i64::from(stride)) as i32]);
        self.add(
            (x.dims[axis + 2] - phase - 1) / stride + 1,
            axes,
            [stride, 0, 1],
            [true, false, true],
            Some((axis, 1)),
        );
        self.add(taps.len() as i32, axes, [0, step, in_y], [false, true, true], Some((axis, in_y)));
    }

    /// Adds the spatial loops from `axis` on. The data's gradient takes a contraction for each phase.
    fn finish(mut self, axis: usize, plan: &mut product::Plan) {
        let Problem { pass, x, strides, .. } = *self.problem;
        if axis == strides.len() {
            plan.add(self.made);
        } else if pass == Pass::BackwardData {
            for phase in 0..strides[axis].min(x.dims[axis + 2]) {
                let mut loops = self.clone();
                loops.add_phase(axis, phase);
                loops.finish(axis + 1, plan);
            }
        } else {
            self.add_windows(axis);
            self.finish(axis + 1, plan);
        }
    }
}

/// The sums of each part of the batch, in the workspace, if there is more than one.
fn partial_sums(problem: &Problem) -> Option<View> {
    let Problem { pass, w, y, .. } = *problem;
    let (span, length) = (w.dims.span(&w.strides), y.dims.product() / y.dims[1] as u64);
    let most = (ENOUGH_SUMS / span).min(length / SHORTEST_SUM).min(y.dims[0] as u64) as i32;
    let parts =
        (2..=most).rfind(|it| y.dims[0] % it == 0).filter(|_| pass == Pass::BackwardFilter)?;
    let array = Array { address: 0, element: w.array.element.real() };
    Some(View { array, ..w }.stacked(parts, span as i32))
}

pub fn workspace_size(problem: &Problem) -> usize {
    partial_sums(problem).map_or(0, |it| it.size_in_bytes())
}

pub fn plan(problem: &Problem) -> product::Plan {
    let Problem { x, w, groups, .. } = *problem;
    let (partial, result) = (partial_sums(problem), problem.views()[2]);
    let (inputs, outputs, images) =
        (w.dims[1], w.dims[0] / groups, x.dims[0] / partial.map_or(1, |it| it.dims[0]));
    let mut loops = Loops::new(problem, View { array: partial.unwrap_or(result).array, ..result });
    loops.add_plain(images, [0, 0, 0], [1, 0, 1]);
    loops.add_plain(inputs, [1, 1, 0], [1, 1, 0]);
    loops.add_plain(outputs, [0, 0, 1], [0, 1, 1]);
    loops.add_plain(groups, [1, 0, 1], [inputs, outputs, outputs]);
    if let Some(View { dims, strides, .. }) = partial {
        let strides = Strides {
            output: strides[0].into(),
            ..loops.strides(loops.steps([0; 3], [images, 0, images]))
        };
        loops.made.indices.push(Index::new(Role::Batch, dims[0] as u32, strides));
    }
    let mut plan = product::Plan::default();
    loops.finish(0, &mut plan);
    plan
}

/// Queues the `plan` of `problem`, in a `workspace` of the size that it needs.
pub fn run(
    kernels: &mut Kernels,
    work: &Work,
    problem: &Problem,
    plan: &product::Plan,
    operands: &Operands,
    workspace: Workspace,
) -> Result<(), Error> {
    let (Operands { alpha, beta, .. }, fusion) = (*operands, problem.fusion);
    let tensors @ [a, b, output] = problem.by_role(operands.tensors);
    if let Some(partial) = partial_sums(problem) {
        let sums = product::Operands::new(
            [a, b, workspace.address],
            Scalar::Host(alpha),
            Scalar::Host(0.0),
        );
        kernels.multiply(work, plan, &sums)?;
        let total = problem.w.at(output).stacked(1, 1).blended(1.0, beta);
        return kernels.reduce(work, Reducer::Sum, partial.at(workspace.address), total);
    }
    let fused = product::Operands {
        source: if fusion.source.is_some() { operands.source } else { output },
        bias: fusion.bias.map(|it| it.at(operands.bias).array).unwrap_or_default(),
        activation: if fusion.has_relu { Activation::Relu } else { Activation::None },
        ..product::Operands::new(tensors, Scalar::Host(alpha), Scalar::Host(beta))
    };
    kernels.multiply(work, plan, &fused)
}
