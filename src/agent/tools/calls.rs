//! Turns a solve's call of a tool into the outcome that is recorded.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{Reply, Request};
use crate::agent::compute::compute;
use crate::agent::inference::{CANCELLED, panicked};
use crate::agent::{Agent, Result};
use crate::memory::{Basis, Outcome, Series};
use crate::recall::{Distance, Kind, as_given};
use crate::reflect::{Ticket, ToolCall, World};
use crate::term::{Term, Text};

/// A failure is recorded up to so many letters.
const LONGEST: usize = 300;
/// A shorter key is a placeholder, as local servers take, and would be found in innocent text.
const SHORTEST_KEY: usize = 8;

type Call = (Ticket, Text, Term);

/// The replies that some asks have had. An ask never makes one call twice, though its strategies and
/// independent subtasks work apart, or it has to start again.
#[derive(Default)]
pub struct Replies(Mutex<HashMap<Call, Arc<OnceCell<Outcome>>>>);

impl Agent {
    /// The same agent, for asks that may call tools.
    pub(in crate::agent) fn calling(&self) -> Agent {
        Agent { replies: Some(Arc::default()), ..self.clone() }
    }

    /// So many rows keep each of its tools busy.
    pub(in crate::agent) fn fewest_at_once(&self) -> usize {
        self.extensions
            .tools
            .values()
            .map(|tool| tool.concurrency.saturating_mul(2))
            .max()
            .unwrap_or(1)
            .min(512)
    }

    pub(in crate::agent) async fn call_tool(
        &self,
        world: &World,
        call: ToolCall,
    ) -> Result<Outcome> {
        let replies = self.replies.as_ref().expect("only such an agent gives out tickets");
        let key = (call.ticket, call.tool.clone(), call.input.clone());
        let reply = replies
            .0
            .lock()
            .expect("nothing panics under this lock")
            .entry(key)
            .or_default()
            .clone();
        reply.get_or_try_init(|| self.call_anew(world, call)).await.cloned()
    }

    async fn call_anew(&self, world: &World, call: ToolCall) -> Result<Outcome> {
        let ToolCall { tool: name, input, solving, .. } = call;
        let tool = self.extensions.tools[&name].clone();
        let answers = solving.as_ref().and_then(|(task, _)| world.schema(task)?.answer_field());
        let request = Request {
            input,
            is_quantity: answers.is_some_and(|field| field.kind == Kind::Number),
            examples: match solving.zip(Some(tool.transport.examples())) {
                Some(((task, problem), count @ 1..)) => {
                    self.examples(world, &task, problem, count).await?
                }
                _ => Vec::new(),
            },
            limits: self.limits,
        };
        let (cost, span) = (tool.cost, tracing::info_span!("tool", %name));
        let actor = AbortOnDropHandle::new(tokio::spawn(
            async move { tool.call(&request).await }.instrument(span),
        ));
        let ended = match &self.cancellation {
            Some(token) => token.run_until_cancelled(actor).await,
            None => Some(actor.await),
        };
        let (reply, tries) = match ended {
            Some(Ok(ended)) => ended,
            Some(Err(error)) => (Err(panicked(error).into()), 1),
            None => (Err(CANCELLED.into()), 1),
        };
        let (answer, failure) = match self.vetted(reply) {
            Ok(answer) => (answer, None),
            Err(failure) => (None, Some(format!("{failure:.LONGEST$}").into())),
        };
        Ok(Outcome::new(answer, Basis::Tool(cost * tries.max(1) as f32, failure)))
    }

    /// A reply that can be stored, or why it cannot. Neither has the key of any tool in it.
    fn vetted(&self, reply: Reply) -> std::result::Result<Option<Term>, String> {
        let variables =
            self.extensions.tools.values().filter_map(|tool| tool.transport.key_variable());
        let keys = variables.filter_map(|name| Some(std::env::var(name).ok()?.trim().to_owned()));
        let mut keys = keys.filter(|key| key.len() >= SHORTEST_KEY).peekable();
        let answer = match reply {
            Err(failure) => {
                return Err(keys.fold(failure.to_string(), |said, key| without(&said, &key)));
            }
            Ok(Some(answer)) if !answer.is_null() => answer,
            Ok(_) => return Ok(None),
        };
        self.limits
            .check(&answer)
            .map_err(|excess| format!("its reply cannot be stored: {excess}"))?;
        if !answer.is_storable() {
            return Err("its reply has a variable in it, or a number that is not finite".into());
        }
        if keys.peek().is_some()
            && let Ok(text) = serde_json::to_string(&answer)
            && keys.any(|key| text.contains(&key))
        {
            return Err("its reply repeats a key, and was not kept".into());
        }
        Ok(Some(answer))
    }

    /// The problems and answers of the precedents that are nearest to a problem.
    async fn examples(
        &self,
        world: &World,
        task: &str,
        problem: Term,
        count: usize,
    ) -> Result<Vec<(Term, Term)>> {
        self.provide(world, &Series::precedents(task)).await?;
        let index = world.look(task, false, Clone::clone).expect("it has just been provided");
        let measure = world.knowledge.measure(task);
        let search = move || {
            let nearest = index.nearest(&[&problem], count, Distance::Overlap, &measure).remove(0);
            nearest
                .into_iter()
                .map(|near| index.neighbour(near))
                .map(|near| (near.episode, near.answer))
                .unzip()
        };
        let (ids, answers): (Vec<_>, Vec<_>) = compute(search).await;
        let stored = self.episodes(&ids).await?.into_iter().map(|episode| Some(episode?.problem));
        // The rows of a run are not in the log yet.
        let problems = ids
            .iter()
            .zip(stored)
            .map(|(id, stored)| stored.or_else(|| world.problems(vec![*id]).ok()?.pop()));
        Ok(problems
            .zip(answers)
            .filter_map(|(problem, answer)| Some((as_given(&problem?).into_owned(), answer)))
            .collect())
    }
}

/// The start of a text, less each word that has a part of a key in it.
fn without(text: &str, key: &str) -> String {
    let is_part = |word: &[u8]| {
        word.windows(SHORTEST_KEY)
            .any(|part| key.as_bytes().windows(SHORTEST_KEY).any(|own| own == part))
    };
    let words = text[..text.floor_char_boundary(16 * LONGEST)].split(' ');
    Vec::from_iter(words.map(|word| if is_part(word.as_bytes()) { "[key]" } else { word }))
        .join(" ")
}
