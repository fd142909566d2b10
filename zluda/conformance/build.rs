//! Lists the files of `tests/ptx` that need no CUDA compiler, with their answers.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/ptx");
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files = Vec::from_iter(fs::read_dir(folder)?.flatten().map(|it| it.path()));
    files.retain(|it| it.extension().is_some_and(|it| it == "forms" || it == "ptx"));
    files.sort();
    let cases = String::from_iter(files.iter().map(|file| {
        let (name, answers) = (file.file_name().unwrap_or_default(), file.with_extension("answers"));
        format!("Case {{ name: {name:?}, text: include_str!({file:?}), answers: include_str!({answers:?}) }},")
    }));
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("cases.rs"),
        format!("&[{cases}]"),
    )
}
