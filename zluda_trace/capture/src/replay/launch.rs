//! Replays a kernel launch.

use std::collections::hash_map::Entry;
use std::ffi::CString;

use anyhow::{Context, Result, anyhow, ensure};
use cuda_abi::driver::{CUlaunchAttributeID as Attribute, *};

use super::bits::Judge;
use super::{Device, OrStop, Outcome, Replayer, Stop, Verdict, load, outcome, pointers};
use crate::Capture;
use crate::api::{Library, Owned, input, out};
use crate::element::word_at;
use crate::format::{Argument, Launch};
use crate::ptx::{Code, Fact};

/// A code file. The driver has it once a kernel of it has been run.
pub struct Module {
    text: CString,
    code: Code,
    loaded: Option<Owned>,
}

impl Module {
    fn read(capture: &Capture, number: u32) -> Result<Self> {
        let text = capture.code(number)?;
        let parse = || anyhow::Ok((Code::parse(&text)?, CString::new(&*text)?));
        let (code, text) =
            parse().with_context(|| capture.code_path(number).display().to_string())?;
        Ok(Self { text, code, loaded: None })
    }

    /// The driver reads as many bytes of arguments as the PTX says.
    fn check(&self, launch: &Launch) -> Result<()> {
        let kernel = self.code.interface.kernel(&launch.kernel);
        let sizes = kernel.context("its code lacks this kernel")?.parameters.iter();
        let is_sound =
            |it: &Argument| it.pointers.iter().all(|&at| word_at(&it.bytes.0, at).is_some());
        ensure!(
            sizes.map(|it| it.size as usize).eq(launch.arguments.iter().map(|it| it.bytes.0.len()))
                && launch.arguments.iter().all(is_sound),
            "its arguments do not fit the kernel's parameters"
        );
        Ok(())
    }

    fn handle(&mut self, driver: Library) -> Result<u64> {
        let names = ["cuModuleLoadData", "cuModuleUnload"];
        let loaded = match self.loaded.take() {
            Some(loaded) => loaded,
            // SAFETY: the text has parsed as PTX, so it is no image with pointers in it.
            None => unsafe { Owned::new(driver, names, &[input(self.text.as_c_str())]) }?,
        };
        Ok(self.loaded.insert(loaded).handle)
    }
}

impl Replayer {
    pub(super) fn replay_launch(
        &mut self,
        capture: &Capture,
        launch: &Launch,
    ) -> Result<Outcome, Stop> {
        let module = match self.modules.entry(capture.code_path(launch.code)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Module::read(capture, launch.code).or_stop(Verdict::Damaged)?)
            }
        };
        module.check(launch).or_stop(Verdict::Damaged)?;
        let (before, captured) = load(capture)?;
        let (facts, regions) = (module.code.facts(&launch.kernel), &capture.before.regions);
        let handle = module.handle(self.driver).or_stop(Verdict::Failed)?;
        let function = compile(self.driver, handle, &launch.kernel).or_stop(Verdict::Failed)?;
        if let Some(Fact::Needs(what)) = facts.iter().find(|fact| matches!(fact, Fact::Needs(_))) {
            return Err(Stop(
                Verdict::Unreplayable,
                anyhow!("it uses {what}, which no capture holds"),
            ));
        }

        let device = Device::new(self.driver, &mut self.handles, regions, Some(handle));
        let device = device.or_stop(Verdict::Failed)?;
        let stored = pointers::stored(regions, &before);
        let attempt = || {
            pointers::fill(&device, &before, &stored)?;
            run(self.driver, function, launch, &device)?;
            device.results()
        };
        let mut replayed = attempt().or_stop(Verdict::Failed)?;
        let captured = captured?;
        pointers::restore(&device, regions, [&before, &captured], &stored, &mut replayed);
        if replayed == captured {
            return Ok(Outcome::same());
        }

        let threads = launch.grid.iter().chain(&launch.block).map(|&it| f64::from(it)).product();
        let judge = Judge::new(&facts, threads);
        let arrays = pointers::arrays(launch, regions, &stored).into_iter().map(|array| {
            let [before, captured, replayed] =
                [&before, &captured, &replayed].map(|it| &it[array.region][array.bytes.clone()]);
            judge.compare(&array.name, before, captured, replayed)
        });
        let mut outcome = outcome::worst(arrays.collect());
        outcome.notes.extend(judge.causes());
        let count: usize = stored.iter().map(Vec::len).sum();
        if outcome.verdict == Verdict::Differs && count > 0 {
            outcome.notes.push(format!("words in its memory that were moved as pointers: {count}"));
        }
        Ok(outcome)
    }
}

fn compile(driver: Library, module: u64, kernel: &str) -> Result<u64> {
    let (name, mut function) = (CString::new(kernel)?, 0_u64);
    let words = [out(&mut function), module, input(name.as_c_str())];
    // SAFETY: it writes one handle, and the module is ours.
    unsafe { driver.call("cuModuleGetFunction", &words) }.context("it did not compile")?;
    Ok(function)
}

fn run(driver: Library, function: u64, launch: &Launch, device: &Device<'_>) -> Result<()> {
    let moved = |Argument { bytes, pointers }: &Argument| {
        let mut value = bytes.0.clone();
        for &at in pointers {
            let pointer = device.moved(word_at(&bytes.0, at).unwrap_or(0));
            value[at..at + 8].copy_from_slice(&pointer.to_le_bytes());
        }
        value
    };
    let values: Vec<_> = launch.arguments.iter().map(moved).collect();
    let list: Vec<_> = values.iter().map(|value| input(&value[..])).collect();

    let mut attributes = Vec::new();
    if launch.cooperative {
        let value = CUlaunchAttributeValue { cooperative: 1 };
        let id = Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
        attributes.push(CUlaunchAttribute { id, value, ..Default::default() });
    }
    if let Some([x, y, z]) = launch.cluster {
        let id = Attribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        let mut it = CUlaunchAttribute { id, ..Default::default() };
        (it.value.clusterDim.x, it.value.clusterDim.y, it.value.clusterDim.z) = (x, y, z);
        attributes.push(it);
    }
    let config = CUlaunchConfig {
        gridDimX: launch.grid[0],
        gridDimY: launch.grid[1],
        gridDimZ: launch.grid[2],
        blockDimX: launch.block[0],
        blockDimY: launch.block[1],
        blockDimZ: launch.block[2],
        sharedMemBytes: launch.dynamic_shared,
        hStream: std::ptr::null_mut(),
        attrs: attributes.as_mut_ptr(),
        numAttrs: attributes.len() as u32,
    };
    let most_shared =
        CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES.0.into();
    let shared = launch.dynamic_shared;
    // SAFETY: the list has a value of the right size for each parameter, as `check` has seen.
    unsafe {
        (driver.call("cuFuncSetAttribute", &[function, most_shared, shared.into()]))
            .with_context(|| format!("it asks for {shared} bytes of dynamic shared memory"))?;
        driver.call("cuLaunchKernelEx", &[input(&config), function, input(&list[..]), 0])
    }
}
