//! From what the user names (a file, a pattern, a folder or a `.pmd` file) to the files of one series.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::{Backend, IoContext, Probe, engine};

use super::families::sort_into_patterns;
use super::{Pattern, Skipped, Swap, publish};
use crate::{Error, Options, Result};

/// Probing a file takes about as long as copying this many bytes.
const COST_OF_A_PROBE: usize = 64 << 10;

const UNFINISHED: &str = "it is unfinished: its writer is still running, or died";

#[derive(Clone)]
pub(crate) struct SeriesFile {
    pub(crate) path: PathBuf,
    pub(crate) backend: Arc<dyn Backend>,
}

pub(crate) enum Found {
    Single(SeriesFile),
    Numbered(Pattern, BTreeMap<u64, SeriesFile>),
}

impl Found {
    /// The path that names exactly this.
    pub(crate) fn path(&self) -> PathBuf {
        match self {
            Self::Single(file) => file.path.clone(),
            Self::Numbered(pattern, _) => pattern.to_path(),
        }
    }
}

pub(crate) struct Discovery {
    /// What may be a series. Only a folder gives more than one.
    pub(crate) candidates: Vec<Found>,
    pub(crate) skipped: Vec<Skipped>,
}

/// `path` is absolute.
pub(crate) fn discover(path: &Path, options: &Options) -> Result<Discovery> {
    if is_link_file(path, options)? {
        let target = read_link_file(path)?;
        let found = discover_direct(&target, options)?;
        if found.candidates.is_empty() && found.skipped.is_empty() {
            let reason = if path.parent() == Some(&target) {
                "it names no series, and its folder holds none".into()
            } else {
                format!("it names {}, where there is none", target.display())
            };
            return Err(Error::NoSeries { path: path.into(), reason });
        }
        return Ok(found);
    }
    discover_direct(path, options)
}

pub(super) fn is_link_file(path: &Path, options: &Options) -> Result<bool> {
    let is_named_so = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pmd"));
    Ok(is_named_so && path.is_file() && options.formats.by_content(path)?.is_none())
}

fn discover_direct(path: &Path, options: &Options) -> Result<Discovery> {
    let no_series = |reason: String| Err(Error::NoSeries { path: path.into(), reason });
    let path = &Swap::locate(path);
    if !path.exists() {
        return match Pattern::parse(path)? {
            Some(pattern) => Discovery::of_pattern(&pattern, &listing(&pattern.folder)?, true, options),
            None => no_series("there is no such file or folder".into()),
        };
    }
    match options.formats.by_content(path)? {
        Some((_, Probe::Unfinished)) => no_series(UNFINISHED.into()),
        Some((backend, _)) => Ok(Discovery {
            candidates: vec![Found::Single(SeriesFile { path: path.into(), backend })],
            skipped: Vec::new(),
        }),
        None if path.is_dir() => Discovery::of_folder(path, options),
        None => no_series(options.formats.unrecognised()),
    }
}

/// A `.pmd` file, as WarpX writes for viewers, names a series relative to its folder. An empty one means the folder.
pub(super) fn read_link_file(path: &Path) -> Result<PathBuf> {
    let text = fs::read_to_string(path).at(path)?;
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let (first, rest): (_, Vec<String>) = (lines.next().unwrap_or("."), lines.map(String::from).collect());
    if rest.iter().any(|other| other != first) {
        return Err(Error::AmbiguousSeries {
            path: path.into(),
            candidates: [first.into()].into_iter().chain(rest).collect(),
        });
    }
    Ok(path.with_file_name(first))
}

pub(super) fn file_names(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).at(folder)?.collect::<std::io::Result<Vec<_>>>().at(folder)?;
    let mut names: Vec<String> =
        entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_unstable();
    Ok(names)
}

/// The names in a folder, each with the path of its content.
type Listing = BTreeMap<String, PathBuf>;

/// A folder as it will be once the swaps that were decided in it are complete.
pub(super) fn listing(folder: &Path) -> Result<Listing> {
    let mut listing: Listing =
        file_names(folder)?.into_iter().map(|name| (name.clone(), folder.join(name))).collect();
    let swaps: Vec<_> =
        listing.keys().filter_map(|name| Swap::of(&folder.join(Swap::subject(name)?))).collect();
    for swap in swaps {
        swap.apply(&mut listing);
    }
    Ok(listing)
}

impl Pattern {
    /// Every entry of the folder that matches. One may still have its hidden name.
    pub(crate) fn entries(&self) -> Result<Vec<PathBuf>> {
        let listing = if self.folder.exists() { listing(&self.folder)? } else { Listing::new() };
        Ok(listing.into_iter().filter(|(name, _)| self.index(name).is_some()).map(|(_, path)| path).collect())
    }
}

impl Discovery {
    /// `is_named`: the user typed the pattern, so its spelling can settle a tie.
    fn of_pattern(pattern: &Pattern, listing: &Listing, is_named: bool, options: &Options) -> Result<Self> {
        let mut skipped = Vec::new();
        let mut matches = Vec::new();
        for (name, path) in listing {
            if publish::intended_name(name).is_some_and(|intended| pattern.index(intended).is_some()) {
                skipped.push(Skipped::new(path, UNFINISHED));
            } else if let Some(index) = pattern.index(name) {
                matches.push((index, name, path.clone()));
            }
        }
        let probes =
            engine::map(&options.context, matches.len(), matches.len() * COST_OF_A_PROBE, |_, number| {
                Ok(options.formats.by_content(&matches[number].2))
            })?;

        // Files of one number are told apart by how the pattern is spelt, or else they are two series.
        let mut files = BTreeMap::<u64, Vec<(&String, SeriesFile)>>::new();
        for ((index, name, path), probe) in matches.into_iter().zip(probes) {
            match probe {
                Ok(Some((backend, Probe::Ready))) => {
                    files.entry(index).or_default().push((name, SeriesFile { path, backend }))
                }
                Ok(Some(_)) => skipped.push(Skipped::new(path, UNFINISHED)),
                Ok(None) => skipped.push(Skipped::new(path, options.formats.unrecognised())),
                Err(error) => skipped.push(Skipped::new(path, error)),
            }
        }
        if let Some((&index, rivals)) = files.iter().find(|(_, rivals)| rivals.len() > 1) {
            if !is_named || !rivals.iter().any(|(_, file)| file.path == pattern.path(index)) {
                let spellings = rivals.iter().filter_map(|(name, _)| pattern.as_in(name));
                return Err(Error::AmbiguousSeries {
                    path: pattern.to_path(),
                    candidates: spellings.map(|p| p.to_string()).collect(),
                });
            }
            for (&index, rivals) in &mut files {
                let others = rivals.extract_if(.., |(_, file)| file.path != pattern.path(index));
                skipped.extend(others.map(|(_, file)| {
                    Skipped::new(file.path, "it belongs to a series that is spelt differently")
                }));
            }
        }
        let files: BTreeMap<_, _> =
            files.into_iter().filter_map(|(index, mut rivals)| Some((index, rivals.pop()?.1))).collect();
        let candidates =
            if files.is_empty() { Vec::new() } else { vec![Found::Numbered(pattern.clone(), files)] };
        Ok(Self { candidates, skipped })
    }

    fn of_folder(folder: &Path, options: &Options) -> Result<Self> {
        let mut all = Self { candidates: Vec::new(), skipped: Vec::new() };
        let listing = listing(folder)?;
        let partial = listing.keys().filter(|name| publish::intended_name(name).is_some());
        all.skipped.extend(partial.map(|name| Skipped::new(folder.join(name), UNFINISHED)));
        for (pattern, names) in
            sort_into_patterns(folder, listing.keys().filter(|name| !name.starts_with('.')))
        {
            let first = folder.join(&names[0]);
            let family: Listing =
                names.into_iter().map(|name| (name.clone(), listing[&name].clone())).collect();
            let mut found = match pattern {
                Some(pattern) => Self::of_pattern(&pattern, &family, false, options)?,
                None => Self::of_lone_file(Swap::locate(&first), options),
            };
            // Logs and input decks are no strays: nothing about them suggests a series.
            if !found.candidates.is_empty() || options.formats.by_extension(&first).is_some() {
                all.candidates.append(&mut found.candidates);
                all.skipped.append(&mut found.skipped);
            }
        }
        // A backup such as `run_100.bp5.old` is no rival to a properly named series.
        let is_named_well = |found: &Found| options.formats.by_extension(&found.path()).is_some();
        if all.candidates.iter().any(is_named_well) {
            let strays = all.candidates.extract_if(.., |found| !is_named_well(found));
            all.skipped
                .extend(strays.map(|found| Skipped::new(found.path(), "its name does not fit the series")));
        }
        Ok(all)
    }

    fn of_lone_file(path: PathBuf, options: &Options) -> Self {
        let reason = match options.formats.by_content(&path) {
            Ok(Some((_, Probe::Unfinished))) => UNFINISHED.into(),
            Ok(Some((backend, _))) => {
                return Self {
                    candidates: vec![Found::Single(SeriesFile { path, backend })],
                    skipped: Vec::new(),
                };
            }
            Ok(None) => options.formats.unrecognised(),
            Err(error) => error.to_string(),
        };
        Self { candidates: Vec::new(), skipped: vec![Skipped::new(path, reason)] }
    }
}
