//! Reads an answered table back, and finds the answers that a person changed in it.

use std::path::Path;

use foldhash::HashMap;
use serde::Serialize;

use super::resaved::Resaved;
use super::table::spelled;
use super::{Contents, Options, Table, dates, formats, refuse};
use crate::{Agent, Column, EpisodeId, Error, Feedback, Kind, Result, Standing, Term, Text};

/// A table that was [answered](Table::answered), as a person has left it.
#[derive(Clone, Debug)]
pub struct Review {
    name: String,
    options: Options,
    answers: Column,
    /// Each row that names an episode: its line, the episode, and its cell among the answers.
    rows: Vec<(u32, EpisodeId, usize)>,
    /// What was passed over, such as a title above the header.
    pub notes: Vec<String>,
}

/// What became of the rows of a [`Review`]. An episode that is in it twice counts once.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Reviewed {
    /// Recorded, because the answer was changed.
    pub changed: usize,
    /// Recorded as they stood, on request.
    pub confirmed: usize,
    /// Skipped, because the answer is still the agent's own.
    pub unchanged: usize,
    /// Skipped, because the answer has been heard before.
    pub known: usize,
    /// Skipped, because there is no answer.
    pub blank: usize,
    /// Likely mistakes, each with its place.
    pub warnings: Vec<String>,
}

impl Review {
    /// Reads a file. The path `-` is standard input. This blocks.
    ///
    /// # Errors
    /// As for [`read`](super::read), or it is no answered table, or an answer has no episode.
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Review> {
        let options = Options {
            keep_table: true,
            expected_column: Some("episode".into()),
            ..options.clone()
        };
        let Contents { table, notes, .. } = super::read(&path, &options)?;
        let Some(Table { name, rows: written, earlier: Some((episodes, Some(answers))), .. }) =
            table
        else {
            return Err(Error::Input(format!(
                "{} has no rows with an id in an `episode` column beside an `answer` column, as `mma ask TASK --file FILE` writes; \
                 `mma teach` takes other solved cases",
                path.as_ref().display()
            )));
        };
        let mut rows = Vec::new();
        for (row, (episode, answer)) in written.iter().zip(episodes.rows.iter().zip(&answers.rows))
        {
            let (episode, answer) = (&episodes.cells[*episode as usize], *answer as usize);
            match episode.parse() {
                Ok(episode) => rows.push((row.line, episode, answer)),
                Err(error) if !episode.is_empty() => return Err(refuse(&name, row.line, error)),
                Err(_) if answers.cells[answer].is_empty() => {}
                Err(_) => {
                    let why = "this row has an answer but no episode; delete it, and give new cases to `mma teach`";
                    return Err(refuse(&name, row.line, why));
                }
            }
        }
        Ok(Review { name, options, answers, rows, notes })
    }

    /// Gives feedback, all or none, on each episode whose cell differs from what was last heard
    /// about it, or else from what it answered. With `confirm_unchanged` it does so on the other
    /// episodes too, and all of it is [audited](Feedback::audited). Doing it again records nothing.
    ///
    /// # Errors
    /// The agent lacks an episode, one has two different answers, or an answer cannot be used.
    pub async fn record(&self, agent: &Agent, confirm_unchanged: bool) -> Result<Reviewed> {
        let ids: Vec<EpisodeId> = self.rows.iter().map(|(_, episode, _)| *episode).collect();
        let (mut reviewed, mut confirmed, mut changed) =
            (Reviewed::default(), Vec::new(), Vec::new());
        let (mut met, mut labels, mut expired) = (HashMap::default(), HashMap::default(), 0);
        for (&(line, episode, cell), standing) in self.rows.iter().zip(agent.standings(&ids).await?)
        {
            let refuse = |why: String| refuse(&self.name, line, why);
            if standing.is_none() && agent.has_expired(episode.position()).await? {
                expired += 1;
                continue;
            }
            let standing = standing.ok_or_else(|| {
                refuse(format!(
                    "{}; was the table answered by another agent or memory?",
                    Error::NoEpisode(episode)
                ))
            })?;
            let Some(answer) = self.answer(cell, &standing, &mut labels).map_err(refuse)? else {
                reviewed.blank += 1;
                continue;
            };
            match met.insert(episode, (line, answer.clone())) {
                Some((_, other)) if other == answer => continue,
                Some((other, _)) => {
                    return Err(refuse(format!(
                        "episode {episode} has a different answer on line {other}"
                    )));
                }
                None => {}
            }
            let Standing { given, heard, audited, .. } = standing;
            let place = || format!("{}, line {line}", self.name);
            // An old copy of the table still has the agent's answer where that has been corrected.
            let is_old = given.as_ref() == Some(&answer)
                && heard.as_ref().is_some_and(|heard| *heard != answer);
            let (count, list) = match heard.as_ref().or(given.as_ref()) {
                _ if is_old && !confirm_unchanged => (&mut reviewed.unchanged, None),
                current if current != Some(&answer) => (&mut reviewed.changed, Some(&mut changed)),
                _ if confirm_unchanged && !audited => {
                    (&mut reviewed.confirmed, Some(&mut confirmed))
                }
                _ if heard.is_some() => (&mut reviewed.known, None),
                _ => (&mut reviewed.unchanged, None),
            };
            *count += 1;
            if let Some(heard) = heard.filter(|_| is_old) {
                reviewed.warnings.push(format!(
                    "{}: this is the agent's own answer, {} the earlier feedback `{}`",
                    place(),
                    if confirm_unchanged { "and takes back" } else { "so the memory keeps" },
                    spelled(&heard)
                ));
            }
            if let Some(list) = list {
                list.push(Feedback {
                    episode,
                    answer,
                    audited: confirm_unchanged,
                    place: Some(place()),
                });
            }
        }
        if expired > 0 {
            reviewed.warnings.insert(0, format!("{}: the episodes of {expired} of its rows have expired, so those take no feedback; `teach` can store them as cases", self.name));
        }
        // The latest feedback on a problem holds, so a change outranks an unchanged copy of its row.
        confirmed.append(&mut changed);
        reviewed.warnings.extend(agent.feedback_all(&confirmed).await?);
        Ok(reviewed)
    }

    /// The answer that a cell stands for, unless it is blank. `labels` remembers [`label`]'s replies.
    fn answer(
        &self,
        cell: usize,
        standing: &Standing,
        labels: &mut HashMap<(Text, usize), Option<Term>>,
    ) -> std::result::Result<Option<Term>, String> {
        let text = self.answers.cells[cell].as_str();
        let (resaved, earlier) =
            (Resaved::new(text, &self.options), [&standing.heard, &standing.given]);
        let earlier = || earlier.into_iter().flatten();
        // Feedback may differ from the answer by no more than rounding, so an exact match comes first.
        let same = || {
            earlier()
                .find(|was| resaved.spells(was))
                .or_else(|| earlier().find(|was| resaved.shows(was)))
        };
        let current = earlier().next();
        let quantity = standing.kind == Some(Kind::Number);
        match text {
            "" => return Ok(None),
            _ if let Some(same) = same() => return Ok(Some(same.clone())),
            _ if text == "#N/A" || (quantity && Kind::stands_for_nothing(text)) => return Ok(None),
            _ if formats::is_error(text) || text.starts_with("###") => {
                return Err(format!("{text:?} is a spreadsheet's error; correct it or empty it"));
            }
            _ => {}
        }
        if !quantity && resaved.is_typed() {
            let known = labels
                .entry((standing.task.clone(), cell))
                .or_insert_with(|| label(&resaved, &standing.labels));
            if known.is_some() {
                return Ok(known.clone());
            }
        }
        let numeric =
            quantity || standing.kind.is_none() || matches!(current, Some(Term::Float(_)));
        let dated = standing.kind == Some(Kind::Date)
            || current.and_then(Term::as_str).is_some_and(dates::is_iso);
        let readings = if dated {
            &resaved.dates[..]
        } else if numeric {
            &resaved.numbers[..]
        } else {
            &[]
        };
        Ok(Some(match (readings, &self.answers.values) {
            ([(only, _)], _) => only.clone(),
            ([_, _], Ok(values)) if readings.iter().any(|(value, _)| *value == values[cell]) => {
                values[cell].clone()
            }
            ([_, _], _) => {
                let option = if dated {
                    "--dates day-first or month-first"
                } else {
                    "--decimal point or comma"
                };
                return Err(format!("{text:?} can be read in two ways; pass {option}"));
            }
            _ if text.starts_with(['[', '{'])
                && let Ok(value) = Term::from_json(text, self.options.limits.nesting) =>
            {
                value
            }
            _ if let Some(truth) = resaved
                .truth
                .filter(|_| current.is_some_and(|was| *was == "true" || *was == "false")) =>
            {
                truth.into()
            }
            _ => text.into(),
        }))
    }
}

/// The task's answer that a cell spells, or else the only one that a spreadsheet would save so.
fn label(cell: &Resaved, labels: &[Term]) -> Option<Term> {
    let mut shown = labels.iter().filter(|label| cell.shows(label));
    let spelled = labels.iter().find(|label| cell.spells(label));
    spelled.or_else(|| shown.next().filter(|_| shown.next().is_none())).cloned()
}
