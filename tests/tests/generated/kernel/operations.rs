//! Reads `operations.txt`, which explains itself.

use std::sync::LazyLock;

use super::plan::{Flush, Plan};
use super::values::Type;

pub struct Operation {
    pub weight: u32,
    pub result: Type,
    /// `None` is an amount.
    pub inputs: Vec<Option<Type>>,
    pub instructions: String,
    /// It cannot be in a kernel with this plan.
    barred_by: Option<Flush>,
}

pub static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let text = include_str!("operations.txt").replace("\\\n", "");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    lines.flat_map(|line| parse(line).unwrap_or_else(|| panic!("cannot read `{line}`"))).collect()
});

fn parse(line: &str) -> Option<Vec<Operation>> {
    let (weight, rest) = line.split_once(' ')?;
    let (values, rest) = rest.split_once(' ')?;
    let operation = |value| {
        let rest = rest.replace('#', value);
        let (result, rest) = rest.split_once(" <- ")?;
        let (inputs, instructions) = rest.split_once(" : ")?;
        let input = |name| if name == "amount" { Some(None) } else { Type::named(name).map(Some) };
        let marks = [("$n", Flush::Always), (".ftz.f32", Flush::Never)];
        Some(Operation {
            weight: weight.parse().ok()?,
            result: Type::named(result)?,
            inputs: inputs.split(' ').map(input).collect::<Option<_>>()?,
            instructions: instructions.replace("$n", ""),
            barred_by: marks.iter().find(|(mark, _)| rest.contains(mark)).map(|&(_, flush)| flush),
        })
    };
    values.split(',').map(operation).collect()
}

impl Operation {
    pub fn suits(&self, plan: &Plan) -> bool {
        self.barred_by != Some(plan.flush)
            && self.inputs.iter().flatten().all(|ty| plan.types.contains(ty))
    }
}
