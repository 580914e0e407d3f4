//! Where an answered table goes. It appears whole or not at all, and replaces nothing unasked.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use massive_memory::Answer;
use massive_memory::input::{Format, Table};
use tempfile::NamedTempFile;

use crate::output::{Failure, Result};

pub enum Destination {
    /// The file that the user named.
    Chosen { path: PathBuf, overwrite: bool },
    /// The first free name beside this file.
    Beside(PathBuf),
}

impl Destination {
    /// Fails now, before anything is asked, if the file could not be written later.
    pub fn chosen(path: PathBuf, overwrite: bool) -> Result<Destination> {
        let why = match path.symlink_metadata() {
            Ok(found) if found.is_dir() => ErrorKind::IsADirectory.into(),
            Ok(_) if !overwrite => ErrorKind::AlreadyExists.into(),
            _ => match draft(&path) {
                Ok(_) => return Ok(Destination::Chosen { path, overwrite }),
                Err(error) => error,
            },
        };
        Err(unwritable(&path, &why))
    }

    /// Standard input, pipes and devices have no place beside them.
    pub fn beside(file: &Path) -> Option<Destination> {
        let streamed = file == "-" || file.starts_with("/dev/fd") || file == "/dev/stdin";
        (!streamed && file.is_file()).then(|| Destination::Beside(file.into()))
    }

    /// JSON is only made into a table on request.
    pub fn takes(&self, table: &Table) -> bool {
        matches!(self, Destination::Chosen { .. }) || table.format().is_some()
    }

    /// Writes the table with its answers, and says where. This blocks.
    pub fn write(&self, table: &Table, answers: &[Answer]) -> Result<PathBuf> {
        let (first, format) = match (self, table.format()) {
            (Destination::Beside(file), own) => (answered(file, table, 1), own),
            // A CSV file keeps the separator that the user's spreadsheet expects.
            (Destination::Chosen { path, .. }, own) => (
                path.clone(),
                match (Format::of(path), own) {
                    (Some(Format::CSV), Some(Format::Delimited(mark))) if mark != b'\t' => own,
                    (named, _) => named,
                },
            ),
        };
        let bytes = table.answered(answers, format.unwrap_or(Format::CSV))?;
        self.place(&bytes, table, first.clone()).map_err(|error| unwritable(&first, &error))
    }

    fn place(&self, bytes: &[u8], table: &Table, mut path: PathBuf) -> io::Result<PathBuf> {
        let (mut draft, mut number) = (draft(&path)?, 1);
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        loop {
            let placed = match self {
                Destination::Chosen { overwrite: true, .. } => draft.persist(&path),
                _ => draft.persist_noclobber(&path),
            };
            match (placed, self) {
                (Ok(_), _) => return Ok(path),
                (Err(taken), Destination::Beside(file))
                    if taken.error.kind() == ErrorKind::AlreadyExists =>
                {
                    number += 1;
                    (draft, path) = (taken.file, answered(file, table, number));
                }
                (Err(failed), _) => return Err(failed.error),
            }
        }
    }
}

/// A hidden file in the same folder, with the permissions of any new file. Dropping it removes it.
fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new(""));
    tempfile::Builder::new().prefix(".mma-").make_in(folder, |path| File::create_new(path))
}

/// `new.answered.csv`, `new.answered-2.csv` and so on, for `new.csv` or for any of these.
fn answered(file: &Path, table: &Table, number: usize) -> PathBuf {
    let mut stem = Path::new(file.file_stem().unwrap_or_default());
    let mark = stem.extension().and_then(|mark| mark.to_str()?.strip_prefix("answered"));
    if mark.is_some_and(|mark| mark.chars().all(|c| c == '-' || c.is_ascii_digit())) {
        stem = Path::new(stem.file_stem().unwrap_or_default());
    }
    let mut name = stem.as_os_str().to_owned();
    name.push(if number == 1 { ".answered.".into() } else { format!(".answered-{number}.") });
    name.push(match table.format() {
        Some(Format::Xlsx) => OsStr::new("xlsx"),
        _ => file.extension().unwrap_or(OsStr::new("csv")),
    });
    file.with_file_name(name)
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::Other(match error.kind() {
        ErrorKind::AlreadyExists => {
            format!("{} exists; pass --overwrite to replace it", path.display())
        }
        _ => format!("{} cannot be written: {error}", path.display()),
    })
}
