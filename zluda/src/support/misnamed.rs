//! DLLs of ours that a user has renamed to the name of another library. Windows then stops the
//! program without a word, as the functions that it imports are not there.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::path::Path;

use object::ReadCache;

use crate::check::catalog::{Family, Name, Nature, file_name};

/// A function by which each of our libraries is known.
const MARKS: [&str; 5] =
    ["cuInit", "nvmlInit_v2", "cublasCreate_v2", "cublasLtCreate", "cudnnCreate"];

/// Which of our libraries has this `list` of exports.
pub fn library_of(list: &[u8]) -> Option<&'static Family> {
    let has = |mark: &&str| list.split(|&c| c == 0).any(|it| it.get(1..) == Some(mark.as_bytes()));
    MARKS.into_iter().find(has).and_then(Family::of_function)
}

pub struct Misnamed {
    file: String,
    is: &'static Family,
    called: Name,
}

impl Misnamed {
    /// Whether `file`, which holds our `library`, has another's name. Another version's does no harm.
    pub fn new(file: &str, library: &'static Family) -> Option<Self> {
        let called = Name::parse(file).filter(|it| it.is_dll && it.library() != library)?;
        Some(Self { file: file.to_owned(), is: library, called })
    }

    pub fn name(&self) -> &str {
        file_name(&self.file)
    }

    pub fn fix(&self) -> String {
        let (name, library) = (self.name(), self.called.library());
        match MARKS.into_iter().filter_map(Family::of_function).any(|ours| ours == library) {
            true => format!("replace it with ZLUDA's own {name}, which needs no renaming"),
            false if library.nature == Nature::NeedsNvidia => {
                format!("delete it, as ZLUDA has no {name}")
            }
            false => format!("put NVIDIA's {name} back, as ZLUDA has none in its place"),
        }
    }
}

impl Display for Misnamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [is, called] = [self.is, self.called.family].map(|it| it.title);
        write!(f, "{} is ZLUDA's DLL for {is}, renamed, and cannot serve as {called}", self.file)
    }
}

/// Those at the top of `folder`, in order.
pub fn misnamed_in(folder: &Path) -> Vec<Misnamed> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let examine = |path: &Path| {
        let name = path.to_string_lossy();
        Name::parse(&name).filter(|it| it.is_dll && path.is_file())?;
        let file = ReadCache::new(File::open(path).ok()?);
        Misnamed::new(&name, library_of(super::list_in(&file)?)?)
    };
    paths.iter().filter_map(|path| examine(path)).collect()
}
