//! Builds code objects with LLVM, loads them, and runs snippets of assembly on a wave.

use super::dialect::translated;
use crate::host::Tier;
use crate::{Access, Device, Dispatch, Fault, Generation, Gpu, Grain, Kernel, Random, Statistics};
use object::{Object, ObjectSegment, ObjectSymbol};
use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A GPU of each generation.
pub fn generations() -> [&'static Gpu; 3] {
    ["gfx1030", "gfx1101", "gfx1201"].map(|name| Gpu::named(name).unwrap())
}

/// The GPU of the tests that name none.
pub fn gfx1101() -> &'static Gpu {
    generations()[1]
}

pub fn llvm(tool: &str) -> Command {
    Command::new(Path::new(env!("LLVM_SYS_221_PREFIX")).join("bin").join(tool))
}

/// Runs a tool that must succeed, and gives its output.
pub fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A file or folder under the crate's `tests`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

/// A device for each tier that this CPU has.
pub fn devices() -> impl Iterator<Item = Device> {
    devices_of(gfx1101())
}

pub fn devices_of(gpu: &'static Gpu) -> impl Iterator<Item = Device> {
    Tier::available().map(move |tier| Device::on_host(gpu, tier, 2))
}

/// A device in strict mode.
pub fn strict(seed: u64) -> Device {
    Device::new(gfx1101()).strict(seed)
}

/// Assembles a [`kernel`] for each of `codes`, all at once. Their names are `k0`, `k1` and so on.
pub fn kernels(wave_size: u32, codes: &[impl AsRef<str>]) -> Module {
    kernels_for(gfx1101(), wave_size, codes)
}

pub fn kernels_for(gpu: &'static Gpu, wave_size: u32, codes: &[impl AsRef<str>]) -> Module {
    let one =
        |(index, code): (usize, &_)| kernel(&format!("k{index}"), wave_size, AsRef::as_ref(code));
    Module::assemble_for(gpu, &codes.iter().enumerate().map(one).collect::<String>(), wave_size)
}

pub fn range_of<T: ?Sized>(value: *const T, bytes: usize) -> Range<u64> {
    let start = value.cast::<u8>().expose_provenance() as u64;
    start..start + bytes as u64
}

/// Calls `run` with the address of `data`, which is mapped meanwhile.
pub fn with_mapped<T: ?Sized, R>(device: &Device, data: &mut T, run: impl FnOnce(u64) -> R) -> R {
    let bytes = size_of_val(data);
    let range = range_of(std::ptr::from_mut(data), bytes);
    // SAFETY: `data` is borrowed until it is unmapped, and the tests map only plain integers.
    unsafe { device.memory().map(range.clone(), Access::ReadWrite, Grain::Coarse) };
    let result = run(range.start);
    assert!(device.memory().unmap(range));
    result
}

/// A loaded code object without relocations.
pub struct Module {
    pub gpu: &'static Gpu,
    image: Vec<u8>,
    symbols: HashMap<String, u64>,
}

impl Module {
    pub fn assemble(source: &str, wave_size: u32) -> Self {
        Self::assemble_for(gfx1101(), source, wave_size)
    }

    pub fn assemble_for(gpu: &'static Gpu, source: &str, wave_size: u32) -> Self {
        Self::try_assemble(gpu, source, wave_size).unwrap_or_else(|errors| panic!("{errors}"))
    }

    /// `source` may be in gfx11's words. An error has the assembler's messages.
    pub fn try_assemble(gpu: &'static Gpu, source: &str, wave_size: u32) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let (text, object) = (folder.path().join("code.s"), folder.path().join("code.o"));
        fs::write(&text, translated(gpu.generation, source)).unwrap();
        let halves = if gpu.generation == Generation::Rdna2 { "" } else { "+real-true16," };
        let ran = llvm("llvm-mc")
            .args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &format!("-mcpu={}", gpu.name)])
            .arg(format!("-mattr={halves}+wavefrontsize{wave_size}"))
            .args([&text, Path::new("-o"), &object])
            .output()
            .unwrap();
        match ran.status.success() {
            true => Ok(Self::link(gpu, &object)),
            false => Err(String::from_utf8_lossy(&ran.stderr).into()),
        }
    }

    pub fn link(gpu: &'static Gpu, object: &Path) -> Self {
        let bytes = output(llvm("ld.lld").args(["-shared", "-o", "-"]).arg(object));
        let file = object::File::parse(&*bytes).unwrap();
        let mut image = Vec::new();
        for segment in file.segments() {
            image.resize(segment.address() as usize, 0);
            image.extend(segment.data().unwrap());
        }
        // Scalar loads may run on to the end of a page.
        image.resize(image.len() + 4096, 0);
        let symbols =
            file.symbols().map(|symbol| (symbol.name().unwrap().into(), symbol.address()));
        Module { gpu, image, symbols: symbols.collect() }
    }

    pub fn run(
        &self,
        device: &Device,
        name: &str,
        dispatch: &Dispatch,
    ) -> Result<Statistics, Fault> {
        let range = range_of(self.image.as_ptr(), self.image.len());
        let kernel = Kernel::new(range.start + self.symbols[&format!("{name}.kd")], range.clone());
        // SAFETY: the image is borrowed until it is unmapped.
        unsafe { device.memory().map(range.clone(), Access::ReadOnly, Grain::Coarse) };
        let result = device.run(&kernel, dispatch);
        assert!(device.memory().unmap(range));
        result
    }
}

/// A kernel with 32 VGPRs, its arguments' address in `s[0:1]`, its workgroup's ids in `s2` to `s4`,
/// and denormals on. In `code`, `;` separates instructions, and `vcc` and `exec` fit the wave size.
pub fn kernel(name: &str, wave_size: u32, code: &str) -> String {
    let mut code = code.replace(';', "\n") + "\n";
    if wave_size == 32 {
        for (register, end) in
            ["vcc", "exec"].iter().flat_map(|name| [',', ' ', '\n'].map(|end| (name, end)))
        {
            code = code.replace(&format!(" {register}{end}"), &format!(" {register}_lo{end}"));
        }
    }
    let code = code.replace("_mask ", &format!("_b{wave_size} "));
    format!(
        ".text\n.p2align 8\n{name}:\n{code}s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel {name}
        .amdhsa_next_free_vgpr 32
        .amdhsa_next_free_sgpr 64
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_system_sgpr_workgroup_id_y 1
        .amdhsa_system_sgpr_workgroup_id_z 1
        .amdhsa_system_vgpr_workitem_id 2
        .amdhsa_float_denorm_mode_32 3
        .amdhsa_wavefront_size32 {}
        .end_amdhsa_kernel\n",
        u32::from(wave_size == 32)
    )
}

/// A one-dimensional dispatch, with 1 KiB of LDS and 64 bytes of scratch.
pub fn dispatch(workgroups: u32, size: u32, kernarg_address: u64) -> Dispatch {
    Dispatch {
        grid: [workgroups * size, 1, 1],
        workgroup: [size as u16, 1, 1],
        group_segment_size: 1024,
        private_segment_size: 64,
        kernarg_address,
        ..Dispatch::default()
    }
}

/// How many VGPRs a snippet is given and gives back.
pub const VGPRS: usize = 24;

/// What a snippet starts from and ends with.
#[derive(Debug, Clone, PartialEq)]
#[repr(C)]
pub struct State {
    pub s: [u32; 16],
    pub vcc: u64,
    pub exec: u64,
    pub scc: u32,
    unused: [u32; 43],
    pub v: [[u32; 64]; VGPRS],
    /// The snippet has its address in `s[20:21]`, and a raw buffer resource for it in `s[20:23]`.
    pub memory: [u32; 512],
}

impl Default for State {
    fn default() -> Self {
        let (v, memory) = ([[0; 64]; VGPRS], [0; 512]);
        State { s: [0; 16], vcc: 0, exec: u64::MAX, scc: 0, unused: [0; 43], v, memory }
    }
}

/// A kernel that loads a [`State`], runs `code`, and stores the state. `v31` is four times the lane.
pub fn snippet(name: &str, wave_size: u32, code: &str) -> String {
    let vector = |instruction: &dyn Fn(usize) -> String| -> String {
        (0..VGPRS)
            .map(|n| format!("v_add_nc_u32 v30, {}, v31; {};", 256 * (n + 1), instruction(n)))
            .collect()
    };
    let load = vector(&|n| format!("global_load_b32 v{n}, v30, s[40:41]"));
    let store = vector(&|n| format!("global_store_b32 v30, v{n}, s[40:41]"));
    let scalars = (0..16)
        .map(|n| format!("s{n}"))
        .chain(["vcc_lo", "vcc_hi", "s44", "s45", "s46"].map(String::from));
    let save: String = scalars
        .enumerate()
        .map(|(lane, name)| format!("v_writelane_b32 v30, {name}, {lane};"))
        .collect();
    let memory = std::mem::offset_of!(State, memory);
    let whole = format!(
        "s_mov_b64 s[40:41], s[0:1]; v_lshlrev_b32 v31, 2, v0; {load}
        s_load_b512 s[0:15], s[40:41]; s_load_b256 s[48:55], s[40:41], 64; s_waitcnt 0
        s_add_u32 s20, s40, {memory}; s_addc_u32 s21, s41, 0; s_mov_b32 s22, 2048; s_mov_b32 s23, 0x31004000
        s_mov_b32 vcc_lo, s48; s_mov_b32 vcc_hi, s49; s_mov_b32 exec_lo, s50; s_mov_b32 exec_hi, s51
        s_cmp_lg_u32 s52, 0
        {code}
        s_waitcnt 0; s_cselect_b32 s46, 1, 0; s_mov_b32 s44, exec_lo; s_mov_b32 s45, exec_hi
        s_mov_mask exec, -1; {store} {save}
        s_mov_mask exec, 0x1fffff; global_store_b32 v31, v30, s[40:41]"
    );
    kernel(name, wave_size, &whole)
}

/// Runs an assembled [`snippet`] on every tier, which must all agree.
pub fn run_snippet(
    module: &Module,
    name: &str,
    wave_size: u32,
    state: &State,
) -> Result<State, Fault> {
    let mut results = devices_of(module.gpu).map(|device| {
        let mut state = state.clone();
        with_mapped(&device, &mut state, |at| {
            module.run(&device, name, &dispatch(1, wave_size, at))
        })
        .map(|_| state)
    });
    let first = results.next().unwrap();
    for other in results {
        let agree = other == first || other.is_err() && first.is_err();
        assert!(agree, "the host tiers differ on {name}");
    }
    first
}

/// Assembles and runs one [`snippet`].
pub fn execute(wave_size: u32, code: &str, state: &State) -> Result<State, Fault> {
    execute_on(gfx1101(), wave_size, code, state)
}

pub fn execute_on(
    gpu: &'static Gpu,
    wave_size: u32,
    code: &str,
    state: &State,
) -> Result<State, Fault> {
    let module = Module::assemble_for(gpu, &snippet("snippet", wave_size, code), wave_size);
    run_snippet(&module, "snippet", wave_size, state)
}

/// Numbers that look random, and are the same in every run.
pub fn random(seed: u64) -> impl FnMut() -> u64 {
    let mut random = Random::new(seed, 0);
    move || random.bits()
}
