//! The libraries of packaged programs, for the PTX in them.

use std::fs;

use anyhow::Result;

use super::installer::Site;
use super::{conda, pip, tree};

/// Each program's package, and the files to keep.
const FROM_CONDA: [(&str, &[&str]); 3] = [
    ("llama.cpp=7880=cuda129_heccb243_0", &["lib/libggml-cuda.so.0.9.5"]),
    (
        "lightgbm=4.4.0=cuda_py3.11h2bba0a7_3",
        &["lib/python3.11/site-packages/lightgbm/lib/lib_lightgbm.so"],
    ),
    ("liblightgbm=4.6.0=cuda130_h36a7f18_7", &["lib/lib_lightgbm.so"]),
];

/// Each wheel, and the folders whose libraries to keep.
const FROM_PYPI: [(&str, &[&str]); 4] = [
    ("warp-lang==1.20.1", &["warp/bin"]),
    ("cupy-cuda12x==14.3.0", &["cupy/cuda", "cupy/random"]),
    ("xgboost==1.7.6", &["xgboost/lib"]),
    ("xgboost==3.2.0", &["xgboost/lib"]),
];

/// Makes a folder for each program, such as `xgboost-1.7.6`.
pub fn install(site: &Site) -> Result<()> {
    let keep = |package: &str, parts: &[&str]| -> Result<()> {
        let words: Vec<_> = package.split('=').filter(|word| !word.is_empty()).take(2).collect();
        let folder = site.folder.join(words.join("-"));
        for part in parts.iter().map(|part| site.scratch.join(part)) {
            match part.parent().filter(|_| part.is_file()) {
                Some(parent) => tree::take(parent, &folder, |name| name == tree::name(&part))?,
                None => tree::take(&part, &folder, |name| name.ends_with(".so"))?,
            }
        }
        fs::remove_dir_all(&site.scratch)?;
        Ok(fs::create_dir(&site.scratch)?)
    };
    for (package, files) in FROM_CONDA {
        conda::install_cuda_build(site, &site.scratch, package)?;
        keep(package, files)?;
    }
    for (wheel, folders) in FROM_PYPI {
        pip::install(site, &[wheel.to_owned()])?;
        keep(wheel, folders)?;
    }
    Ok(())
}
