//! Which of the kernels that a program asked for we cannot compile.

use std::collections::{BTreeMap, HashMap};

use ptx_jit::{Diagnostic, Error, Image, Module};

use super::Kernel;
use crate::read::{Event, Trace};

/// The statuses of a failure to compile.
const REFUSALS: [&str; 3] =
    ["CUDA_ERROR_INVALID_PTX", "CUDA_ERROR_NO_BINARY_FOR_GPU", "CUDA_ERROR_INVALID_IMAGE"];

#[derive(Default)]
struct Use {
    launches: u64,
    /// What our driver said when it failed on it.
    refusal: Option<String>,
}

/// For each module, the kernels that were asked for; `None` stands for the module as a whole.
#[derive(Default)]
pub struct Kernels(BTreeMap<String, BTreeMap<Option<String>, Use>>);

pub fn is_launch(function: &str) -> bool {
    function.starts_with("cuLaunch") && !function.contains("Host")
}

impl Kernels {
    pub fn add(&mut self, call: &Event, is_new: bool) {
        let Some(module) = &call.module else { return };
        let kernel = call.kernel.clone().or_else(|| {
            let asks = matches!(&*call.function, "cuModuleGetFunction" | "cuLibraryGetKernel");
            let is_there = asks && call.result_text() != "CUDA_ERROR_NOT_FOUND";
            is_there.then(|| Some(Event::member(call.arguments, "name").as_str()?.to_owned()))?
        });
        let is_refused = call.failed && REFUSALS.contains(&call.result_text());
        // A library is not looked at until something in it is needed.
        let needs_module = call.function.starts_with("cuModuleLoad") || call.function == "CORE[6]";
        if kernel.is_some() || is_refused || needs_module {
            let used = self.0.entry(module.clone()).or_default().entry(kernel).or_default();
            used.launches += u64::from(is_new && is_launch(&call.function));
            if is_refused && used.refusal.is_none() {
                used.refusal = call.messages.first().cloned();
            }
        }
    }

    /// Translates each module again. What fails only in the back end is known from the trace alone.
    pub(super) fn faults(&self, trace: &Trace, problems: &mut Vec<String>) -> Vec<Kernel> {
        let mut faults = Vec::new();
        for (name, uses) in &self.0 {
            let image = trace.image(name).inspect_err(|why| problems.push(why.clone())).ok();
            let module =
                image.map(|bytes| Image::from_bytes(&bytes).and_then(|image| Module::new(&image)));
            let fault = |kernel: &Option<String>, used: &Use, message: String| Kernel {
                kernel: kernel.clone(),
                module: name.clone(),
                launches: used.launches,
                line: None,
                instruction: None,
                message,
            };
            let placed = |kernel, used, diagnostic: &Diagnostic| Kernel {
                line: diagnostic.line,
                instruction: Some(diagnostic.text.clone()).filter(|it| !it.is_empty()),
                ..fault(kernel, used, diagnostic.message.clone())
            };
            let diagnostics: HashMap<_, _> = match &module {
                Some(Ok(module)) => {
                    module.untranslatable().into_iter().map(|it| (it.kernel.clone(), it)).collect()
                }
                _ => HashMap::new(),
            };
            let has_kernels = uses.keys().any(Option::is_some);
            for (kernel, used) in uses {
                faults.extend(match (&module, diagnostics.get(kernel)) {
                    (Some(Err(_)), _) if kernel.is_none() && has_kernels => None,
                    (Some(Err(Error::MalformedPtx(it) | Error::UnsupportedPtx(it))), _)
                    | (_, Some(it)) => Some(placed(kernel, used, it)),
                    (Some(Err(error)), _) => Some(fault(kernel, used, error.to_string())),
                    _ => used.refusal.clone().map(|message| fault(kernel, used, message)),
                });
            }
        }
        faults.sort_by_key(|it| std::cmp::Reverse(it.launches));
        faults
    }
}
