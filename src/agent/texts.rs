//! Finds the texts among the fields of a task that learns from feedback alone.
//!
//! Kinds are otherwise settled by teaching. A text that is read as a category has nothing in common
//! with any other, and unlike most kinds it fits every value, so settling it can refuse no later problem.

use super::keeper::Needs;
use super::lesson::Cause;
use super::versions::{Draft, Occasion};
use super::{Agent, Result};
use crate::learn::{FEWEST, field_values};
use crate::recall::{Field, Index, Kind, Schema, Survey};

/// It looks each time that the precedents have doubled, at so many of the latest.
const SURVEYED: usize = 1000;

impl Agent {
    /// Learns from feedback that has been stored, if that is due.
    pub(super) async fn learn_from_feedback(
        &self,
        task: &str,
        cause: Cause,
        warnings: &mut Vec<String>,
    ) {
        if let Cause::Feedback { count, .. } = cause
            && let Err(error) = self.settle_texts(task, count).await
        {
            warnings.push(format!(
                "the texts of task {task} could not be told from its other fields: {error}"
            ));
        }
        self.relearn(task, cause, warnings).await;
    }

    async fn settle_texts(&self, task: &str, new: usize) -> Result<()> {
        loop {
            let view = self.view(Needs::Precedents(task.into())).await?;
            let index = &view.precedents[task];
            let stage = |rows: usize| (rows / FEWEST).checked_ilog2();
            let has_doubled = stage(index.total()) != stage(index.total().saturating_sub(new));
            let Some(schema) = has_doubled.then(|| with_texts(index)).flatten() else {
                return Ok(());
            };
            let reason = format!("read the texts of {task} word by word");
            let mut draft = Draft::new(view.head);
            draft
                .set_schema(&view, task, &schema, Occasion { reason, ..Occasion::default() })
                .await?;
            if self.commit(draft).await?.is_some() {
                return Ok(());
            }
        }
    }
}

/// The task's schema with a kind for each text that has none, if there is any.
fn with_texts(index: &Index) -> Option<Schema> {
    let (spots, mut schema) = (index.latest(SURVEYED), Schema::clone(&index.schema));
    for path in index.paths().into_iter().filter(|path| index.field(path).is_none()) {
        let mut survey = Survey::default();
        field_values(index, path, &spots)
            .rows()
            .flatten()
            .for_each(|value| survey.add_whole(value, 1));
        let field = survey.field(path);
        if field.kind == Kind::Text {
            schema.fields.insert(path.clone(), Field { relied_on: false, ..field });
            schema.layout = index.schema.layout + 1;
        }
    }
    (schema != *index.schema).then_some(schema)
}
