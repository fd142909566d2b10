//! hashcat compiles its kernels with NVRTC, and tries every word of three small letters.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::{Trial, succeeded};
use crate::{Run, python, python_packages, tool};

/// Each of hashcat's modes, and Python's name for that hash.
const MODES: [(&str, &str); 2] = [("0", "md5"), ("1700", "sha512")];
/// The last is not among the words that are tried.
const WORDS: [&str; 3] = ["abc", "zqx", "ab1"];
/// The status with which hashcat says that it tried every word, and has hashes left.
const EXHAUSTED: i32 = 1;

pub fn crack(trial: &Trial) -> Result<String> {
    // Outside /usr/bin it finds its files beside itself, and keeps its caches there.
    let (installed, folder) = (tool("hashcat"), trial.folder());
    fs::copy(installed.join("usr/bin/hashcat"), folder.join("hashcat"))?;
    for entry in fs::read_dir(installed.join("usr/share/hashcat"))? {
        let entry = entry?;
        symlink(entry.path(), folder.join(entry.file_name()))?;
    }
    let nvrtc = python_packages("cuda").join("nvidia/cuda_nvrtc/lib");
    symlink(nvrtc.join("libnvrtc.so.12"), folder.join("libnvrtc.so"))?;
    let libraries = env::join_paths([folder, &nvrtc, &installed.join("lib")])?;

    for (mode, hash) in MODES {
        let hashes = evaluate(&format!(
            "import hashlib\nfor word in {WORDS:?}: print(hashlib.{hash}(word.encode()).hexdigest())"
        ))?;
        fs::write(folder.join("hashes"), &hashes)?;
        let mut hashcat = trial.simulated(folder.join("hashcat"));
        hashcat.env("LD_LIBRARY_PATH", &libraries).args(["-m", mode]);
        // A small batch spares the simulator a search for the best one.
        let options = "-a 3 -n 1 -u 1 -T 32 --force --quiet --potfile-disable -o found \
                       --backend-ignore-hip --backend-ignore-opencl hashes ?l?l?l";
        let ran = hashcat.args(options.split(' ')).run();
        ensure!(
            ran.status.code() == Some(EXHAUSTED) && !ran.stderr.contains("zluda: error"),
            "{ran:#?}"
        );

        let found = fs::read_to_string(folder.join("found"))?;
        fs::remove_file(folder.join("found"))?;
        let mut found = Vec::from_iter(found.lines());
        found.sort_by_key(|line| line.rsplit(':').next());
        let expected = hashes.lines().zip(&WORDS[..2]).map(|(hash, word)| format!("{hash}:{word}"));
        ensure!(expected.eq(found.iter().copied()), "{hash} gave {found:?}\n{ran:#?}");
    }
    Ok("both words found, and no third".into())
}

fn evaluate(code: &str) -> Result<String> {
    Ok(succeeded(Command::new(python("cuda")).args(["-I", "-c", code]))?.stdout)
}
