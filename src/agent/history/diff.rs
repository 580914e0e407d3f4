//! How two versions differ, as unified diffs.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::Serialize;
use similar::TextDiff;

use super::schema;
use super::shelves::Shelves;
use crate::agent::{Agent, Moment, Result, VersionId};
use crate::recall::Schema;
use crate::term::{Term, Text};
use crate::theory::Version;

/// What [`Agent::diff`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The version that the patches start from, unless they start from nothing.
    pub from: Option<VersionId>,
    /// The version that they lead to.
    pub to: VersionId,
    /// One for each theory that differs, and then for each task whose cases are read another way.
    pub patches: Vec<Patch>,
}

/// How one text differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Patch {
    /// The theory's name, or `task NAME`.
    pub name: Text,
    /// A unified diff.
    pub diff: String,
}

impl Agent {
    /// How the version of one moment, or else today's, differs from that of an earlier moment, or else
    /// from the version that it was made from.
    ///
    /// # Errors
    /// There is no such moment.
    pub async fn diff(&self, from: Option<Moment>, to: Option<Moment>) -> Result<Diff> {
        let (head, mut shelves) = (self.head().await?, Shelves::new(self));
        let to = match &to {
            Some(moment) => self.head_at(moment, head).await?.version,
            None => head.version,
        };
        let (new, _) = self.version(VersionId(to)).await?;
        let from = match &from {
            Some(moment) => self.head_at(moment, head).await?.version,
            None => new.parent,
        };
        let (old, _) = self.version_or_none(from).await?;

        let mut texts = Vec::new();
        for (name, sides) in shelves.changes(&old, &new).await? {
            let mut sources = [String::new(), String::new()];
            for (source, shelved) in sources.iter_mut().zip(sides) {
                if let Some(shelved) = shelved {
                    *source = shelves.stored(shelved.position).await?.source;
                }
            }
            texts.push((name, sources));
        }
        let tasks: BTreeSet<&Text> = old.schemas.keys().chain(new.schemas.keys()).collect();
        texts.extend(tasks.into_iter().map(|task| {
            let told = |version: &Version| worded(&schema(version, task));
            (format!("task {task}").into(), [&old, &new].map(told))
        }));
        let patch = |(name, [old, new]): (Text, [String; 2])| {
            let [before, after] = [from, to].map(|at| format!("{name} ({})", VersionId(at)));
            let [old, new] = [old, new]
                .map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
            let diff =
                TextDiff::from_lines(&old, &new).unified_diff().header(&before, &after).to_string();
            (!diff.is_empty()).then_some(Patch { name, diff })
        };
        let patches = texts.into_iter().filter_map(patch).collect();
        Ok(Diff { from: (from > 0).then_some(VersionId(from)), to: VersionId(to), patches })
    }
}

/// What a user can know of a schema, a line for each thing.
fn worded(schema: &Schema) -> String {
    let mut text = String::new();
    let mut line = |line: std::fmt::Arguments| {
        writeln!(text, "{line}").expect("writing to a string cannot fail")
    };
    for (path, field) in &schema.fields {
        line(format_args!("field {}: {}", Term::from(path), field.kind));
    }
    schema
        .answer_field()
        .into_iter()
        .for_each(|field| line(format_args!("answers: {}", field.kind)));
    schema.embedder.iter().for_each(|model| line(format_args!("texts are embedded by {model}")));
    for (old, new) in &schema.renamed {
        match new {
            Term::Null => line(format_args!("{old} is retired")),
            _ => line(format_args!("{old} is now {new}")),
        }
    }
    for [first, last] in &schema.retracted {
        line(format_args!("the cases at positions {first} to {last} are retracted"));
    }
    text
}
