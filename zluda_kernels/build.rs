//! Compiles each `kernels/NAME.hip` to `NAME-FAMILY.hsaco`, for each family of RDNA GPUs.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs, thread};

const FAMILIES: [&str; 4] = ["gfx10-1", "gfx10-3", "gfx11", "gfx12"];
const FLAGS: &str = "-x hip -std=c++20 -O3 -Wall -Werror -nogpuinc -nogpulib --offload-device-only \
    --no-gpu-bundle-output -cuid=zluda -mcode-object-version=6";

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let folder = |variable| PathBuf::from(env::var_os(variable).expect(variable));
    let (clang, out) = (folder("LLVM_SYS_221_PREFIX").join("bin/clang"), folder("OUT_DIR"));
    // Each profile and target would compile the same code again, so they share this folder.
    let is_target = |it: &&Path| it.join(".rustc_info.json").exists();
    let kept = out.ancestors().find(is_target).unwrap_or(&out).join("kernels");
    fs::create_dir_all(&kept).expect("the target folder is writable");
    let sources = fs::read_dir("kernels").expect("the kernels are there").flatten();
    for source in sources.map(|it| it.path()).filter(|it| it.extension() == Some("hip".as_ref())) {
        let name = source.file_stem().unwrap_or_default().display().to_string();
        thread::scope(|scope| {
            for family in FAMILIES {
                let file = out.join(format!("{name}-{family}.hsaco"));
                let (clang, source, kept) = (&clang, &source, &kept);
                scope.spawn(move || {
                    fs::copy(compile(clang, family, source, kept), file)
                        .expect("OUT_DIR is writable")
                });
            }
        });
    }
}

/// The code object in `kept`, which is named for the compiler and for all that it reads. It replaces
/// an older one.
fn compile(clang: &Path, family: &str, source: &Path, kept: &Path) -> PathBuf {
    let run = |arguments: &[&str]| {
        let mut command = Command::new(clang);
        command.args(FLAGS.split(' ')).arg(format!("--offload-arch={family}-generic"));
        let output = command.arg(source).args(arguments).output().unwrap_or_else(|error| {
            panic!("cannot run {}: {error}; build with `cargo xtask dist`", clang.display())
        });
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let mut hasher = DefaultHasher::new();
    (FLAGS, family, run(&["--version"]), run(&["-E", "-o", "-"])).hash(&mut hasher);
    let stem = format!("{}-{family}-", source.file_stem().unwrap_or_default().display());
    let object = kept.join(format!("{stem}{:016x}", hasher.finish()));
    if !object.exists() {
        let all = fs::read_dir(kept).expect("the target folder is readable").flatten();
        for older in all.filter(|it| it.file_name().to_string_lossy().starts_with(&stem)) {
            _ = fs::remove_file(older.path());
        }
        let partial = kept.join(format!("partial-{stem}{}", process::id()));
        run(&["-o", &partial.to_string_lossy()]);
        fs::rename(partial, &object).expect("the target folder is writable");
    }
    object
}
