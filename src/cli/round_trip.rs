//! Writes a table back with its answers, and takes feedback from it.

use std::path::PathBuf;

use massive_memory::Answer;
use massive_memory::input::{Review, Reviewed, Table};

use crate::args::Dialect;
use crate::commands::Session;
use crate::destination::Destination;
use crate::output::Result;
use crate::status::count;

/// Up to this many answers are also printed, and this many warnings.
const FEW: usize = 20;

impl Session {
    pub async fn write_back(
        &self,
        table: Table,
        answers: Vec<Answer>,
        destination: Destination,
    ) -> Result {
        let (output, chosen) = (&self.output, matches!(destination, Destination::Chosen { .. }));
        let again = "the table's earlier answers were not read; `mma feedback --file` records changes to them";
        output.notes("note", table.is_answered().then_some(again));
        let write = move || (destination.write(&table, &answers), answers);
        let (path, answers) = match self.blocking("writing", write).await {
            (Ok(path), answers) => (path.display().to_string(), answers),
            // The episodes are recorded by now, so their ids must not be lost.
            (Err(failure), answers) if chosen => return self.list(&answers).and(Err(failure)),
            (Err(failure), answers) => {
                output.notes("warning", [format!("{failure}; --out names another file")]);
                return self.list(&answers);
            }
        };
        let quoted = shlex::try_quote(&path).unwrap_or_default();
        output.notes("note", [format!("wrote {path}; correct any answers there, and then run `mma feedback --file {quoted}`")]);
        if output.json {
            return self.list(&answers);
        }
        if answers.len() <= FEW {
            self.list(&answers)?;
        }
        let answered = answers.iter().filter(|answer| answer.answer.is_some()).count();
        output.one((), |()| format!("Answered {} of {}.", count(answered), count(answers.len())))
    }

    pub async fn read_back(
        &self,
        file: PathBuf,
        dialect: &Dialect,
        confirm_unchanged: bool,
    ) -> Result {
        let (output, options) = (&self.output, self.options(dialect, None));
        let review = self.blocking("reading", move || Review::read(file, &options)).await?;
        output.notes("note", review.notes.iter().take(FEW));
        self.accepted.set(true);
        let reviewed =
            output.during("recording", review.record(&self.agent, confirm_unchanged)).await?;
        output.notes("warning", reviewed.warnings.iter().take(FEW));
        let more = reviewed.warnings.len().saturating_sub(FEW);
        output.notes("warning", (more > 0).then(|| format!("and {} more", count(more))));
        output.one(&reviewed, |reviewed| worded(reviewed))
    }
}

fn worded(reviewed: &Reviewed) -> String {
    let Reviewed { changed, confirmed, unchanged, known, blank, .. } = *reviewed;
    let mut text = match (changed, confirmed) {
        (0, 0) => "Recorded nothing new.".into(),
        (_, 0) => format!("Recorded {} changed.", count(changed)),
        _ => format!("Recorded {} changed and {} confirmed.", count(changed), count(confirmed)),
    };
    let skipped = [(unchanged, "unchanged"), (known, "recorded before"), (blank, "blank")];
    let skipped: Vec<String> = (skipped.iter().filter(|(rows, _)| *rows > 0))
        .map(|(rows, why)| format!("{} {why}", count(*rows)))
        .collect();
    if !skipped.is_empty() {
        text += &format!(" Skipped {}.", skipped.join(", "));
    }
    if unchanged > 0 {
        text += "\nIf every row was checked, --confirm-unchanged records the unchanged ones too.";
    }
    text
}
