//! Examples of a relation, as `pos/1` and `neg/1` facts, or as bare facts in Aleph's `.f` and `.n` files.

use std::path::Path;

use super::{Contents, Options, refuse};
use crate::{Kind, Problems, Record, Result, Term, Text, Theory};

/// Whether a file is named as Prolog systems name them.
pub fn is_prolog(name: impl AsRef<Path>) -> bool {
    ["pl", "f", "n"].contains(&extension(name.as_ref()).as_str())
}

fn extension(name: &Path) -> String {
    name.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn are_examples(name: &str, text: &str) -> bool {
    let mut lines = text.lines().map(str::trim_start);
    let first =
        lines.find(|line| !line.is_empty() && !line.starts_with('%') && !line.starts_with(":-"));
    is_prolog(name)
        || first.is_some_and(|line| line.starts_with("pos(") || line.starts_with("neg("))
}

/// Each is a problem with the fields `arg1`, `arg2` and so on, whose answer is `true` or `false`.
pub fn read(name: &str, text: &str, options: &Options) -> Result<Contents> {
    let theory = Theory::read(name, text, options.limits.nesting)?;
    let (mut records, mut lines, mut relation) = (Vec::new(), Vec::new(), None);
    let implied = match extension(name.as_ref()).as_str() {
        "f" => Some("pos"),
        "n" => Some("neg"),
        _ => None,
    };
    for clause in theory.clauses() {
        let wrong = |why: &str| refuse(name, clause.place.line, why);
        let (sign, (own, args)) = match clause.head.as_goal() {
            Some((sign @ ("pos" | "neg"), [example]))
                if clause.body.is_empty() && example.is_ground() =>
            {
                (
                    sign,
                    example
                        .as_goal()
                        .ok_or_else(|| wrong("an example is a goal, as in pos(f(a))"))?,
                )
            }
            Some(bare)
                if let Some(sign) = implied
                    && clause.body.is_empty()
                    && clause.head.is_ground() =>
            {
                (sign, bare)
            }
            _ => {
                return Err(wrong(
                    "this is no pos/1 or neg/1 fact without variables; `load` takes background knowledge",
                ));
            }
        };
        if *relation.get_or_insert((own, args.len())) != (own, args.len()) {
            return Err(wrong(
                "this is an example of another relation than the first; give each a file",
            ));
        }
        let fields =
            (1..).zip(args).map(|(number, arg)| (Text::from(format!("arg{number}")), arg.clone()));
        let answer =
            options.expected_column.iter().map(|column| (column.into(), Term::from(sign == "pos")));
        let record = Record::new(fields.chain(answer).collect());
        records.push(record.map_err(|field| {
            wrong(&format!("`{field}` is an argument, and cannot name the answer"))
        })?);
        lines.push(clause.place.line as u32);
    }
    // The one argument of a property names its case, and is no feature of it.
    let named = relation.filter(|(_, arity)| *arity == 1).map(|_| "arg1");
    let problems = Problems::records(records).in_file(name, lines);
    Ok(Contents {
        problems: named.into_iter().fold(problems, |all, field| all.kind(field, Kind::Identifier)),
        notes: Vec::new(),
        table: None,
    })
}
