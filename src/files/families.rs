//! Guessing the patterns in a folder from names that differ only in their numbers.

use std::collections::BTreeMap;
use std::path::Path;

use super::Pattern;

/// Each pattern with its names, and each name that belongs to none by itself.
pub(super) fn sort_into_patterns<'a>(
    folder: &Path,
    names: impl Iterator<Item = &'a String>,
) -> Vec<(Option<Pattern>, Vec<String>)> {
    let mut families = BTreeMap::<String, Vec<String>>::new();
    for name in names {
        families.entry(without_numbers(name)).or_default().push(name.clone());
    }
    families.into_values().flat_map(|names| split_family(folder, names)).collect()
}

/// The positions of the numbers in a name, before its extension.
fn numbers(name: &str) -> Vec<std::ops::Range<usize>> {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem).as_bytes();
    let mut end = 0;
    let runs = stem.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
        end += run.len();
        end - run.len()..end
    });
    runs.filter(|run| stem[run.start].is_ascii_digit()).collect()
}

/// What the files of one series have in common. No name holds a slash.
fn without_numbers(name: &str) -> String {
    let mut family = name.to_owned();
    let extension = family.rfind('.').unwrap_or(family.len());
    family[extension..].make_ascii_lowercase();
    for number in numbers(name).into_iter().rev() {
        family.replace_range(number, "/");
    }
    family
}

/// Groups names that differ only in their numbers into patterns, taking the last number that varies for the
/// iteration. A name that stays alone gets no pattern.
fn split_family(folder: &Path, names: Vec<String>) -> Vec<(Option<Pattern>, Vec<String>)> {
    let places: Vec<_> = names.iter().map(|name| numbers(name)).collect();
    let varies = |&place: &usize| {
        names.iter().zip(&places).any(|(name, places_of_name)| {
            name[places_of_name[place].clone()] != names[0][places[0][place].clone()]
        })
    };
    let Some(place) = (0..places[0].len()).rfind(varies) else {
        return names.into_iter().map(|name| (None, vec![name])).collect();
    };
    let mut groups = BTreeMap::<String, (Pattern, Vec<String>)>::new();
    for (name, places) in names.into_iter().zip(places) {
        let (prefix, suffix) = (&name[..places[place].start], &name[places[place].end..]);
        let pattern = || (Pattern::new(folder, prefix, 0, suffix), Vec::new());
        groups.entry(prefix.into()).or_insert_with(pattern).1.push(name);
    }
    groups.into_values().map(|(pattern, names)| ((names.len() > 1).then_some(pattern), names)).collect()
}
