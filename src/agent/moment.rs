//! Names for versions, and for moments in an agent's history.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::{Error, Result};
use crate::memory::EpisodeId;

/// Names a version of an agent's theories, as in `v12`: its position in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VersionId(pub(super) u64);

impl fmt::Display for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("v{}", self.0))
    }
}

impl FromStr for VersionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<VersionId> {
        let position = text.strip_prefix('v').and_then(|digits| digits.parse::<u32>().ok());
        position
            .map(|position| VersionId(position.into()))
            .ok_or_else(|| Error::Input(format!("{text:?} is not a version, which looks like v12")))
    }
}

impl serde::Serialize for VersionId {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A point in an agent's history. It is read from an episode's id, a version, a date, or a time
/// such as `2026-03-01T14:30`, which is local unless it has an offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Moment {
    /// When this episode was asked or taught.
    Episode(EpisodeId),
    /// When this version was made.
    Version(VersionId),
    /// These seconds since 1970, such as a whole day's.
    Time(RangeInclusive<i64>),
}

impl From<EpisodeId> for Moment {
    fn from(episode: EpisodeId) -> Moment {
        Moment::Episode(episode)
    }
}

impl From<VersionId> for Moment {
    fn from(version: VersionId) -> Moment {
        Moment::Version(version)
    }
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Moment> {
        let local = |time: DateTime| Some(TimeZone::system().to_timestamp(time).ok()?.as_second());
        let day = || {
            let day = Date::strptime("%F", text).ok()?;
            Some(local(day.into())?..=local(day.tomorrow().ok()?.into())? - 1)
        };
        let instant = || {
            let exact = text.parse::<Timestamp>().ok().map(Timestamp::as_second);
            exact.or_else(|| local(text.parse().ok()?)).map(|second| second..=second)
        };
        let named =
            text.parse().map(Moment::Episode).or_else(|_| text.parse().map(Moment::Version));
        named.ok().or_else(|| day().or_else(instant).map(Moment::Time)).ok_or_else(|| {
            Error::Input(format!(
                "{text:?} is not an episode, a version, a date or a time, such as e41-7k2m9x, v12, 2026-03-01 or 2026-03-01T14:30"
            ))
        })
    }
}

/// A time in the log, as it is shown.
pub fn timestamp(second: i64) -> String {
    Timestamp::from_second(second).unwrap_or_default().to_string()
}
