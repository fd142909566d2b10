//! A graph in Graphviz's language.

use super::Graph;
use super::operation::Operation;

pub fn text(graph: &Graph) -> String {
    format!("digraph dot {{\n{}}}\n", cluster(graph))
}

/// A child is drawn as a cluster within its parent's.
fn cluster(graph: &Graph) -> String {
    let mut text = format!("subgraph cluster_{0:x} {{\nlabel=\"graph {0:#x}\";\n", graph.handle);
    for (id, node) in &graph.body.lock().nodes {
        text += &format!("node_{:x} [label=\"{}\"];\n", id.0, label(&node.operation));
        text.extend(
            node.dependencies
                .iter()
                .map(|it| format!("node_{:x} -> node_{:x};\n", it.node.0, id.0)),
        );
        if let Operation::Child(child) = &node.operation {
            text += &cluster(child);
        }
    }
    text + "}\n"
}

fn label(operation: &Operation) -> String {
    let kind = format!("{:?}", operation.kind()).replace("CU_GRAPH_NODE_TYPE_", "");
    let details = match operation {
        Operation::Kernel(call) => {
            let (name, shape) = (&call.function.signature().name, call.shape);
            format!(
                "{name}\\ngrid {:?}, block {:?}, {} shared bytes",
                shape.grid, shape.block, shape.dynamic_shared
            )
        }
        Operation::Copy(_, it, _) => {
            let size = [it.extent.width, it.extent.height, it.extent.depth];
            format!("{size:?} bytes from {:#x} to {:#x}", it.from.address, it.to.address)
        }
        Operation::Fill(_, it) => {
            format!("{:?} elements at {:#x}", [it.count, it.height], it.address)
        }
        Operation::Allocate(it) => format!("{} bytes at {:#x}", it.size, it.block.address),
        Operation::Free(block) => format!("{:#x}", block.address),
        Operation::Child(graph) => format!("graph {:#x}", graph.handle),
        Operation::Library(..) => return "cuBLAS or cuDNN".into(),
        _ => return kind,
    };
    format!("{kind}\\n{details}")
}
