//! The steps of a BP5 folder.

use std::path::Path;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use openpmd_core::engine::lock;
use openpmd_core::{Context, DataFile, Decoder, Probe, Result, Storage};

use super::FORMATS_FILE;
use super::attributes::AttributeFormat;
use super::ffs::{FormatId, Record};
use super::formats::{FormatCache, Formats};
use super::index::{ACTIVE_FLAG, Index, StepLocation};
use super::step::{self, Part, StepBytes};
use super::variables::decode::{self, ArrayBuilder, ArrayField, PresentFields, Source, VariableField};
use crate::bytes::Malformed;
use crate::journal::INDEX_FILE;
use crate::operator::Operator;
use crate::steps::{Array, AttributeVisitor, Content, Listing, Steps, Variable};
use crate::subfiles::Subfiles;

pub(super) struct Bp5Reader {
    pub(super) index: Index,
    pub(super) formats: Formats,
    pub(super) index_file: DataFile,
    /// Once refreshed: the index as it has grown, and the length of the formats.
    grown: Mutex<Option<(Index, u64)>>,
    files: Arc<Subfiles>,
    operator: Arc<dyn Decoder>,
    /// For sealed steps, which do not depend on the version in the header: no checksum covers that.
    our_operator: Arc<dyn Decoder>,
    attribute_formats: FormatCache<(FormatId, bool), AttributeFormat>,
    /// By format and presence bits.
    variable_formats: FormatCache<(FormatId, Vec<u8>, bool), PresentFields>,
}

/// What the lazy arrays of one step share.
struct LoadedStep {
    bytes: StepBytes,
    location: StepLocation,
    is_column_major: bool,
    files: Arc<Subfiles>,
    operator: Arc<dyn Decoder>,
}

impl Bp5Reader {
    pub(super) fn open(folder: &Path, context: &Context) -> Result<Self> {
        // The index is read first: a live writer adds to it last, so all that it lists is there.
        let index_file = DataFile::new(folder.join(INDEX_FILE), context);
        let index = Index::parse(&index_file.read_vec(0, index_file.length()?)?, index_file.path())?;
        Self::new(folder, index, index_file, context)
    }

    /// Goes by `index`, whatever `md.idx` holds.
    pub(super) fn with_index(folder: &Path, index: Index, context: &Context) -> Result<Self> {
        Self::new(folder, index, DataFile::new(folder.join(INDEX_FILE), context), context)
    }

    fn new(folder: &Path, index: Index, index_file: DataFile, context: &Context) -> Result<Self> {
        let formats = Formats::scan(DataFile::new(folder.join(FORMATS_FILE), context))?;
        let files = Subfiles::of_folder(folder, context);
        files.metadata.length()?;
        Ok(Self {
            operator: Arc::new(Operator::new(context, index.layout.adios_version)),
            our_operator: Arc::new(Operator::ours(context)),
            index,
            formats,
            index_file,
            grown: Mutex::default(),
            files,
            attribute_formats: FormatCache::new(),
            variable_formats: FormatCache::new(),
        })
    }

    /// The end in `md.0` of the last listed step.
    pub(super) fn metadata_length(&self) -> u64 {
        self.index.steps.last().map_or(0, StepLocation::end)
    }

    pub(super) fn index_damage(&self) -> Result<Option<&'static str>> {
        let lost_steps = !self.index.is_active && self.files.metadata.length()? > self.metadata_length();
        let ends = [0].into_iter().chain(self.index.steps.iter().map(StepLocation::end));
        Ok(if self.index.damage.is_some() {
            Some("a record makes no sense; run `openpmd repair`")
        } else if ends.zip(&self.index.steps).any(|(end, next)| end != next.position) {
            Some("its steps do not follow each other; run `openpmd repair`")
        } else {
            lost_steps.then_some("it ends before the last step; run `openpmd repair`")
        })
    }

    /// Adds and corrects the steps whose seals say what the damaged index should.
    pub(super) fn recover_steps(&mut self) {
        self.index.steps = step::recover(&self.files.metadata, &self.index.steps);
    }

    fn with_steps<T>(&self, look: impl FnOnce(&[StepLocation]) -> T) -> T {
        look(&lock(&self.grown).as_ref().map_or(&self.index, |(index, _)| index).steps)
    }

    fn location(&self, step: usize) -> StepLocation {
        self.with_steps(|steps| steps[step].clone())
    }

    fn read(&self, step: usize, part: Part) -> Result<StepBytes> {
        StepBytes::read(&self.files.metadata, step, &self.location(step), self.index.layout, part)
    }

    fn damaged(&self, step: usize, reason: Malformed) -> openpmd_core::Error {
        reason.at(self.files.metadata.path(), format_args!("step {step}"))
    }
}

impl Steps for Bp5Reader {
    fn count(&self) -> usize {
        self.with_steps(<[_]>::len)
    }

    fn refresh(&self) -> Result<Option<Probe>> {
        let (file, mut grown) = (&self.index_file, lock(&self.grown));
        let (index, formats_length) = grown.get_or_insert_with(|| (self.index.clone(), self.formats.length));
        // The flag is read first: a writer clears it after its last step.
        let is_active = file.read_vec(ACTIVE_FLAG as u64, 1)? != [0];
        file.require(index.length)?;
        let added = file.current_length()?.saturating_sub(index.length);
        if added > 0 {
            let records = file.read_vec(index.length, added)?;
            *formats_length = self.formats.scan_from(*formats_length)?;
            index.parse_records(&records).map_err(|reason| reason.at(file.path(), "its end"))?;
        }
        Ok(Some(if is_active { Probe::Active } else { Probe::Ready }))
    }

    fn attributes(&self, step: usize, visit: AttributeVisitor<'_>) -> Result<Listing> {
        let (bytes, damaged) = (self.read(step, Part::Attributes)?, |reason| self.damaged(step, reason));
        for block in bytes.attribute_blocks() {
            let id = Record::format_of(block).map_err(damaged)?;
            let parse = || self.formats.parse(id, bytes.is_sealed, AttributeFormat::parse);
            self.attribute_formats.get((id, bytes.is_sealed), parse)?.visit(block, &damaged, visit)?;
        }
        Ok(if bytes.is_sealed { Listing::Whole } else { Listing::Changes })
    }

    fn variables(&self, step: usize) -> Result<Vec<Variable>> {
        let (bytes, damaged) = (self.read(step, Part::All)?, |reason| self.damaged(step, reason));
        let mut formats = Vec::with_capacity(bytes.writers());
        for block in (0..bytes.writers()).map(|writer| bytes.variable_block(writer)) {
            let id = Record::format_of(block).map_err(damaged)?;
            let presence = Record::new(block).and_then(decode::presence).map_err(damaged)?;
            let parse =
                || self.formats.parse(id, bytes.is_sealed, |bytes| decode::present_fields(bytes, presence));
            formats.push(self.variable_formats.get((id, presence.to_vec(), bytes.is_sealed), parse)?);
        }

        // For each name, the writers that list it and the place in their formats.
        let mut listings = HashMap::<&str, Vec<(usize, usize)>>::default();
        for (writer, fields) in formats.iter().enumerate() {
            for (number, (name, _)) in fields.iter().enumerate() {
                listings.entry(name).or_default().push((writer, number));
            }
        }
        let (location, is_column_major) = (self.location(step), self.index.layout.is_column_major);
        let operator = if bytes.is_sealed { &self.our_operator } else { &self.operator }.clone();
        let loaded =
            Arc::new(LoadedStep { bytes, location, is_column_major, files: self.files.clone(), operator });
        let shared_formats: Arc<[_]> = formats.as_slice().into();
        let variable = |(name, listing): (&str, Vec<(usize, usize)>)| {
            let (first_writer, number) = listing[0];
            let content = match &formats[first_writer][number].1 {
                VariableField::Value(value) => {
                    let record = Record::new(loaded.bytes.variable_block(first_writer));
                    Content::Value(record.and_then(|record| value.read(record)).map_err(damaged)?)
                }
                VariableField::Array(first) => {
                    let (loaded, formats) = (loaded.clone(), shared_formats.clone());
                    let array = move || {
                        let fields =
                            listing.iter().map(|&(writer, number)| (writer, &formats[writer][number].1));
                        loaded.array(&formats[first_writer][number].0, fields)
                    };
                    Content::Array(first.kind, Arc::new(array))
                }
            };
            Ok(Variable { name: name.into(), content })
        };
        listings.into_iter().map(variable).collect()
    }
}

impl LoadedStep {
    fn array<'a>(
        &self,
        name: &str,
        fields: impl Iterator<Item = (usize, &'a VariableField)>,
    ) -> Result<Array> {
        let damaged = |reason: Malformed| reason.at(self.files.metadata.path(), name);
        let (mut builder, mut first) = (ArrayBuilder::default(), None::<&ArrayField>);
        for (writer, field) in fields {
            let field = match field {
                VariableField::Array(field)
                    if first.get_or_insert(field).kind.datatype == field.kind.datatype =>
                {
                    field
                }
                _ => return Err(damaged(Malformed("writers disagree on its type"))),
            };
            let source = Source {
                writer,
                record: Record::new(self.bytes.variable_block(writer)).map_err(damaged)?,
                storage: self.files.get(self.location.subfiles[writer]),
                position: &|location| self.location.data_position(writer, location),
                operator: &self.operator,
            };
            builder.add(field, &source, self.is_column_major).map_err(damaged)?;
        }
        Ok(builder.finish())
    }
}
