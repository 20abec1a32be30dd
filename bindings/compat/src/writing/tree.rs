//! An iteration being written. Its objects and attributes stay here, where they can change, until it is closed.

use std::collections::BTreeMap;

use openpmd::backend::Dims;
use openpmd::{Attribute, Attributes, Error, Format, RawId, RawIteration, Result};

use super::array::{Array, Chunk};
use super::draft::Draft;
use super::held::{Held, Shelf};
use crate::Kind;
use crate::span::Pending;

/// A node of a tree.
pub(crate) type Id = usize;

pub(crate) const ROOT: Id = 0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    Open,
    Stored,
    Abandoned,
    /// Values were lost, so it is never stored. With the error.
    Failed(String),
}

pub(crate) struct Tree {
    pub(crate) index: u64,
    pub(crate) state: State,
    /// Each after its parent.
    pub(crate) nodes: Vec<Node>,
    format: Format,
    /// Set from this iteration's first turn on.
    draft: Option<Draft>,
    /// Whether the draft has made way for another in a single file.
    pub(super) is_aside: bool,
    held: Held,
    spans: Vec<(Id, Dims, Pending)>,
}

pub(crate) struct Node {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(super) parent: Id,
    pub(crate) children: BTreeMap<String, Id>,
    /// The attributes that were set, as opposed to defaults.
    pub(crate) chosen: Attributes,
    pub(crate) is_scalar: bool,
    pub(crate) array: Option<Array>,
    pub(super) has_spans: bool,
    /// For a species: the columns of its appended rows.
    pub(crate) columns: Vec<Id>,
    /// Its place in the draft, once it has one.
    pub(super) raw: Option<RawId>,
}

impl Node {
    fn new(kind: Kind, name: &str, parent: Id) -> Self {
        let (children, chosen, is_scalar, array, has_spans, columns, raw) = Default::default();
        Self { kind, name: name.into(), parent, children, chosen, is_scalar, array, has_spans, columns, raw }
    }

    pub(crate) fn attributes(&self) -> Attributes {
        let mut attributes = self.kind.defaults(&self.name, self.is_scalar);
        attributes.append(&mut self.chosen.clone());
        attributes
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<Attribute> {
        self.chosen.get(name).cloned().or_else(|| self.kind.default(&self.name, self.is_scalar, name))
    }
}

impl Tree {
    pub(super) fn new(index: u64, format: Format) -> Self {
        let mut nodes = Vec::with_capacity(48);
        nodes.push(Node::new(Kind::Iteration, "", ROOT));
        Self {
            index,
            state: State::Open,
            nodes,
            format,
            draft: None,
            is_aside: false,
            held: Held::default(),
            spans: Vec::new(),
        }
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        let object = || format!("iteration {}", self.index);
        match &self.state {
            State::Open => Ok(()),
            State::Stored => Err(Error::Closed { object: object() }),
            State::Abandoned => Err(Error::invalid_use(object(), "it was abandoned")),
            State::Failed(error) => {
                Err(Error::invalid_use(object(), format_args!("it was given up after an error: {error}")))
            }
        }
    }

    /// Within the iteration, such as `meshes/E/x`.
    pub(crate) fn path(&self, id: Id) -> String {
        match &self.nodes[id] {
            Node { parent: ROOT, name, .. } => name.clone(),
            Node { parent, name, .. } => [&self.path(*parent), "/", name].concat(),
        }
    }

    /// The child of that name, which is added if it is missing.
    pub(crate) fn child(&mut self, parent: Id, name: &str, kind: Kind) -> Result<Id> {
        if let Some(&id) = self.nodes[parent].children.get(name) {
            return Ok(id);
        }
        // The containers always exist, so they can be looked at after the iteration is closed.
        if !matches!(kind, Kind::Meshes | Kind::Particles | Kind::Patches) {
            self.check_open()?;
            self.format.check_name(name)?;
        }
        if self.nodes[parent].is_scalar {
            return Err(self.scalar_or_not(parent));
        }
        let id = self.nodes.len();
        self.nodes[parent].children.insert(name.into(), id);
        self.nodes.push(Node::new(kind, name, parent));
        Ok(id)
    }

    /// Makes a record its own component.
    pub(crate) fn make_scalar(&mut self, id: Id) -> Result<()> {
        if !self.nodes[id].children.is_empty() {
            return Err(self.scalar_or_not(id));
        }
        self.nodes[id].is_scalar = self.nodes[id].kind.is_record();
        Ok(())
    }

    fn scalar_or_not(&self, id: Id) -> Error {
        Error::invalid_use(self.path(id), "a record is either scalar or has components")
    }

    /// Takes a child out, unless it has values.
    pub(crate) fn remove(&mut self, parent: Id, name: &str) -> Result<bool> {
        self.check_open()?;
        let Some(&id) = self.nodes[parent].children.get(name) else { return Ok(false) };
        if self.has_values(id) {
            return Err(Error::unsupported(self.path(id), "it cannot be removed once it has values"));
        }
        Ok(self.nodes[parent].children.remove(name).is_some())
    }

    fn has_values(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        node.raw.is_some()
            || node.array.as_ref().is_some_and(Array::is_fixed)
            || node.children.values().any(|&child| self.has_values(child))
    }

    /// Whether the node can still be reached from the iteration.
    pub(super) fn is_attached(&self, id: Id) -> bool {
        let Node { parent, name, .. } = &self.nodes[id];
        id == ROOT || (self.nodes[*parent].children.get(name) == Some(&id) && self.is_attached(*parent))
    }

    pub(crate) fn set_attribute(&mut self, id: Id, name: &str, value: Attribute) -> Result<()> {
        self.check_open()?;
        if self.format.check_attribute("", name, &value).is_err() {
            // Only a message needs the path.
            self.format.check_attribute(&self.path(id), name, &value)?;
        }
        match self.nodes[id].chosen.get_mut(name) {
            Some(old) => *old = value,
            None => drop(self.nodes[id].chosen.insert(name.to_owned().into(), value)),
        }
        Ok(())
    }

    pub(super) fn add_span(&mut self, id: Id, offset: &[usize], span: Pending) {
        self.note_chunk(id, offset, span.extent());
        self.nodes[id].has_spans = true;
        self.spans.push((id, offset.into(), span));
    }

    pub(super) fn take_spans(&mut self) -> Vec<(Id, Dims, Pending)> {
        self.spans.iter().for_each(|(id, ..)| self.nodes[*id].has_spans = false);
        std::mem::take(&mut self.spans)
    }

    pub(crate) fn checkpoint_states(&mut self) -> Option<&mut [Vec<u8>; 2]> {
        if let Some(Draft::Checkpoint(_, states)) = &mut self.draft { Some(states) } else { None }
    }

    pub(super) fn has_turn(&self) -> bool {
        self.draft.is_some() && !self.is_aside
    }

    /// Whether it can still be stored.
    pub(super) fn is_alive(&self) -> bool {
        !matches!(self.state, State::Failed(_)) && self.draft.as_ref().is_none_or(|draft| draft.raw().is_ok())
    }

    pub(super) fn fail(&mut self, error: &Error) {
        if !matches!(self.state, State::Failed(_)) {
            self.state = State::Failed(error.to_string());
        }
    }

    pub(super) fn take_turn(&mut self, draft: Draft) -> Result<()> {
        self.draft = Some(draft);
        self.write_held()
    }

    /// Frees a single file, and stays open.
    pub(super) fn set_aside(&mut self) -> Result<()> {
        self.draft.as_ref().map_or(Ok(()), |draft| draft.set_aside())?;
        self.is_aside = true;
        Ok(())
    }

    pub(super) fn take_up(&mut self) -> Result<()> {
        self.is_aside = false;
        self.draft.as_ref().map_or(Ok(()), |draft| draft.take_up())?;
        self.write_held()
    }

    fn write_held(&mut self) -> Result<()> {
        let held = std::mem::take(&mut self.held);
        held.replay(|chunks| self.write_to_draft(chunks)).inspect_err(|error| self.fail(error))
    }

    /// Whether it has been given any dataset or attribute.
    pub(super) fn has_content(&self) -> bool {
        self.nodes.iter().any(|node| node.array.is_some() || !node.chosen.is_empty())
    }

    /// Whether every cell has its value. Nobody knows that of a span before the flush.
    pub(super) fn is_filled(&self) -> bool {
        self.spans.is_empty() && self.nodes.iter().flat_map(|node| &node.array).all(Array::is_filled)
    }

    /// Frees the file, and all values that are not in it.
    pub(super) fn end_turn(&mut self) {
        (self.held, self.spans) = Default::default();
        if let Some(draft) = self.draft.take() {
            draft.abandon();
        }
    }

    pub(super) fn write(&mut self, chunks: &[Chunk<'_>], room: &mut Shelf) -> Result<()> {
        if self.has_turn() {
            return self.write_to_draft(chunks);
        }
        chunks.iter().try_for_each(|chunk| self.held.push(room, chunk)).inspect_err(|error| self.fail(error))
    }

    fn write_to_draft(&mut self, chunks: &[Chunk<'_>]) -> Result<()> {
        let Some(draft) = &self.draft else { return self.check_open() };
        let mut raw = draft.raw()?;
        let mut boxes = smallvec::SmallVec::<[_; 1]>::with_capacity(chunks.len());
        for Chunk { id, offset, values } in chunks.iter().filter(|chunk| !chunk.values.extent().contains(&0))
        {
            let place = place(&mut self.nodes, *id, &mut raw)?;
            let is_joined = self.nodes[*id].array.as_ref().is_some_and(|array| array.joined_axis().is_some());
            boxes.push((place, Some(*offset).filter(|_| !is_joined), values.clone()));
        }
        raw.store(boxes)
    }

    /// Hands the tree to the draft, and closes that.
    pub(super) fn commit(&mut self) -> Result<()> {
        let (Some(draft), State::Open) = (&self.draft, &self.state) else {
            return self.check_open();
        };
        let (kept, mut raw) = (self.kept(), draft.raw()?);
        for id in (0..self.nodes.len()).filter(|&id| kept[id]) {
            let place = place(&mut self.nodes, id, &mut raw)?;
            let node = &self.nodes[id];
            raw.set_attributes(place, node.kind.defaults(&node.name, node.is_scalar), &node.chosen);
            if node.kind == Kind::Species && self.is_row_wise(id) {
                raw.complete_species(place);
            }
        }
        drop(raw);
        Draft::close(&mut self.draft)?;
        self.state = State::Stored;
        Ok(())
    }

    /// Which nodes go into the file. A record without a dataset is not valid openPMD, and is most often a name that
    /// was merely looked up.
    fn kept(&self) -> Vec<bool> {
        let mut kept = vec![false; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev().filter(|(id, _)| self.is_attached(*id)) {
            kept[id] |= node.array.is_some() || !(node.kind.takes_values() || node.kind == Kind::Patches);
            kept[node.parent] |= kept[id];
            if !kept[id] && !node.chosen.is_empty() {
                tracing::warn!("{} has attributes but no dataset, and is not stored", self.path(id));
            }
        }
        kept
    }

    /// Whether a species has appended rows, or constants that take their length from its other records.
    fn is_row_wise(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        !node.columns.is_empty()
            || node
                .array
                .as_ref()
                .is_some_and(|array| array.constant.is_some() && array.joined_axis().is_some())
            || node.children.values().any(|&child| self.is_row_wise(child))
    }
}

/// Gives a node its place in the draft, with its array as it is now.
fn place(nodes: &mut [Node], id: Id, raw: &mut RawIteration<'_>) -> Result<RawId> {
    let own = match (nodes[id].raw, nodes[id].kind) {
        (Some(own), _) => own,
        (None, Kind::Iteration) => raw.root(),
        (None, Kind::Meshes) => raw.meshes()?,
        (None, Kind::Particles) => raw.particles()?,
        (None, _) => {
            let parent = place(nodes, nodes[id].parent, raw)?;
            raw.child(parent, &nodes[id].name)?
        }
    };
    nodes[id].raw = Some(own);
    nodes[id].array.as_mut().map_or(Ok(()), |array| array.announce(own, raw))?;
    Ok(own)
}
