//! JSON Lines, and JSON arrays of objects.

use std::sync::Arc;

use rayon::prelude::*;
use serde_json::value::RawValue;

use super::{Contents, Options, Table, refuse};
use crate::{Problems, Record, Result, Term};

pub fn is_json(name: &str, text: &str) -> bool {
    let named = name.rsplit_once('.').is_some_and(|(_, extension)| {
        ["json", "jsonl", "ndjson"].iter().any(|known| known.eq_ignore_ascii_case(extension))
    });
    let start = text.trim_start();
    named || start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{')
}

/// Splits the text into its values, without yet looking inside them, and then reads those on every core.
pub fn read(name: &str, text: &str, options: &Options) -> Result<Contents> {
    let values: serde_json::Result<Vec<&RawValue>> = if text.trim_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::Deserializer::from_str(text).into_iter().collect()
    };
    let values = values.map_err(|error| refuse(name, error.line(), cause(&error)))?;
    let (mut counted, mut line) = (0, 1);
    let line_of = |value: &&RawValue| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count() as u32;
        line
    };
    let lines: Vec<u32> = values.iter().map(line_of).collect();
    let record = |(value, line): (&&RawValue, &u32)| match Term::from_json(
        value.get(),
        options.limits.capped().nesting,
    ) {
        Ok(Term::Record(record)) => Ok(Arc::unwrap_or_clone(record)),
        Ok(_) => {
            Err(refuse(name, line, "each problem must be a JSON object, such as {\"age\": 40}"))
        }
        Err(error) => {
            Err(refuse(name, *line as usize + error.line().saturating_sub(1), cause(&error)))
        }
    };
    let records: Vec<Result<Record>> = values.par_iter().zip(&lines).map(record).collect();
    let records: Vec<Record> = records.into_iter().collect::<Result<_>>()?;
    let table = options.keep_table.then(|| Table::of_records(name, &records));
    Ok(Contents {
        problems: Problems::records(records).in_file(name, lines),
        notes: Vec::new(),
        table,
    })
}

/// An error's message, without the position that it ends with.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    if error.is_data() { message.into() } else { format!("this is not valid JSON: {message}") }
}
