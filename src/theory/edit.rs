//! Changes clauses in a theory's text, and leaves the rest as its author wrote it.

use super::parser::{Parser, Sentence};
use super::{Clause, SyntaxError, Theory};
use crate::term::MAX_NESTING;

/// What becomes of one clause.
#[derive(Default)]
pub struct Splice {
    pub before: Vec<Clause>,
    pub is_removed: bool,
    pub after: Vec<Clause>,
}

impl Theory {
    /// The theory with a splice made at each clause that has one.
    pub(crate) fn spliced<'a>(
        &self,
        splice: impl Fn(&Clause) -> Option<&'a Splice>,
    ) -> Result<Theory, SyntaxError> {
        let (source, mut clauses) = (self.source(), self.clauses.iter());
        let mut parser = Parser::new(self.file(), source, MAX_NESTING);
        let (mut text, mut copied) = (String::new(), 0);
        let newline = if source.contains("\r\n") { "\r\n" } else { "\n" };
        while let Some((sentence, span)) = parser.sentence(self.file())? {
            match sentence {
                Sentence::Directive(goal, place) => {
                    let (unused, operators) = (&mut Theory::default(), &mut parser.operators);
                    super::directive::obey(&goal, place, unused, operators)
                        .expect("it has been read before")
                }
                Sentence::Clause(_) => {
                    let Some(splice) = clauses.next().and_then(|own| splice(own)) else { continue };
                    let written = |all: &'a [Clause]| {
                        all.iter().map(|new| new.to_string().replace('\n', newline))
                    };
                    let own = source[span.clone()].trim_end();
                    // A clause that goes may have its author's comments inside it.
                    let remarks =
                        || own.lines().map(|line| format!("% {line}")).collect::<Vec<_>>();
                    let kept = match splice.is_removed {
                        true if own.contains('%') || own.contains("/*") => remarks(),
                        true => Vec::new(),
                        false => vec![own.into()],
                    };
                    // Nothing may follow a comment on its line.
                    let end = (splice.is_removed && !kept.is_empty()).then(String::new);
                    let lines: Vec<String> = written(&splice.before)
                        .chain(kept)
                        .chain(written(&splice.after))
                        .chain(end)
                        .collect();
                    text.extend([&source[copied..span.start], &lines.join(newline)]);
                    copied = span.start + own.len();
                    if lines.is_empty()
                        && text.ends_with('\n')
                        && source[copied..].starts_with(newline)
                    {
                        copied += newline.len();
                    }
                }
            }
        }
        Theory::read(self.file(), &(text + &source[copied..]), MAX_NESTING)
    }
}
