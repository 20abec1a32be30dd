//! The JSON and TOML option strings of openPMD-api.

use std::path::Path;

use openpmd_core::IoContext;
use serde_json::Value;

use super::compression::{read_filters, read_operators};
use super::table::{Setting, Table};
use super::{Family, Options, Rules, Section};
use crate::{Chunking, DatasetOptions, Encoding, Error, Result};

/// Far above any real option string.
const MAX_LENGTH: u64 = 1 << 20;

/// The parameters of ADIOS2's file engines that only tune its speed or its logs.
const ENGINE_TUNING: &str = "AggregationType AggregatorRatio AsyncOpen AsyncTasks AsyncWrite BeginStepPollingFrequencySecs \
    BufferChunkSize BufferGrowthFactor BufferVType BurstBufferDrain BurstBufferPath BurstBufferVerbose CollectiveMetadata \
    DirectIO DirectIOAlignBuffer DirectIOAlignOffset FlattenSteps FlushStepsCount GrowthFactor IgnoreFlattenSteps \
    InitialBufferSize MaxBufferSize MaxOpenFilesAtOnce MaxShmSize MetadataThreads MinDeferredSize NodeLocal \
    OneLevelGatherRanksLimit OpenTimeoutSecs Profile ProfileUnits QueueFullPolicy QueueLimit StatsBlockSize \
    StatsLevel StreamReader StripeSize Threads UseOneTimeAttributes UseSelectiveMetadataAggregation verbose";

pub(super) fn apply(text: &str, options: &mut Options) -> Result<()> {
    Setting { key: String::new(), value: &parse_option_text(text)? }.table(|table| read_root(table, options))
}

/// The content of an [option string](Options::with_text), whatever its keys.
pub fn parse_option_text(text: &str) -> Result<Value> {
    match text.trim().strip_prefix('@') {
        Some(path) => parse(&read_file(Path::new(path.trim()))?, path.trim()),
        None => parse(text, "text"),
    }
}

fn read_file(path: &Path) -> Result<String> {
    // One byte more than the limit is enough to refuse it.
    std::io::read_to_string(std::io::Read::take(std::fs::File::open(path).at(path)?, MAX_LENGTH + 1)).at(path)
}

fn parse(text: &str, source: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if text.len() as u64 > MAX_LENGTH {
        Err(Error::invalid_option(source, "it is longer than 1 MiB"))
    } else if text.trim_start().starts_with('{') {
        serde_json::from_str(text)
            .map_err(|error| Error::invalid_option(source, format_args!("JSON: {error}")))
    } else {
        toml::from_str(text).map_err(|error| Error::invalid_option(source, error.to_string().trim_end()))
    }
}

fn read_root(table: &mut Table<'_>, options: &mut Options) -> Result<()> {
    table.ignore(
        "defer_iteration_parsing verify_homogeneous_extents hint_lazy_parsing_timeout rank_table resizable",
    );
    // Older programs still pass a section for this backend, which nothing can select.
    table.ignore("adios1");
    if let Some(backend) = table.take("backend") {
        options.family = Some(backend.choice(&Family::ALL.map(|family| (family.key(), family)))?);
    }
    if let Some(encoding) = table.take("iteration_encoding") {
        let (file, group, variable) = (Encoding::FileBased, Encoding::GroupBased, Encoding::VariableBased);
        options.encoding = Some(encoding.choice(&[
            ("file_based", file),
            ("group_based", group),
            ("variable_based", variable),
        ])?);
    }
    if let Some(threads) = table.take("threads") {
        *options = options.clone().threads(threads.parse("a whole number")?);
    }
    if let Some(checksums) = table.take("checksums") {
        options.context.checksums = checksums.parse("true or false")?;
    }
    for family in Family::ALL {
        let Some(setting) = table.take(family.key()) else { continue };
        let mut section = Section::default();
        setting.table(|table| read_section(family, table, &mut section))?;
        options.subfiles = section.subfiles.or(options.subfiles);
        options.sections.insert(family, section);
    }
    Ok(())
}

fn read_section(family: Family, table: &mut Table<'_>, section: &mut Section) -> Result<()> {
    let outcome =
        table.take("dataset").map_or(Ok(()), |dataset| read_rules(family, &dataset, &mut section.rules));
    section.defer_refusal(outcome)?;
    match family {
        Family::Adios2 => {
            table.ignore(
                "use_group_table modifiable_attributes use_span_based_put attribute_writing_ranks schema",
            );
            table.nested("engine", |table| read_engine(table, section))
        }
        Family::Hdf5 => {
            table.ignore("independent_stores vfd");
            Ok(())
        }
        Family::Json | Family::Toml => table.nested("attribute", |table| {
            let mode = table.take("mode").map(|mode| mode.choice(&[("long", false), ("short", true)]));
            section.has_short_attributes = mode.transpose()?.unwrap_or(false);
            Ok(())
        }),
    }
}

fn read_engine(table: &mut Table<'_>, section: &mut Section) -> Result<()> {
    table.ignore("preferred_flush_target access_mode pretend_engine usesteps");
    if let Some(engine) = table.take("type") {
        let name = engine.text()?.trim().to_lowercase();
        section.format =
            Some(name).filter(|name| !matches!(&**name, "" | "file" | "filestream" | "bp" | "bpfile"));
    }
    table.nested("parameters", |table| {
        table.ignore(ENGINE_TUNING);
        for setting in
            ["SubStreams", "NumAggregators", "NumSubFiles"].map(|name| table.take(name)).into_iter().flatten()
        {
            section.subfiles =
                Some(setting.parse("a whole number")?).filter(|&count| count > 0).or(section.subfiles);
        }
        // These change which steps a file has, so they cannot be passed over.
        for setting in ["AppendAfterSteps", "SelectSteps"].map(|name| table.take(name)).into_iter().flatten()
        {
            section.defer_refusal(Err(Error::unsupported(
                format_args!("option {}", setting.key),
                "it is not supported",
            )))?;
        }
        table.ignore_unlike_known();
        Ok(())
    })
}

/// One table for all datasets, or a list of `{select, cfg}`.
fn read_rules(family: Family, setting: &Setting<'_>, rules: &mut Rules) -> Result<()> {
    let read = |setting: &Setting<'_>| setting.table(|table| read_dataset(family, table));
    if !setting.value.is_array() {
        rules.default = Some(read(setting)?);
        return Ok(());
    }
    setting.items().try_for_each(|item| {
        item.table(|table| {
            let (select, options) = (table.take("select"), read(&table.require("cfg")?)?);
            match select {
                Some(select) => select
                    .items()
                    .try_for_each(|expression| rules.select(expression.text()?, options.clone())),
                None => rules
                    .default
                    .replace(options)
                    .map_or(Ok(()), |_| Err(item.invalid("only one entry can lack select"))),
            }
        })
    })
}

fn read_dataset(family: Family, table: &mut Table<'_>) -> Result<DatasetOptions> {
    let mut options = DatasetOptions::new();
    table.ignore("resizable");
    match family {
        Family::Adios2 => {
            table.take("operators").map_or(Ok(()), |operators| read_operators(&operators, &mut options))?
        }
        Family::Hdf5 => {
            let filters = table.take("permanent_filters");
            options.element_axes =
                table.take("element_axes").map_or(Ok(0), |axes| axes.parse("a whole number"))?;
            options.chunking = match table.take("chunks") {
                Some(chunks) if chunks.value.is_array() => Chunking::Shape(chunks.numbers()?),
                Some(chunks) => chunks.choice(&[("auto", Chunking::Auto), ("none", Chunking::None)])?,
                None => Chunking::Auto,
            };
            filters.map_or(Ok(()), |filters| read_filters(&filters, &mut options))?;
        }
        Family::Json | Family::Toml => {
            let mode = table.take("mode").map(|mode| mode.choice(&[("dataset", false), ("template", true)]));
            options.is_template = mode.transpose()?.unwrap_or(false);
        }
    }
    Ok(options)
}
