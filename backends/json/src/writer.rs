//! Turns each commit into an addition to the file.

use std::collections::BTreeMap;
use std::path::Path;

use openpmd_core::{
    Aside, Attributes, Commits, Context, DatasetId, DatasetSpec, Entry, Error, MAX_DEPTH, Piece, Result,
    ValueRange, Writer,
};

use crate::dataset::PendingDataset;
use crate::file::GrowingFile;
use crate::layout::{Addition, BASE, Layout};
use crate::syntax::Syntax;
use crate::{AttributeMode, keys};

/// On `/data`, it names the iterations of a step. In a file without steps, openPMD-api would read no others.
const SNAPSHOT: &str = "snapshot";

pub(crate) struct TextWriter {
    file: GrowingFile,
    layout: Layout,
    context: Context,
    datasets: Vec<PendingDataset>,
    /// Kept for its memory.
    text: String,
}

impl TextWriter {
    pub(crate) fn create(
        path: &Path,
        syntax: Syntax,
        mode: AttributeMode,
        commits: Commits,
        context: &Context,
    ) -> Result<Self> {
        commits.refuse_steps(path, "JSON or TOML")?;
        let layout = Layout { syntax, mode };
        Ok(Self::new(GrowingFile::create(path, syntax, &layout.blank(), context)?, layout, context))
    }

    pub(crate) fn append(
        path: &Path,
        syntax: Syntax,
        mode: AttributeMode,
        commits: Commits,
        context: &Context,
    ) -> Result<Self> {
        commits.refuse_steps(path, "JSON or TOML")?;
        let layout = Layout { syntax, mode };
        let file = GrowingFile::reopen(path, syntax, context, |bytes| layout.rearrange(path, bytes))?;
        Ok(Self::new(file, layout, context))
    }

    fn new(file: GrowingFile, layout: Layout, context: &Context) -> Self {
        Self { file, layout, context: context.clone(), datasets: Vec::new(), text: String::new() }
    }
}

/// The parent and the name of an object that the file can hold.
fn place(path: &str) -> Result<(&str, &str)> {
    let below = path.strip_prefix(BASE).and_then(|rest| rest.strip_prefix('/'));
    let (Some(below), Some(place)) = (below, path.rsplit_once('/')) else {
        return Err(Error::unsupported(path, "JSON and TOML files take new objects below /data only"));
    };
    if below.split('/').count() >= MAX_DEPTH {
        return Err(Error::too_deep(path));
    }
    below.split('/').try_for_each(keys::check_name).map(|()| place)
}

impl Writer for TextWriter {
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        place(spec.path)?;
        self.datasets.push(PendingDataset::new(spec)?);
        Ok(self.datasets.len() - 1)
    }

    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.datasets[dataset].resize(shape)
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        pieces.iter().try_for_each(|piece| self.datasets[piece.dataset].store(piece))
    }

    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        self.datasets[dataset].ranges()
    }

    fn set_aside(&mut self) -> Result<Option<Aside>> {
        Ok(Some(Aside::new(std::mem::take(&mut self.datasets))))
    }

    fn take_up(&mut self, aside: Aside) -> Result<()> {
        self.datasets = aside.into_state(&self.file.path)?;
        Ok(())
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        let (mut root, mut base) = (&Attributes::new(), Attributes::new());
        let mut addition =
            Addition { children: BTreeMap::new(), datasets: &self.datasets, context: &self.context };
        for entry in entries {
            match entry.path {
                "/" => root = entry.attributes,
                BASE => base.clone_from(entry.attributes),
                path => {
                    let (parent, name) = place(path)?;
                    addition.children.entry(parent).or_default().push((name, entry));
                }
            }
        }
        base.remove(SNAPSHOT);
        self.text.clear();
        self.layout.children(&addition, BASE, "data.", &mut self.text)?;
        self.file.commit(&self.text, &self.layout.tail(root, &base))?;
        self.datasets.clear();
        Ok(())
    }

    fn discard(&mut self) {
        self.datasets.clear();
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.file.close()
    }
}
