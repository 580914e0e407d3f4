//! Puts a strategy's questions to whoever the host has bound as an expert.

use super::{Call, Replied};
use crate::reflect::revision::sentence;
use crate::term::{Term, Text};

/// `consult(Parts, Reply)`: `yes`, `no` or `unknown`. No question is put twice in one lesson.
pub fn consult(call: &mut Call, args: &[Term]) -> Replied {
    call.in_lesson()?;
    let (question, replies) = (Text::from(sentence(&args[0])), &mut call.workspace.replies);
    let reply = match replies.iter().find(|(asked, _)| *asked == question) {
        Some((_, reply)) => *reply,
        None => {
            let learned = call.world.knowledge.learned(call.subject);
            let mut earlier = learned.iter().flat_map(|(theory, _)| &theory.replies);
            let known = earlier.find(|(asked, _)| *asked == question).map(|(_, reply)| *reply);
            let expert = call.world.bound.expert.as_ref();
            replies
                .push_mut((question.clone(), expert.map_or(known, |own| own(&question, known))))
                .1
        }
    };
    Ok(Term::from(reply.map_or("unknown", |yes| if yes { "yes" } else { "no" })).into())
}
