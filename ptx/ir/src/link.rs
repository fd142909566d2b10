//! Links translation units into the text of one module.
//!
//! A module's names may be used before they are defined, so the units' texts only need to be joined,
//! less the weak definitions that lose, and with new names for private things that clash. The result
//! is PTX like any other: it can be saved, traced and cached, and its kernels compile one at a time.

#[cfg(test)]
mod tests;
mod unit;
mod words;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

pub use unit::Unit;
use unit::{Declaration, Kind, Strength};
use words::words;

use crate::diagnostic::{Diagnostic, DiagnosticKind};
use crate::system::{self, Service};

/// The compute capability that the driver reports.
const OUR_TARGET: u32 = 86;

/// How the names in `grid.ptx` begin.
const GRID_PREFIX: &str = "cudaCG";

/// The numbers of a unit and of one of its declarations.
type Place = (usize, usize);

/// A link in progress.
#[derive(Debug, Default)]
pub struct Linker {
    units: Vec<Unit>,
    /// The members of libraries that nothing has needed so far.
    spare: Vec<Unit>,
    /// The definition that each public name stands for.
    public: HashMap<String, Place>,
}

impl Linker {
    /// Adds a unit, unless it defines something that another does too.
    pub fn add(&mut self, unit: Unit) -> Result<(), Diagnostic> {
        let public = || unit.declarations.iter().enumerate().filter(|(_, it)| it.is_public());
        for (_, new) in public().filter(|(_, it)| it.strength == Strength::Visible) {
            if let Some(&old) = self.public.get(&new.name)
                && self.declaration(old).strength == Strength::Visible
            {
                let (name, first, second) = (&new.name, &self.units[old.0].name, &unit.name);
                let message = format!("`{name}` is defined both in {first} and in {second}");
                return Err(Diagnostic::new(DiagnosticKind::Malformed, message));
            }
        }
        let wins = |(_, new): &(usize, &Declaration)| {
            self.public
                .get(&new.name)
                .is_none_or(|&old| self.declaration(old).strength < new.strength)
        };
        let won: Vec<_> = (public().filter(wins))
            .map(|(number, it)| (it.name.clone(), (self.units.len(), number)))
            .collect();
        self.public.extend(won);
        self.units.push(unit);
        Ok(())
    }

    /// Adds a library's member. The device runtime, which programs offer just in case and NVIDIA's
    /// linker leaves out unless it is used, waits for [`take_needed`](Self::take_needed).
    pub fn add_member(&mut self, unit: Unit) -> Result<(), Diagnostic> {
        if !unit.declarations.iter().any(|it| system::is_below_device_runtime(&it.name)) {
            return self.add(unit);
        }
        self.spare.push(unit);
        Ok(())
    }

    /// Whether a unit with this text may need functions that [`take_needed`](Self::take_needed) has of its own.
    pub fn may_complete(text: &str) -> bool {
        memchr::memmem::find(text.as_bytes(), GRID_PREFIX.as_bytes()).is_some()
    }

    /// Adds our own functions for a grid, and each waiting member, if they define something that is missing.
    pub fn take_needed(&mut self) -> Result<(), Diagnostic> {
        if self.missing().any(|it| it.name.starts_with(GRID_PREFIX)) {
            // With a header that is there already, it changes neither the version nor the target.
            let header = &self.units[0].text[..self.units[0].header_end];
            self.add(Unit::parse(
                "grid.ptx".into(),
                format!("{header}\n{}", include_str!("link/grid.ptx")),
            )?)?;
        }
        loop {
            let missing: HashSet<_> = self.missing().map(|it| &it.name).collect();
            let helps = |unit: &Unit| {
                unit.declarations.iter().any(|it| it.is_public() && missing.contains(&it.name))
            };
            let Some(needed) = self.spare.iter().position(helps) else { return Ok(()) };
            let unit = self.spare.remove(needed);
            self.add(unit)?;
        }
    }

    fn declaration(&self, (unit, number): Place) -> &Declaration {
        &self.units[unit].declarations[number]
    }

    /// The declarations that neither a unit nor NVIDIA's driver has a definition for.
    fn missing(&self) -> impl Iterator<Item = &Declaration> {
        self.units.iter().flat_map(|unit| &unit.declarations).filter(|it| {
            let is_system =
                Service::of_function(&it.name).is_some() || system::refusal(&it.name).is_some();
            it.strength == Strength::Extern && !self.public.contains_key(&it.name) && !is_system
        })
    }

    /// Fails if a kernel can reach a name that has no definition.
    pub fn require_definitions(&self) -> Result<(), Diagnostic> {
        let missing: HashSet<_> = self.missing().map(|it| it.name.as_str()).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let places = |(unit, it): (usize, &Unit)| {
            (0..it.declarations.len()).map(move |number| (unit, number))
        };
        let all = || self.units.iter().enumerate().flat_map(places);
        let private: HashMap<_, _> = (all()
            .filter(|&it| self.declaration(it).strength == Strength::Private))
        .map(|place| ((place.0, self.declaration(place).name.as_str()), place))
        .collect();
        let declared: HashSet<_> =
            all().map(|it| (it.0, self.declaration(it).name.as_str())).collect();
        let is_root =
            |&place: &Place| self.declaration(place).kind == Kind::Kernel && self.is_kept(place);
        let mut waiting: Vec<_> = all().filter(is_root).collect();
        let (mut seen, mut undefined) = (HashSet::<_>::from_iter(waiting.clone()), BTreeSet::new());
        while let Some(place @ (unit, _)) = waiting.pop() {
            let Unit { text, name: user, .. } = &self.units[unit];
            let used = words(text, self.declaration(place).extent(text)).map(|(_, word)| word);
            for name in used.filter(|&word| declared.contains(&(unit, word))) {
                match private.get(&(unit, name)).or_else(|| self.public.get(name)) {
                    Some(&definition) => {
                        waiting.extend(seen.insert(definition).then_some(definition))
                    }
                    None => undefined
                        .extend(missing.contains(name).then(|| format!("`{name}` in {user}"))),
                }
            }
        }
        if undefined.is_empty() {
            return Ok(());
        }
        let message =
            format!("no unit defines what is used as {}", Vec::from_iter(undefined).join(", "));
        Err(Diagnostic::new(DiagnosticKind::Malformed, message))
    }

    /// Whether it is a definition, and no other takes its place.
    fn is_kept(&self, place: Place) -> bool {
        let declaration = self.declaration(place);
        declaration.strength == Strength::Private
            || self.public.get(&declaration.name) == Some(&place)
    }

    /// The linked module. One unit alone is left as it is.
    pub fn text(&self) -> String {
        if let [only] = &self.units[..] {
            return only.text.clone();
        }
        let (major, minor) = self.units.iter().map(|it| it.version).max().unwrap_or((7, 1));
        // The device runtime comes with the newest target of its toolkit, which is not the program's.
        let targets = self.units.iter().map(|it| &it.target);
        let target =
            targets.min_by_key(|(number, _)| (*number > OUR_TARGET, number.abs_diff(OUR_TARGET)));
        let target = target.map_or("sm_86", |(_, word)| word);
        let mut linked = format!(".version {major}.{minor}\n.target {target}\n.address_size 64\n");

        let declarations = || self.units.iter().flat_map(|unit| &unit.declarations);
        let shared = declarations().filter(|it| it.strength != Strength::Private);
        let mut taken: HashSet<_> = shared.map(|it| it.name.as_str()).collect();
        let all: HashSet<_> = declarations().map(|it| it.name.as_str()).collect();
        let mut files = 0;
        for (number, unit) in self.units.iter().enumerate() {
            let fresh = |name: &str| {
                let mut fresh = format!("{name}$unit{}", number + 1);
                while all.contains(fresh.as_str()) {
                    fresh.push('_');
                }
                fresh
            };
            let (mut renamed, mut edits) = (HashMap::new(), Vec::new());
            for (index, it) in unit.declarations.iter().enumerate() {
                if it.strength == Strength::Private && !taken.insert(&it.name) {
                    renamed.insert(it.name.as_str(), fresh(&it.name));
                } else if it.is_public() && !self.is_kept((number, index)) {
                    edits.push(match it.kind {
                        Kind::Listed => {
                            (it.name_offset..it.name_offset + it.name.len(), fresh(&it.name))
                        }
                        _ => blank(&unit.text, it.extent(&unit.text)),
                    });
                }
            }
            edits.push(blank(&unit.text, 0..unit.header_end));
            edits.extend(renamings(unit, &renamed, &mut files));
            linked += &format!("// Unit {}: {}\n", number + 1, unit.name.escape_debug());
            append_edited(&mut linked, &unit.text, edits);
        }
        linked
    }
}

/// Some text, and what to put in its place.
type Edit = (Range<usize>, String);

/// Takes out all but the ends of lines.
fn blank(text: &str, range: Range<usize>) -> Edit {
    (range.clone(), text[range].matches('\n').collect())
}

/// Gives the `renamed` their new names, and the unit's source files numbers above `files`.
fn renamings(unit: &Unit, renamed: &HashMap<&str, String>, files: &mut u64) -> Vec<Edit> {
    let (mut edits, mut previous, base) = (Vec::new(), "", *files);
    for (start, word) in words(&unit.text, unit.header_end..unit.text.len()) {
        let range = start..start + word.len();
        if let (".file" | ".loc" | "inlined_at", Ok(file)) = (previous, word.parse::<u32>()) {
            *files = u64::max(*files, base + u64::from(file));
            edits.push((range, (base + u64::from(file)).to_string()));
        } else if let Some(name) = renamed.get(word)
            // An opcode, such as that of `abs.f32`, may also be a function's name.
            && !unit.text[range.end..].starts_with('.')
        {
            edits.push((range, name.clone()));
        }
        previous = word;
    }
    edits
}

/// An edit that lies within another is dropped.
fn append_edited(linked: &mut String, text: &str, mut edits: Vec<Edit>) {
    edits.sort_by_key(|(range, _)| range.start);
    let mut done = 0;
    for (range, replacement) in edits {
        if range.start >= done {
            linked.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
    }
    linked.extend([&text[done..], "\n"]);
}
