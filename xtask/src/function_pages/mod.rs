//! The pages that list a library's functions, made of its own list and of what the tests have seen work.

mod driver;
mod libraries;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use zluda_tests::executed::Notes;
use zluda_tests::{dist, workspace};

use crate::cudnn_parts::SUPPORT_SECTION;

struct Page {
    file: &'static str,
    title: &'static str,
    library: &'static str,
    /// What follows the count.
    introduction: &'static str,
    status: &'static str,
    /// The name under which each export that counts is listed.
    names: for<'a> fn(&[&'a str]) -> BTreeMap<&'a str, &'a str>,
    /// Why functions are missing, each with the starts of their names.
    reasons: &'static [(&'static str, &'static str)],
}

/// Fails if a function has neither a test nor a reason, or if a page was out of date.
pub fn check(notes: &Notes) -> Result<()> {
    let pages = [driver::PAGE, libraries::CUBLAS, libraries::CUBLAS_LT, libraries::CUDNN];
    // Each is written, whatever the others say.
    let faults =
        Vec::from_iter(pages.iter().filter_map(|page| Some(page.check(notes).err()?.to_string())));
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

impl Page {
    fn check(&self, notes: &Notes) -> Result<()> {
        let bytes = fs::read(dist().join(self.library))?;
        let library = object::File::parse(&*bytes)?;
        let list =
            library.section_by_name(SUPPORT_SECTION).context("there is no list of functions")?;
        let marked: Vec<_> = str::from_utf8(list.data()?)?
            .split('\0')
            .filter_map(|it| it.split_at_checked(1))
            .collect();
        let names = (self.names)(&Vec::from_iter(marked.iter().map(|(_, export)| *export)));
        let implemented = marked
            .iter()
            .filter(|(mark, _)| *mark == "+")
            .filter_map(|(_, it)| names.get(it).copied())
            .collect();
        let mut tests = BTreeMap::<_, BTreeSet<_>>::new();
        for (export, programs) in &notes.functions {
            if let Some(&name) = names.get(&**export) {
                tests.entry(name).or_default().extend(programs.iter().map(String::as_str));
            }
        }
        let (file, text) = (
            workspace().join(self.file),
            self.text(&names.into_values().collect(), &implemented, &tests)?,
        );
        let is_current = fs::read_to_string(&file).is_ok_and(|it| it == text);
        fs::write(file, text)?;
        ensure!(
            is_current,
            "the tests pass, but {} was out of date; commit it as it is now",
            self.file
        );
        Ok(())
    }

    fn text(
        &self,
        all: &BTreeSet<&str>,
        implemented: &BTreeSet<&str>,
        tests: &BTreeMap<&str, BTreeSet<&str>>,
    ) -> Result<String> {
        let Page { title, introduction, status, .. } = self;
        let untested: Vec<_> = implemented.iter().filter(|it| !tests.contains_key(*it)).collect();
        ensure!(untested.is_empty(), "no test has seen these succeed: {untested:?}");
        let mut missing: BTreeSet<_> = all.difference(implemented).collect();
        let mut reasons = String::new();
        for (starts, reason) in self.reasons {
            let names =
                missing.extract_if(.., |name| starts.split(' ').any(|it| name.starts_with(it)));
            let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
            if !names.is_empty() {
                reasons += &format!("| {reason} | {} |\n", names.join(" "));
            }
        }
        ensure!(missing.is_empty(), "these are missing for no stated reason: {missing:?}");
        let row = |name: &&str| {
            let programs: Vec<_> = tests[name].iter().copied().collect();
            let programs = if programs.len() > 4 {
                format!("{} programs", programs.len())
            } else {
                programs.join(", ")
            };
            format!("| `{name}` | {programs} |\n")
        };
        Ok(format!(
            "# {title}\n\n\
         `cargo xtask test` writes this page when all tests have passed. **{} of {} functions** are implemented, {introduction}\n\n\
         ## Missing\n\n\
         These answer `{status}`.\n\n\
         | Reason | Functions |\n|---|---|\n{reasons}\n\
         ## Implemented\n\n\
         | Function | Tested in |\n|---|---|\n{}",
            implemented.len(),
            all.len(),
            implemented.iter().map(row).collect::<String>(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_needs_a_test_or_a_reason() {
        let (all, tests) = (["cuInit", "cuGLInit"].into(), [("cuInit", ["devices"].into())].into());
        let text = |implemented: &BTreeSet<_>| {
            driver::PAGE.text(&all, implemented, &tests).unwrap_or_else(|it| it.to_string())
        };
        let page = text(&["cuInit"].into());
        assert!(page.contains("**1 of 2 functions**") && page.contains("| `cuGLInit` |"), "{page}");
        assert!(text(&all).contains("succeed: [\"cuGLInit\"]"));
        assert!(text(&BTreeSet::new()).contains("reason: {\"cuInit\"}"));
    }
}
