//! The PTX in a program's files.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use flate2::bufread::GzDecoder;
use memchr::memmem;
use object::{Object, ObjectSection};
use ptx_jit::{Error, Image};

/// The images of the `.ptx` files and the libraries at or under `path`.
pub fn under(path: &Path) -> Result<Vec<Image>> {
    let mut images = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        let read = || fs::read(entry.path());
        let found = match entry.file_type().is_file() {
            true if name.ends_with(".ptx") => Ok(vec![Image::from_bytes(&read()?)?]),
            true if name.contains(".so") => of_library(&read()?),
            _ => continue,
        };
        images.extend(found.context(name.to_string())?.into_iter().map(|it| it.named(&name)));
    }
    Ok(images)
}

fn of_library(bytes: &[u8]) -> Result<Vec<Image>> {
    let Ok(file) = object::File::parse(bytes) else { return Ok(Vec::new()) };
    let section = |name| file.section_by_name(name).map_or(Ok(&[][..]), |it| it.data());
    let (mut images, mut fatbins) = (Vec::new(), section(".nv_fatbin")?);
    while let Some(start) = memmem::find(fatbins, &ptx_fatbin::SIGNATURE) {
        let (fatbin, rest) =
            fatbins[start..].split_at(ptx_fatbin::size_of_first(&fatbins[start..])?);
        images.push(Image::from_bytes(fatbin));
        fatbins = rest;
    }
    // The units of `nvcc -rdc` are one module.
    let (units, data) = (section("__nv_relfatbin")?, section(".rodata")?);
    images.extend((!units.is_empty()).then(|| Image::from_host_file(units)));
    // Programs that call the driver themselves keep their PTX among their data.
    for start in memmem::find_iter(data, b"\x1f\x8b\x08") {
        let mut text = String::new();
        if GzDecoder::new(&data[start..]).read_to_string(&mut text).is_ok()
            && text.contains(".entry")
        {
            images.push(Image::from_bytes(text.as_bytes()));
        }
    }
    let has_ptx = |image: &Result<Image, Error>| !matches!(image, Err(Error::NoPtx(_)));
    Ok(images.into_iter().filter(has_ptx).collect::<Result<_, _>>()?)
}
