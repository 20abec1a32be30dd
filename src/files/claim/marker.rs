//! Keeping the writers on one machine apart, where the file system has no locks.
//!
//! Each writer makes an empty file whose name tells its process, and then looks for those of others. Of two that come
//! at once, at least one sees the other. A process on another machine cannot be told from a dead one, so it blocks
//! nobody.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use openpmd_core::Context;

use super::Company;
use crate::Result;
use crate::files::discover::file_names;
use crate::files::publish;

const ALONE: &str = "alone";
const SHARED: &str = "shared";

/// This writer's file, which goes when it is dropped.
pub(super) struct Marker {
    path: PathBuf,
    context: Context,
}

/// The file of another writer.
struct Other {
    path: PathBuf,
    is_on_this_machine: bool,
    is_alive: bool,
    is_alone: bool,
}

impl Marker {
    /// Makes one beside the series' `lock_file`. None if the system does not name its processes.
    pub(super) fn place(lock_file: &Path, company: Company, context: &Context) -> Result<Option<Self>> {
        static WRITERS: AtomicU64 = AtomicU64::new(0);
        let Some((boot, process)) = boot().zip(process("self")) else { return Ok(None) };
        let kind = if company == Company::Nobody { ALONE } else { SHARED };
        let mut path = lock_file.as_os_str().to_owned();
        path.push(format!(".{boot}_{process}_{}_{kind}", WRITERS.fetch_add(1, Relaxed)));
        context.disk().create_file(path.as_ref())?;
        Ok(Some(Self { path: path.into(), context: context.clone() }))
    }

    /// Whether no live writer is in the way. If so, it removes the files of the dead ones.
    pub(super) fn is_admitted(&self, lock_file: &Path, company: Company) -> Result<bool> {
        let (mut others, is_alone) = (all(lock_file)?, company == Company::Nobody);
        others.retain(|other| other.path != self.path);
        if others.iter().any(|other| other.is_alive && (is_alone || other.is_alone)) {
            return Ok(false);
        }
        for other in others.iter().filter(|other| !other.is_alive && (is_alone || other.is_on_this_machine)) {
            publish::discard(self.context.disk(), &other.path);
        }
        Ok(true)
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        publish::discard(self.context.disk(), &self.path);
    }
}

/// Whether the series has a writer that is known to be alive.
pub(super) fn is_any_alive(lock_file: &Path) -> bool {
    all(lock_file).is_ok_and(|all| all.iter().any(|other| other.is_alive))
}

/// The files that lie beside `lock_file`.
fn all(lock_file: &Path) -> Result<Vec<Other>> {
    let (own_boot, prefix) = (boot(), lock_file.file_name().unwrap_or_default().to_string_lossy() + ".");
    let parse = |name: &String| {
        let fields: Vec<_> = name.strip_prefix(&*prefix)?.split('_').collect();
        let [boot, writer, _, kind @ (ALONE | SHARED)] = fields[..] else { return None };
        let number: u32 = writer.split_once('-')?.0.parse().ok()?;
        let is_on_this_machine = own_boot.as_deref() == Some(boot);
        let is_alive = is_on_this_machine && process(&number.to_string()).is_some_and(|now| now == writer);
        Some(Other {
            path: lock_file.with_file_name(name),
            is_on_this_machine,
            is_alive,
            is_alone: kind == ALONE,
        })
    };
    Ok(file_names(lock_file.parent().unwrap_or(lock_file))?.iter().filter_map(parse).collect())
}

/// Tells this machine from others, and from itself before a restart.
fn boot() -> Option<String> {
    Some(fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.get(..8)?.into())
}

/// The number of a live process and, since numbers are used again, the time of its start.
fn process(name: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{name}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    // The name of its program lies between, in brackets.
    let (number, mut fields) = (status.split(' ').next()?, status.rsplit_once(") ")?.1.split(' '));
    let (state, start) = (fields.next()?, fields.nth(18)?);
    (!matches!(state, "Z" | "X")).then(|| format!("{number}-{start}"))
}
