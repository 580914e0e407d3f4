//! What can go wrong in the engine, and which of it is damage.

use rusqlite::ffi::SQLITE_IOERR_SHORT_READ;
use rusqlite::{Error, ErrorCode};

use crate::memory::{Damage, StoreError};

/// A failure, before it is known which file to name in it.
pub enum Failure {
    Engine(Error),
    Damage(Damage),
    Store(StoreError),
}

pub type Attempt<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let what = match &error {
            Error::InvalidColumnType(..)
            | Error::IntegralValueOutOfRange(..)
            | Error::FromSqlConversionFailure(..)
            | Error::Utf8Error(..) => "a row holds a value of the wrong type".into(),
            _ if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                format!("SQLite cannot read the file: {error}")
            }
            Error::SqliteFailure(cause, _)
                if cause.extended_code.get() == SQLITE_IOERR_SHORT_READ =>
            {
                "the file is cut short".into()
            }
            _ => return Failure::Engine(error),
        };
        Failure::Damage(Damage::new(what))
    }
}

impl From<Damage> for Failure {
    fn from(damage: Damage) -> Failure {
        Failure::Damage(damage)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Failure {
        Failure::Store(error)
    }
}

impl Failure {
    pub fn other(why: impl Into<String>) -> Failure {
        StoreError::Failed(why.into()).into()
    }

    pub fn code(&self) -> Option<ErrorCode> {
        if let Failure::Engine(error) = self { error.sqlite_error_code() } else { None }
    }

    /// The error for a file that the user knows by this name.
    pub fn in_file(self, name: &str) -> StoreError {
        match (self.code(), self) {
            (_, Failure::Store(error)) => error,
            (_, Failure::Damage(damage)) => damage.into(),
            (Some(ErrorCode::NotADatabase), _) => StoreError::Foreign(name.into()),
            (Some(ErrorCode::CannotOpen), _) => StoreError::Failed(format!(
                "{name} cannot be opened; check its folder and its permissions"
            )),
            (_, Failure::Engine(error)) => StoreError::Failed(format!("{name}: {error}")),
        }
    }
}

/// Parts damage, which a check goes on past, from the failures that end it.
pub fn survived<T>(attempt: Attempt<T>) -> Attempt<Result<T, Damage>> {
    match attempt {
        Err(Failure::Damage(damage)) => Ok(Err(damage)),
        other => other.map(Ok),
    }
}
