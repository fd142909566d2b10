//! A graph as the steps that run it, and the places of its tensors.

use std::collections::BTreeMap;

use cuda_abi::cudnn9::cudnnBackendAttributeName_t as Name;
use zluda_common::driver::Work;
use zluda_kernels::pointwise::{Formula, Function};
use zluda_kernels::product::{self, Contraction, Index, Plan, Role, Scalar, Strides};
use zluda_kernels::{Array, Element, View, Workspace};

use super::operations::{Action, Operation, Storage, Tensor};
use super::{Descriptor, fusion};
use crate::api::arguments::on_device;
use crate::convolution::{self, Operands, Pass, Planner};
use crate::error::{Error, Result, limit, require};

/// Where a run's tensors are.
#[derive(Clone)]
pub struct Bindings {
    addresses: BTreeMap<i64, usize>,
    workspace: usize,
}

impl Bindings {
    pub(super) fn new(of: &Descriptor) -> Result<Bindings> {
        let [ids, addresses] =
            [Name::CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, Name::CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS]
                .map(|name| if of.has(name) { of.integers(name) } else { Ok(Vec::new()) });
        let (ids, addresses) = (ids?, addresses?);
        require(
            ids.len() == addresses.len(),
            "a variant pack does not have an id for each pointer",
        )?;
        let addresses =
            ids.into_iter().zip(addresses).map(|(id, address)| (id, address as usize)).collect();
        Ok(Bindings {
            addresses,
            workspace: of.integer(Name::CUDNN_ATTR_VARIANT_PACK_WORKSPACE)? as usize,
        })
    }

    fn address(&self, tensor: &Tensor) -> Result<usize> {
        self.addresses
            .get(&tensor.id)
            .copied()
            .ok_or(Error::Argument("variantPack", "lacks one of the graph's tensors"))
    }
}

pub struct Program {
    /// In an order in which each finds its inputs made. A product has its plan.
    steps: Vec<(Operation, Plan)>,
    /// The offset in the workspace of each tensor that is virtual or passed by value.
    offsets: BTreeMap<i64, usize>,
    /// The bytes of those, and of what convolutions need after them.
    sizes: [usize; 2],
}

/// If the kernel cannot make the output's type, the operation makes floats, and this converts them.
fn conversion(operation: &mut Operation, unused_id: i64) -> Option<Operation> {
    let (input, output) = (operation.inputs[0].view.array.element, operation.output);
    let problem = match &mut operation.action {
        Action::Convolve { problem, beta: 0.0, .. } => Some(problem),
        Action::Multiply => None,
        _ => return None,
    };
    if product::multiplies(input, output.view.array.element) {
        return None;
    }
    let array = Array { address: 0, element: input.real() };
    match problem.map(|it| (it.pass, it)) {
        Some((Pass::BackwardData, it)) => it.x.array = array,
        Some((Pass::BackwardFilter, it)) => it.w.array = array,
        Some((Pass::Forward, it)) => it.y.array = array,
        None => {}
    }
    operation.output =
        Tensor { id: unused_id, view: View { array, ..output.view }, storage: Storage::Virtual };
    Some(Operation {
        action: Action::Pointwise(Function::Identity.into(), [1.0; 3]),
        inputs: vec![operation.output],
        output,
    })
}

/// A batch that one factor lacks is so many more rows or columns.
fn product_plan([a, b, c]: [View; 3]) -> Result<Plan> {
    let (input, output, rank) = (a.array.element, c.array.element, c.dims.len());
    limit(
        input == b.array.element && product::multiplies(input, output),
        "the factors' data types differ",
    )?;
    let step =
        |view: &View, axis: usize| if view.dims[axis] == 1 { 0 } else { view.strides[axis].into() };
    let mut indices = Vec::from_iter((0..rank).map(|axis| {
        let (in_a, in_b) =
            (axis != rank - 1 && a.dims[axis] > 1, axis != rank - 2 && b.dims[axis] > 1);
        let role = if in_a && in_b {
            Role::Batch
        } else if in_a {
            Role::Row
        } else {
            Role::Column
        };
        let (a, b, output) =
            (i64::from(in_a) * step(&a, axis), i64::from(in_b) * step(&b, axis), step(&c, axis));
        Index::new(
            role,
            c.dims[axis] as u32,
            Strides { a, b, output, source: output, ..Strides::default() },
        )
    }));
    indices.push(Index::new(
        Role::Sum,
        a.dims[rank - 1] as u32,
        Strides { a: step(&a, rank - 1), b: step(&b, rank - 2), ..Strides::default() },
    ));
    Ok(Contraction { input, output, bias: Element::F32, indices, ..Contraction::default() }.into())
}

fn tensors(operation: &Operation) -> impl Iterator<Item = &Tensor> {
    operation.inputs.iter().chain([&operation.output])
}

impl Program {
    pub(super) fn new(mut operations: Vec<Operation>) -> Result<Program> {
        fusion::fuse(&mut operations);
        for index in 0..operations.len() {
            let unused_id = (i64::MIN..)
                .find(|&id| operations.iter().flat_map(tensors).all(|it| it.id != id))
                .unwrap_or_default();
            let added = conversion(&mut operations[index], unused_id);
            operations.extend(added);
        }
        let (mut offsets, mut sizes, mut largest) = (BTreeMap::new(), [0; 2], BTreeMap::new());
        for tensor in operations.iter().flat_map(tensors).filter(|it| it.storage != Storage::Device)
        {
            let size: &mut usize = largest.entry(tensor.id).or_default();
            *size = tensor.view.size_in_bytes().max(*size);
        }
        for (id, size) in largest {
            offsets.insert(id, sizes[0]);
            sizes[0] += size.next_multiple_of(Workspace::ALIGNMENT);
        }

        let mut steps: Vec<(Operation, Plan)> = Vec::new();
        while !operations.is_empty() {
            let is_awaited = |input: &Tensor, index: usize| {
                let is_made = steps.iter().any(|it| it.0.output.id == input.id);
                let is_pending = operations
                    .iter()
                    .enumerate()
                    .any(|(other, it)| other != index && it.output.id == input.id);
                is_pending || (input.storage == Storage::Virtual && !is_made)
            };
            let ready = (0..operations.len())
                .find(|&index| !operations[index].inputs.iter().any(|it| is_awaited(it, index)));
            let operation = operations.remove(ready.ok_or(Error::BadParameter(
                "the graph has a cycle, or a virtual tensor that nothing makes",
            ))?);
            require(operation.output.storage != Storage::ByValue, "a result is passed by value")?;
            let mut plan = Plan::default();
            match &operation.action {
                Action::Convolve { problem, compute, .. } => {
                    problem.check_types(*compute)?;
                    sizes[1] = sizes[1].max(convolution::workspace_size(problem));
                }
                Action::Multiply => {
                    plan = product_plan(
                        [operation.inputs[0], operation.inputs[1], operation.output]
                            .map(|it| it.view),
                    )?
                }
                Action::Pointwise(..) | Action::Reduce(_) => {}
            }
            steps.push((operation, plan));
        }
        Ok(Program { steps, offsets, sizes })
    }

    pub fn workspace_size(&self) -> usize {
        self.sizes.iter().sum()
    }

    fn place(&self, tensor: &Tensor, bindings: &Bindings) -> Result<View> {
        let (name, address) = match tensor.storage {
            Storage::Device => ("a tensor of variantPack", bindings.address(tensor)?),
            _ if bindings.workspace == 0 => ("the workspace", 0),
            _ => ("the workspace", bindings.workspace + self.offsets[&tensor.id]),
        };
        Ok(View { array: on_device(name, address, tensor.view.array.element)?, ..tensor.view })
    }

    /// # Safety
    /// The address of each tensor that is passed by value must be null or that of its scalar.
    pub unsafe fn run(&self, planner: &mut Planner, work: &Work, bindings: &Bindings) -> Result {
        // Nothing is queued until every tensor has been found.
        self.steps
            .iter()
            .flat_map(|it| tensors(&it.0))
            .try_for_each(|it| self.place(it, bindings).map(drop))?;
        for scalar in self
            .steps
            .iter()
            .flat_map(|it| &it.0.inputs)
            .filter(|it| it.storage == Storage::ByValue)
        {
            // SAFETY: by this function's contract.
            let value = unsafe {
                scalar
                    .view
                    .array
                    .element
                    .read(std::ptr::with_exposed_provenance(bindings.address(scalar)?))
            };
            let constant = Formula::constant(
                value.ok_or(Error::Argument("a scalar of variantPack", "is null"))?,
            );
            planner.kernels().pointwise(
                work,
                constant,
                &[],
                self.place(scalar, bindings)?.output(),
            )?;
        }
        for (Operation { action, inputs: given, output }, plan) in &self.steps {
            let (mut inputs, output) = ([View::default(); 4], self.place(output, bindings)?);
            for (input, tensor) in inputs.iter_mut().zip(given) {
                *input = self.place(tensor, bindings)?;
            }
            let ([a, b, source, _], result) =
                (inputs.map(|it| it.array.address), output.array.address);
            match *action {
                Action::Convolve { ref problem, alpha, beta, .. } => {
                    let (mut tensors, bias) = ([0; 3], inputs[given.len() - 1].array.address);
                    for (place, address) in
                        problem.by_role([0, 1, 2]).into_iter().zip([a, b, result])
                    {
                        tensors[place] = address;
                    }
                    let rest = if bindings.workspace == 0 {
                        0
                    } else {
                        bindings.workspace + self.sizes[0]
                    };
                    planner.run(
                        work,
                        problem,
                        &Operands { alpha, beta, tensors, source, bias },
                        Workspace::offered(rest, self.sizes[1]),
                    )?;
                }
                Action::Multiply => planner.kernels().multiply(
                    work,
                    plan,
                    &product::Operands::new([a, b, result], Scalar::Host(1.0), Scalar::Host(0.0)),
                )?,
                Action::Pointwise(formula, factors) => planner.kernels().pointwise(
                    work,
                    formula,
                    &[0, 1, 2].map(|it| (factors[it], inputs[it])),
                    output.output(),
                )?,
                Action::Reduce(reducer) => {
                    planner.kernels().reduce(work, reducer, inputs[0], output.output())?
                }
            }
        }
        Ok(())
    }
}
