//! Saves each image that a program loads, with its PTX and what our compiler says of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::{fs, io};

use ptx_jit::{Image, Module};

use crate::printable;

pub struct Modules {
    folder: PathBuf,
    saved: HashSet<String>,
    /// Translating a large module takes long, and calls must not wait for it.
    examiner: Option<(mpsc::Sender<PathBuf>, JoinHandle<io::Result<()>>)>,
}

impl Modules {
    pub fn new(trace: &Path) -> Self {
        Self { folder: trace.join(crate::MODULES), saved: HashSet::new(), examiner: None }
    }

    /// Gives the module's name.
    pub fn save(&mut self, image: &[u8]) -> io::Result<String> {
        let name = crate::module_name(image);
        if self.saved.insert(name.clone()) {
            fs::create_dir_all(&self.folder)?;
            let path = self.folder.join(format!("{name}.image"));
            write_whole(&path, image)?;
            let (queue, _) = self.examiner.get_or_insert_with(|| {
                let (queue, paths) = mpsc::channel::<PathBuf>();
                (queue, thread::spawn(move || paths.iter().try_for_each(|path| examine(&path))))
            });
            if queue.send(path).is_err() {
                self.finish()?;
            }
        }
        Ok(name)
    }

    /// Waits until every module has its files.
    pub fn finish(&mut self) -> io::Result<()> {
        let Some((queue, examiner)) = self.examiner.take() else { return Ok(()) };
        drop(queue);
        examiner.join().unwrap_or_else(|_| Err(io::Error::other("a bug in ZLUDA's compiler")))
    }
}

fn examine(path: &Path) -> io::Result<()> {
    let bytes = fs::read(path)?;
    let lines = match Image::from_bytes(&bytes).and_then(|image| Module::new(&image)) {
        Err(error) => {
            write_units(path, &bytes)?;
            vec![error.to_string()]
        }
        Ok(module) => {
            // Diagnostics count the lines of this text, in which several units are linked.
            write_whole(&path.with_extension("ptx"), module.source().as_bytes())?;
            let (faults, all) = (module.untranslatable(), module.interface().kernels.len());
            let summary = format!("{} of {all} kernels can be translated", all - faults.len());
            [summary].into_iter().chain(faults.iter().map(ToString::to_string)).collect()
        }
    };
    let log: String = lines.iter().map(|line| printable(line).into_owned() + "\n").collect();
    write_whole(&path.with_extension("log"), log.as_bytes())
}

/// Saves what can be read of an image that does not load.
fn write_units(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Ok(image) = ptx_fatbin::Image::from_bytes(bytes) else { return Ok(()) };
    for (index, unit) in image.units().iter().enumerate() {
        let extension = if index == 0 { "ptx".into() } else { format!("{index}.ptx") };
        if let Ok(text) = unit.text() {
            write_whole(&path.with_extension(extension), text.as_bytes())?;
        }
    }
    Ok(())
}

/// Several processes may save the same module, so a file appears whole or not at all.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    let written = fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path));
    written.inspect_err(|_| drop(fs::remove_file(&partial)))
}
