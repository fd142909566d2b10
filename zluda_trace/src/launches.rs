//! The kernels that a trace used, and how it launched them.

use std::collections::BTreeMap;

use ptx_jit::{Image, Launch};

use crate::read::{Event, Trace};

/// No more forms of one kernel are worth compiling ahead.
const MOST_KINDS: usize = 4;

/// The kernels of one module, each with its first few kinds of launch.
pub type Wanted = BTreeMap<String, Vec<Launch>>;

/// Each image from which a kernel was taken. `complain` hears of what cannot be read.
pub fn in_trace(trace: &Trace, complain: impl Fn(String)) -> Vec<(Image, Wanted)> {
    let mut modules: BTreeMap<String, Wanted> = BTreeMap::new();
    trace.problems.iter().cloned().for_each(&complain);
    for (file, _) in &trace.processes {
        let problems = Trace::events(file, |call| {
            let (Some(module), Some(kernel)) = (&call.module, &call.kernel) else { return };
            let kinds =
                modules.entry(module.clone()).or_default().entry(kernel.clone()).or_default();
            let is_new = |it: &Launch| kinds.len() < MOST_KINDS && !kinds.contains(it);
            kinds.extend(launch(&call).filter(is_new));
        });
        problems.into_iter().for_each(&complain);
    }
    let image = |name: &str| {
        Image::from_bytes(&trace.image(name)?).map_err(|it| format!("module {name}: {it}"))
    };
    modules
        .into_iter()
        .filter_map(|(name, wanted)| Some((image(&name).map_err(&complain).ok()?, wanted)))
        .collect()
}

fn launch(call: &Event) -> Option<Launch> {
    let arguments =
        call.arguments.filter(|_| !call.failed && call.function.starts_with("cuLaunchKernel"))?;
    let arguments: serde_json::Value = serde_json::from_str(arguments.get()).ok()?;
    let sizes = arguments.get("config").unwrap_or(&arguments);
    let shape = |of: &str| {
        let [x, y, z] =
            ["X", "Y", "Z"].map(|axis| sizes[format!("{of}Dim{axis}")].as_u64()?.try_into().ok());
        Some([x?, y?, z?])
    };
    Launch::of(shape("grid")?, shape("block")?)
}
