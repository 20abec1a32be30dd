//! Adding a commit to a file that has one, without changing anything that a reader can reach.
//!
//! The library makes the iteration as a group that has no name. It gets one in a new `/data` under a new root, and
//! those share all that has not changed with the old ones.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use openpmd_core::{Attributes, DataFile, Entry, Error, Result, Storage};

use super::describe::{self, Placed};
use crate::digest;
use crate::image::Image;
use crate::library::{Failure, File, Object, Outcome, locked};
use crate::structures::{
    Addressed, Index, IndexPlace, Link, Superblock, Tail, Target, attribute_messages, push_body, push_group,
};

const ROOT: &str = "/";
const BASE: &str = "/data";

/// What the next commit can use again of the root and `/data`. All else is taken from the file.
#[derive(Default)]
pub(super) struct Top {
    bodies: [Option<Body>; 2],
    index: Option<Index>,
}

/// The part of a header that holds the attributes.
struct Body {
    /// What the commit that made it asked for. Other attributes of the group are kept.
    given: Attributes,
    place: Option<Range<u64>>,
}

/// What has to be written before the superblock, and what that has to say.
pub(super) struct Addition {
    pub(super) tail: Tail,
    /// An address and the bytes for it: new links, in the unused part of the heap.
    pub(super) links: Option<(u64, Vec<u8>)>,
    pub(super) root: u64,
    pub(super) index: Option<IndexPlace>,
}

pub(super) struct Commit<'a> {
    pub(super) file: &'a Arc<DataFile>,
    /// Where the values end, and the metadata begins.
    pub(super) start: u64,
    pub(super) entries: &'a [Entry<'a>],
    pub(super) datasets: &'a [Placed],
    /// The paths of the iterations that go.
    pub(super) retracted: &'a [String],
}

/// What the library has made for a commit.
struct Made {
    tail: Tail,
    iterations: Vec<Link>,
    /// For the root and `/data`, if they need a new body: a group that has their attributes.
    models: [Option<u64>; 2],
}

impl Top {
    pub(super) fn with_index(index: Index) -> Self {
        Self { index: Some(index), ..Self::default() }
    }

    /// After a failure, `self` is of no more use.
    pub(super) fn add(&mut self, commit: &Commit<'_>, superblock: &Superblock) -> Result<Addition> {
        let old = Image::new(commit.file.clone(), commit.start);
        let given = [ROOT, BASE].map(|path| commit.entries.iter().find(|entry| entry.path == path));
        let Made { mut tail, iterations, models } = locked(|| self.make(commit, superblock, &old, given))?;

        for (((body, model), entry), path) in self.bodies.iter_mut().zip(models).zip(given).zip([ROOT, BASE])
        {
            let Some(model) = model else { continue };
            let unknown = || Error::unsupported(path, "this HDF5 library makes headers of an unknown kind");
            let messages = attribute_messages(&tail, model).ok_or_else(unknown)?;
            let links = if path == ROOT { links_beside_base(&old)? } else { Vec::new() };
            let given = entry.map(|entry| entry.attributes.clone()).unwrap_or_default();
            *body = Some(Body { given, place: push_body(&mut tail, messages, &links) });
        }

        let file = Addressed { file: &**commit.file, base: superblock.base };
        let mut index = self.link(file, &old, &iterations, commit.retracted)?;
        let (links, place) = (index.store(&mut tail), index.stored);
        self.index = Some(index);

        let [root_body, base_body] = self.bodies.each_ref().map(|body| body.as_ref()?.place.as_ref());
        let base = link_to(BASE, push_group(&mut tail, base_body, None, place.as_ref()));
        let root = push_group(&mut tail, root_body, Some(&base), None);
        Ok(Addition { tail, links, root, index: place })
    }

    fn make(
        &self,
        commit: &Commit<'_>,
        superblock: &Superblock,
        old: &Arc<Image>,
        given: [Option<&Entry<'_>>; 2],
    ) -> Result<Made> {
        let image = Image::new(commit.file.clone(), superblock.end());
        let file = File::edit(&image).map_err(|failure| image.explain(ROOT, failure))?;
        image.begin_tail(commit.start)?;
        let mut iterations = Vec::new();
        let entries = commit.entries.iter().filter(|entry| ![ROOT, BASE].contains(&entry.path));
        describe::add_objects(&image, entries, commit.datasets, |path| {
            if path.rsplit_once('/').is_none_or(|(parent, _)| parent != BASE) {
                return Err(Failure::Unsupported(format!(
                    "a commit adds groups to {BASE}, and nothing else"
                )));
            }
            let group = file.create_unnamed_group()?;
            iterations.push(link_to(path, group.address()?));
            Ok(group)
        })?;
        let mut models = [None; 2];
        for (((model, body), entry), path) in models.iter_mut().zip(&self.bodies).zip(given).zip([ROOT, BASE])
        {
            if body.as_ref().is_none_or(|body| entry.is_some_and(|entry| *entry.attributes != body.given)) {
                let wanted = entry.map(|entry| entry.attributes.clone()).unwrap_or_default();
                *model =
                    Some(make_model(&file, old, path, wanted).map_err(|failure| old.explain(path, failure))?);
            }
        }
        file.close().map_err(|failure| image.explain(ROOT, failure))?;
        if image.has_changed_besides(superblock.base..superblock.base + superblock.bytes().len() as u64)? {
            let reason = "the HDF5 library would have to change it in place, which a kill could tear";
            return Err(Error::unsupported(commit.file.path().display(), reason));
        }
        Ok(Made { tail: image.take_tail(superblock.base), iterations, models })
    }

    /// The index, without the `retracted` iterations and with the new ones.
    fn link(
        &mut self,
        file: Addressed<'_>,
        old: &Arc<Image>,
        new: &[Link],
        retracted: &[String],
    ) -> Result<Index> {
        let retracted: HashSet<&[u8]> = retracted.iter().map(|path| last_name(path)).collect();
        let are_all_replaced = retracted.iter().all(|name| new.iter().any(|link| link.name == *name));
        let mut index = if let Some(index) = self.index.take().filter(|_| are_all_replaced) {
            index
        } else {
            let mut index = Index::new();
            for link in links_of(old, BASE)?.iter().filter(|link| !retracted.contains(&link.name[..])) {
                index.insert(file, link)?;
            }
            index
        };
        for link in new {
            if index.insert(file, link)? && !retracted.contains(&link.name[..]) {
                let object = format!("{BASE}/{}", String::from_utf8_lossy(&link.name));
                return Err(Error::AlreadyExists { object, remedy: "it is written once" });
            }
        }
        Ok(index)
    }
}

fn last_name(path: &str) -> &[u8] {
    path.rsplit('/').next().unwrap_or_default().as_bytes()
}

fn link_to(path: &str, address: u64) -> Link {
    Link { name: last_name(path).into(), target: Target::Object(address) }
}

/// Gives the address of a new group in `file`, with the comment and the attributes of an old one, but for those that
/// are `wanted` otherwise.
///
/// The old one is read through an image of its own. Otherwise the library would put strings of variable length into
/// the old heap that it has read them from.
fn make_model(file: &File, old: &Arc<Image>, path: &str, mut wanted: Attributes) -> Outcome<u64> {
    let (model, mut comment) = (file.create_unnamed_group()?, String::new());
    if let Some(old) = File::open(old)?.find(path)? {
        let stored = old.attributes(path)?;
        wanted.retain(|name, value| stored.get(name) != Some(value));
        model.copy_attributes(&old, |name| !wanted.contains_key(name))?;
        comment = digest::split(&old.comment()?).0.into();
    }
    wanted.iter().try_for_each(|(name, value)| model.add_attribute(name, value))?;
    let attributes = model.attributes(path)?;
    describe::set_comment(&model, &comment, digest::is_needed(&attributes).then_some(&attributes))?;
    model.address()
}

fn links_of(image: &Arc<Image>, path: &str) -> Result<Vec<Link>> {
    let list = || File::open(image)?.find(path)?.as_ref().map_or(Ok(Vec::new()), Object::links_with_targets);
    let links = locked(list).map_err(|failure| image.explain(path, failure))?;
    if links.iter().any(|link| link.encode().len() > Link::MAX_LENGTH) {
        return Err(Error::unsupported(
            path,
            format_args!("it has a link of over {} bytes", Link::MAX_LENGTH),
        ));
    }
    Ok(links)
}

fn links_beside_base(image: &Arc<Image>) -> Result<Vec<Link>> {
    let (base, others): (Vec<_>, _) =
        links_of(image, ROOT)?.into_iter().partition(|link| link.name == last_name(BASE));
    if base.iter().any(|link| matches!(link.target, Target::Path(..))) {
        return Err(Error::unsupported(BASE, "it is a link to another place, and cannot be appended to"));
    }
    Ok(others)
}
