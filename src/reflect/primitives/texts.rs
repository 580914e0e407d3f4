//! Terms as the texts that problems and answers hold, and remarks for an episode's reasons.

use super::{Call, Replied};
use crate::memory::Move;
use crate::reflect::sentence;
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::Clause;

const STEPS_PER_TEXT: usize = 10;

/// `read_terms(Texts, Terms)`. One text counts as a list of one.
pub fn read_terms(call: &mut Call, args: &[Term]) -> Replied {
    call.steps += STEPS_PER_TEXT * args[0].items().len();
    let read = |item: &Term| {
        let text =
            item.as_str().ok_or_else(|| Fault::mismatch("a text such as \"on(a, b)\"", item))?;
        Clause::fact(text, call.world.budget.nesting).map_err(Fault::Invalid)
    };
    Ok(args[0].items().iter().map(read).collect::<Result<Term, _>>()?.into())
}

/// `write_terms(Terms, Texts)`.
pub fn write_terms(call: &mut Call, args: &[Term]) -> Replied {
    call.steps += STEPS_PER_TEXT * args[0].items().len();
    Ok(args[0].items().iter().map(|own| own.to_string().as_str().into()).collect::<Term>().into())
}

/// `'$remark'(Parts, true)`.
pub fn remark(call: &mut Call, args: &[Term]) -> Replied {
    if call.impasse.is_some() {
        call.workspace.note(Move::Remarked(sentence(&args[0]).into()));
    }
    Ok(Term::from(true).into())
}
