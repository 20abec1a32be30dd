//! Opening a series, and its iterations, on several ranks at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::Shared;
use crate::parallel::WirePath;
use crate::read::briefing::{FileName, IterationBriefing, described_root};
use crate::read::file::LazyFile;
use crate::{Attributes, Communicator, Encoding, Error, Iteration, Options, Result, Series, Skipped};

/// What rank 0 has found.
#[derive(BorshSerialize, BorshDeserialize)]
struct Briefing {
    path: WirePath,
    file: FileName,
    encoding: Encoding,
    attributes: Attributes,
    numbered: Vec<(u64, FileName)>,
    indices: Vec<u64>,
    skipped: Vec<(WirePath, String)>,
}

impl Series {
    pub(crate) fn open_together(
        communicator: &dyn Communicator,
        path: &Path,
        mut options: Options,
    ) -> Result<Self> {
        options.share_cores(communicator.neighbours(path)?);
        let mut own = None;
        let briefing =
            communicator.on_root(|| Ok(Briefing::of(own.insert(Self::open_alone(path, &options)?))))?;
        let series = communicator.agree(own.map_or_else(|| briefing.into_series(&options), Ok))?;
        Ok(Self { team: Some(Arc::new(options)), ..series })
    }

    /// Opens an iteration on all ranks of the series' [communicator](Options::communicator), which is collective.
    /// Rank 0 reads its attributes and block tables, and the others get them from there. Without a communicator
    /// this is [`iteration`](Self::iteration).
    pub fn shared_iteration(&self, index: u64) -> Result<Iteration> {
        let Some(options @ Options { communicator: Some(communicator), .. }) = self.team.as_deref() else {
            return self.iteration(index);
        };
        let (shared, wanted, mut own) = (&self.shared, communicator.gather(index)?, None);
        let briefing = communicator.on_root(|| {
            if let Some((rank, other)) = wanted.iter().enumerate().find(|&(_, &other)| other != index) {
                let reason = format!("rank {rank} opens iteration {other} while rank 0 opens {index}");
                return Err(Error::invalid_use(shared.path.display(), reason));
            }
            let file = shared.numbered.get(&index).unwrap_or(&shared.file.name);
            Ok(IterationBriefing::of(own.insert(self.iteration(index)?), file))
        })?;
        communicator.agree(own.map_or_else(|| briefing.into_iteration(Some(&shared.file), options), Ok))
    }
}

impl Briefing {
    fn of(series: &Series) -> Self {
        let shared = &*series.shared;
        Self {
            path: shared.path.as_path().into(),
            file: FileName::of(&shared.file.name),
            encoding: shared.encoding,
            attributes: series.attributes().clone(),
            numbered: shared.numbered.iter().map(|(&index, file)| (index, FileName::of(file))).collect(),
            indices: shared.indices.clone(),
            skipped: (shared.skipped.iter())
                .map(|skipped| (skipped.path.as_path().into(), skipped.reason.clone()))
                .collect(),
        }
    }

    fn into_series(self, options: &Options) -> Result<Series> {
        let file = LazyFile::new(self.file.resolve(options)?, &options.context)?;
        let numbered = self.numbered.into_iter().map(|(index, file)| Ok((index, file.resolve(options)?)));
        let root = described_root(self.attributes, &file, options);
        let shared = Shared {
            path: self.path.into(),
            format: file.name.backend.name(),
            file,
            encoding: self.encoding,
            numbered: numbered.collect::<Result<_>>()?,
            indices: self.indices,
            skipped: self
                .skipped
                .into_iter()
                .map(|(path, reason)| Skipped::new(PathBuf::from(path), reason))
                .collect(),
        };
        Ok(Series { root, shared: Arc::new(shared), team: None })
    }
}
