//! Lists of iterations, as the user types and reads them.

use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use openpmd::Series;

/// One item of a list such as `0,100-200,last`.
#[derive(Clone)]
pub(crate) enum Pick {
    One(u64),
    Range(RangeInclusive<u64>),
    Last,
}

impl FromStr for Pick {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| {
            text.trim().parse().map_err(|_| "expected a number, a range such as 100-200 or 100-, or last")
        };
        match text.trim().split_once('-') {
            None if text.trim() == "last" => Ok(Self::Last),
            None => number(text).map(Self::One),
            Some((first, "")) => Ok(Self::Range(number(first)?..=u64::MAX)),
            Some((first, last)) => Ok(Self::Range(number(first)?..=number(last)?)),
        }
    }
}

/// The iterations that the items name, ascending. Each item must name at least one.
pub(crate) fn resolve(picks: &[Pick], series: &Series) -> Result<Vec<u64>> {
    let (all, location) = (series.indices(), series.location().display());
    let mut indices = Vec::new();
    for pick in picks {
        let range = match pick {
            Pick::One(index) => *index..=*index,
            Pick::Range(range) => range.clone(),
            Pick::Last => all
                .last()
                .map(|&last| last..=last)
                .with_context(|| format!("{location} has no iterations"))?,
        };
        let count = indices.len();
        indices.extend(all.iter().filter(|index| range.contains(index)));
        let wanted = match (*range.start(), *range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, u64::MAX) => format!("from {first} on"),
            (first, last) => format!("from {first} to {last}"),
        };
        ensure!(indices.len() > count, "{location} has no iteration {wanted}; it has: {}", summarise(all));
    }
    indices.sort_unstable();
    indices.dedup();
    Ok(indices)
}

/// Ascending numbers in one line, such as `0 to 900 every 100, 950`.
pub(crate) fn summarise(mut indices: &[u64]) -> String {
    const MIN_RUN: usize = 5;
    const MAX_ITEMS: usize = 20;
    let mut items = Vec::new();
    while let [first, rest @ ..] = indices {
        let step = rest.first().map_or(0, |second| second - first);
        let run = 1 + indices.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
        if run < MIN_RUN {
            items.push(first.to_string());
            indices = rest;
        } else {
            let every = if step == 1 { String::new() } else { format!(" every {step}") };
            items.push(format!("{first} to {}{every}", indices[run - 1]));
            indices = &indices[run..];
        }
    }
    if items.len() > MAX_ITEMS {
        items.splice(MAX_ITEMS - 2..items.len() - 1, ["…".into()]);
    }
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
