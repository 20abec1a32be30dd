//! Particles as CSV.

use openpmd::backend::{Context, engine};
use openpmd::{Datatype, Particles, Scalar};

use crate::command::terminal;

/// The rows that one thread prints at a time.
const TASK_ROWS: usize = 2048;

/// The longest text of a `float64`, with its comma.
const CELL_BYTES: usize = 25;

/// Names come from the file. One that a spreadsheet would run as a formula gets an apostrophe, which keeps it text.
pub(super) fn header<'a>(names: impl Iterator<Item = &'a str>) -> anyhow::Result<Vec<u8>> {
    let as_text = |name: String| {
        if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(names.map(terminal::printable).map(as_text))?;
    Ok(writer.into_inner()?)
}

/// A line for each particle, beginning with `prefix`, in consecutive parts.
pub(super) fn rows(particles: &Particles, prefix: &str, context: &Context) -> openpmd::Result<Vec<Vec<u8>>> {
    let columns: Vec<_> =
        particles.columns().iter().map(|column| (column.datatype(), column.as_bytes())).collect();
    let line_bytes = prefix.len() + columns.len() * CELL_BYTES;
    engine::map(context, particles.len().div_ceil(TASK_ROWS), particles.len() * line_bytes, |_, task| {
        let rows = task * TASK_ROWS..particles.len().min((task + 1) * TASK_ROWS);
        let mut text = Vec::with_capacity(rows.len() * line_bytes);
        for row in rows {
            text.extend_from_slice(prefix.as_bytes());
            for &(datatype, bytes) in &columns {
                print(datatype, &bytes[row * datatype.size()..][..datatype.size()], &mut text);
                text.push(b',');
            }
            text.pop();
            text.push(b'\n');
        }
        Ok(text)
    })
}

/// Floats get the fewest digits that read back as the same value of their type.
fn print(datatype: Datatype, bytes: &[u8], text: &mut Vec<u8>) {
    macro_rules! digits {
        ($printer:ident, $type:ty) => {
            text.extend_from_slice(
                $printer::Buffer::new().format(bytemuck::pod_read_unaligned::<$type>(bytes)).as_bytes(),
            )
        };
    }
    match datatype {
        Datatype::F64 => digits!(zmij, f64),
        Datatype::F32 => digits!(zmij, f32),
        Datatype::U64 => digits!(itoa, u64),
        Datatype::I64 => digits!(itoa, i64),
        Datatype::U32 => digits!(itoa, u32),
        Datatype::I32 => digits!(itoa, i32),
        _ => text.extend_from_slice(Scalar::from_bytes(datatype, bytes).to_string().as_bytes()),
    }
}
