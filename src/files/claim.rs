//! Keeping the writers of one series apart, and clearing up after those that died.
//!
//! While a series has writers, a hidden file lies beside it, in which they lock single bytes. That tells a live
//! writer from a dead one, whose locks the system has released. Where there are no locks, markers stand in for them.

mod marker;

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use openpmd_core::disk::hidden_name;
use openpmd_core::{Context, IoContext, RepairMode};

use self::marker::Marker;
use super::discover::file_names;
use super::{Pattern, Swap, publish};
use crate::{Error, Result};

const ENDING: &str = ".lock";

/// Held while a writer comes or goes.
const GATE: i64 = 0;
/// Shared by all writers, or held by one that wants to be alone.
const PRESENCE: i64 = 1;
/// Each iteration has a byte from here on.
const ITERATIONS: i64 = 2;

/// Whom a writer shares its series with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Company {
    Nobody,
    /// Writers of other iterations of a file-based series.
    OtherIterations,
}

/// One writer's right to a series.
pub(crate) struct Claim {
    /// None if the lock file cannot be made or written to. A single file may still be appended to then.
    file: Option<File>,
    /// Another user's lock file, open only to read, with locks that keep all other writers out.
    barrier: Option<File>,
    /// Only where the file system has no locks.
    marker: Option<Marker>,
    path: PathBuf,
    series: PathBuf,
    pattern: Option<Pattern>,
    context: Context,
}

#[derive(Clone, Copy)]
enum Hold {
    Alone,
    AloneWhenFree,
    /// Takes nothing.
    AskIfAlone,
    Shared,
    Released,
}

#[derive(PartialEq)]
enum Answer {
    Granted,
    Refused,
    /// The file system has no locks.
    Unknown,
}

impl Claim {
    /// The folder of `series`, a file or a pattern, exists.
    pub(crate) fn take(series: &Path, company: Company, context: &Context) -> Result<Self> {
        let mut claim = Self::unlocked(series, context)?;
        claim.enter_gate()?;
        let alone = claim.lock(PRESENCE, Hold::Alone);
        if alone == Answer::Refused && company == Company::Nobody
            || company != Company::Nobody && claim.lock(PRESENCE, Hold::Shared) == Answer::Refused
        {
            return Err(claim.refusal());
        }
        if alone == Answer::Unknown && claim.file.is_some() {
            claim.marker = Marker::place(&claim.path, company, context)?;
            if let Some(marker) = &claim.marker
                && !marker.is_admitted(&claim.path, company)?
            {
                return Err(claim.refusal());
            }
        }
        // Without locks, only the caller's word tells that nobody is at work on another machine.
        claim.recover(alone == Answer::Granted || company == Company::Nobody)?;
        claim.lock(GATE, Hold::Released);
        Ok(claim)
    }

    /// Takes the place of the dead writers of a file or pattern in `folder`, or of all there. It leaves their partial
    /// files, and a dry run changes nothing.
    pub(crate) fn for_repair(
        folder: &Path,
        only: Option<&Path>,
        mode: RepairMode,
        context: &Context,
    ) -> Result<Vec<Self>> {
        let only = only.map(|series| Self::unlocked(series, context)).transpose()?;
        let mut claims = Vec::new();
        for name in file_names(folder)? {
            let series = name.strip_prefix('.').and_then(|name| name.strip_suffix(ENDING));
            let Some(Ok(mut claim)) = series.map(|series| Self::unlocked(&folder.join(series), context))
            else {
                continue;
            };
            let is_wanted = |only: &Self| {
                only.path == claim.path
                    || claim.covers(&only.series.file_name().unwrap_or_default().to_string_lossy())
            };
            if !only.as_ref().is_none_or(is_wanted) {
                continue;
            }
            claim.enter_gate()?;
            if !claim.is_left_alone() {
                return Err(claim.refusal());
            }
            if mode == RepairMode::Apply {
                claim.recover(false)?;
                claim.lock(GATE, Hold::Released);
                claims.push(claim);
            } else {
                claim.lock_range(0, 0, Hold::Released);
                claim.file = None;
            }
        }
        Ok(claims)
    }

    fn unlocked(series: &Path, context: &Context) -> Result<Self> {
        let pattern = Pattern::parse(series)?;
        let path = hidden_name(&pattern.as_ref().map_or(series.into(), Pattern::unpadded), ENDING);
        Ok(Self {
            file: None,
            barrier: None,
            marker: None,
            path,
            series: series.into(),
            pattern,
            context: context.clone(),
        })
    }

    /// Whether no other writer is known to be at work. Where there are locks, none can come afterwards.
    fn is_left_alone(&self) -> bool {
        match self.lock(PRESENCE, Hold::Alone) {
            Answer::Unknown => !marker::is_any_alive(&self.path),
            answer => answer == Answer::Granted,
        }
    }

    fn refusal(&self) -> Error {
        Error::invalid_use(self.series.display(), "another writer has it open")
    }

    fn enter_gate(&mut self) -> Result<()> {
        loop {
            let file = match self.context.disk().open_or_create(&self.path) {
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied => {
                    if self.bar_others()? {
                        return Ok(());
                    }
                    continue;
                }
                opened => opened?,
            };
            let metadata = file.metadata().at(&self.path)?;
            self.open_to_other_users(&file, &metadata);
            self.file = Some(file);
            // The last writer to leave removes the file, possibly while this one waits.
            if self.lock(GATE, Hold::AloneWhenFree) != Answer::Granted || self.is_current(&metadata) {
                return Ok(());
            }
        }
    }

    fn is_current(&self, lock_file: &Metadata) -> bool {
        self.path.metadata().is_ok_and(|now| now.ino() == lock_file.ino())
    }

    /// Whoever may write to the folder has to be able to lock, whatever the umask of the first writer.
    fn open_to_other_users(&self, file: &File, metadata: &Metadata) {
        let is_shared = |folder: &Path| folder.metadata().is_ok_and(|folder| folder.mode() & 0o022 != 0);
        // A link of that name must not open up some other file.
        let is_plain = metadata.len() == 0 && metadata.nlink() == 1 && !self.path.is_symlink();
        if is_plain && self.path.parent().is_some_and(is_shared) {
            // Only its owner can, and the others manage without.
            let _ = file.set_permissions(Permissions::from_mode(0o666));
        }
    }

    /// Does without writing to the lock file. Shared locks are all that is left then, and with those a writer can
    /// only be alone. False if the file was removed meanwhile.
    fn bar_others(&mut self) -> Result<bool> {
        if !self.path.exists() {
            return Ok(true);
        }
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened.at(&self.path)?,
        };
        if request(&file, PRESENCE, 0, Hold::Shared) == Answer::Refused
            || request(&file, PRESENCE, 1, Hold::AskIfAlone) == Answer::Refused
        {
            return Err(self.refusal());
        }
        let metadata = file.metadata().at(&self.path)?;
        self.barrier = self.is_current(&metadata).then_some(file);
        Ok(self.barrier.is_some())
    }

    /// Completes the swaps of dead writers, and then removes their partial files if nobody else can have any.
    fn recover(&self, is_alone: bool) -> Result<()> {
        let (disk, folder) = (self.context.disk(), self.series.parent().unwrap_or(&self.series));
        let names = file_names(folder)?;
        let subjects = names.iter().filter_map(|name| Swap::subject(name)).filter(|name| self.covers(name));
        let subjects: Vec<PathBuf> = if self.pattern.is_some() {
            subjects.map(|name| folder.join(name)).collect()
        } else {
            vec![self.series.clone()]
        };
        for swap in subjects.iter().filter_map(|path| Swap::of(path)) {
            let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if let Some(stranger) = swap.old.iter().find(|old| !self.covers(&name(old))) {
                let reason =
                    format!("it would remove {}, which is no part of the series", stranger.display());
                return Err(Error::damaged(&swap.path, "its hidden .swap record", reason));
            }
            let index =
                self.pattern.as_ref().and_then(|pattern| pattern.index(&name(&swap.path))).unwrap_or(0);
            if self.take_iteration(index).is_ok() {
                swap.complete(disk)?;
                self.release_iteration(index);
            }
        }
        let is_partial = |name: &&String| publish::intended_name(name).is_some_and(|name| self.covers(name));
        for name in names.iter().filter(is_partial).filter(|_| is_alone) {
            publish::discard(disk, &folder.join(name));
        }
        Ok(())
    }

    /// Whether a name is that of a file of the series, or of a companion such as `run.bp.dir`.
    fn covers(&self, name: &str) -> bool {
        let is_own = |name: &str| match &self.pattern {
            Some(pattern) => pattern.index(name).is_some(),
            None => self.series.file_name().is_some_and(|own| own.to_string_lossy() == name),
        };
        is_own(name) || name.strip_suffix(".dir").is_some_and(is_own)
    }

    /// Keeps other writers from an iteration until it is released.
    pub(crate) fn take_iteration(&self, index: u64) -> Result<()> {
        if self.lock(byte_of(index), Hold::Alone) != Answer::Refused {
            return Ok(());
        }
        let object = format_args!("iteration {index} of {}", self.series.display());
        Err(Error::invalid_use(object, "another writer has it open"))
    }

    pub(crate) fn release_iteration(&self, index: u64) {
        self.lock(byte_of(index), Hold::Released);
    }

    fn lock(&self, byte: i64, hold: Hold) -> Answer {
        self.lock_range(byte, 1, hold)
    }

    fn lock_range(&self, start: i64, length: i64, hold: Hold) -> Answer {
        self.file.as_ref().map_or(Answer::Unknown, |file| request(file, start, length, hold))
    }
}

/// These locks belong to the open file, so they also keep apart two writers in one process. A length of 0 means all
/// bytes from `start` on.
fn request(file: &File, start: i64, length: i64, hold: Hold) -> Answer {
    let (command, kind) = match hold {
        Hold::Alone => (libc::F_OFD_SETLK, libc::F_WRLCK),
        Hold::AloneWhenFree => (libc::F_OFD_SETLKW, libc::F_WRLCK),
        Hold::AskIfAlone => (libc::F_OFD_GETLK, libc::F_WRLCK),
        Hold::Shared => (libc::F_OFD_SETLK, libc::F_RDLCK),
        Hold::Released => (libc::F_OFD_SETLK, libc::F_UNLCK),
    };
    let mut range = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: start,
        l_len: length,
        l_pid: 0,
    };
    // SAFETY: these commands touch only the `flock`, which outlives the call, and `file` keeps the descriptor open.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } != 0 {
        match io::Error::last_os_error().kind() {
            ErrorKind::Interrupted => {}
            ErrorKind::WouldBlock | ErrorKind::PermissionDenied => return Answer::Refused,
            _ => return Answer::Unknown,
        }
    }
    let is_in_the_way = matches!(hold, Hold::AskIfAlone) && i32::from(range.l_type) != libc::F_UNLCK;
    if is_in_the_way { Answer::Refused } else { Answer::Granted }
}

/// Numbers beyond the longest file wrap around.
fn byte_of(index: u64) -> i64 {
    ITERATIONS + (index % (i64::MAX - ITERATIONS) as u64) as i64
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.lock(GATE, Hold::AloneWhenFree);
        self.marker = None;
        if self.file.is_some() && self.is_left_alone() {
            publish::discard(self.context.disk(), &self.path);
        }
        // Closing is not enough while a forked child holds the descriptor.
        for file in self.file.iter().chain(&self.barrier) {
            request(file, 0, 0, Hold::Released);
        }
    }
}
