//! What an episode says about methods, in the short form that retrieval keeps beside its fields.

use super::{Episode, Move, Outcome};
use crate::term::Term;
use crate::theory::ClauseId;

/// The field in which an object names methods of its own.
pub const OWN_METHOD: &str = "$method";

/// What became of an episode's answer.
pub const VERDICTS: [&str; 5] = ["taught", "right", "wrong", "answered", "unanswered"];

/// It is kept as `trial(Verdict, Method, Failed, Impasse, Strategy, Cost...)`, or as null for a case
/// that was taught and names no method.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    /// One of [`VERDICTS`].
    pub verdict: &'a str,
    /// The id of the method that gave the answer, or the names that a taught case lists.
    pub method: &'a [Term],
    /// The ids of the methods that failed or, as feedback showed, were wrong.
    pub failed: &'a [Term],
    /// The kind of its impasse, and the strategy that met it.
    pub impasse: Option<(&'a Term, &'a Term)>,
    /// A pair of an id and a cost for each method that called tools.
    costs: &'a [Term],
}

impl<'a> Trial<'a> {
    /// That of a case which is taught.
    pub fn taught(problem: &Term) -> Term {
        let own = problem
            .get(OWN_METHOD)
            .map(|names| kept("taught", names.clone(), Term::from_iter([]), None, &[]));
        own.unwrap_or_default()
    }

    /// Whether its answer was wrong, or there was none.
    pub fn is_failure(self) -> bool {
        matches!(self.verdict, "wrong" | "unanswered")
    }

    /// What a method spent on tools.
    pub fn cost(self, method: &Term) -> Option<f64> {
        self.costs
            .iter()
            .find(|pair| pair.items().first() == Some(method))?
            .items()
            .last()?
            .as_f64()
    }

    pub fn read(kept: &'a Term) -> Trial<'a> {
        match kept.children() {
            [Term::Text(verdict), method, failed, kind, strategy, costs @ ..] => Trial {
                costs,
                verdict,
                method: method.items(),
                failed: failed.items(),
                impasse: (!kind.is_null()).then_some((kind, strategy)),
            },
            _ => Trial { verdict: "taught", method: &[], failed: &[], impasse: None, costs: &[] },
        }
    }
}

fn kept(
    verdict: &str,
    method: Term,
    failed: Term,
    impasse: Option<(Term, Term)>,
    costs: &[(ClauseId, f32)],
) -> Term {
    let (kind, strategy) = impasse.unwrap_or_default();
    let costs =
        costs.iter().map(|(id, cost)| Term::from_iter([number(*id), Term::number((*cost).into())]));
    Term::apply(
        "trial",
        [verdict.into(), method, failed, kind, strategy]
            .into_iter()
            .chain(costs)
            .collect::<Vec<_>>(),
    )
}

fn number(id: ClauseId) -> Term {
    Term::Int(id.0.into())
}

impl Episode {
    /// Its [`Trial`], given the true answer if that is known.
    pub fn trial(&self, truth: Option<&Term>) -> Term {
        match &self.asked {
            Some(asked) => asked.outcome.trial(truth),
            None if truth == self.truth.as_ref() => Trial::taught(&self.problem),
            None => Term::Null,
        }
    }
}

impl Outcome {
    pub fn trial(&self, truth: Option<&Term>) -> Term {
        let verdict = match (self.own_answer(), truth) {
            (None, _) => "unanswered",
            (Some(_), None) => "answered",
            (Some(given), Some(truth)) if given.agrees_with(truth) => "right",
            (Some(_), Some(_)) => "wrong",
        };
        let mut method = self.method();
        let wrong = method.take_if(|_| verdict == "wrong");
        let moves = self.resolution().into_iter().flat_map(|resolution| &resolution.moves);
        let unfit =
            moves.filter_map(|made| if let Move::Failed(id) = made { Some(*id) } else { None });
        kept(
            verdict,
            method.into_iter().map(number).collect(),
            self.failed.iter().copied().chain(unfit).chain(wrong).map(number).collect(),
            self.resolution().map(|met| (met.kind.name().into(), met.strategy.clone())),
            self.bill.as_ref().map_or(&[], |bill| &bill.costs),
        )
    }
}
