//! What a search may be told: control rules, macros, cases and levels. None of it can make a plan wrong.

use super::ground::Ground;
use super::pattern::{Pattern, listed};
use crate::term::Term;
use crate::theory::suggest;

const FORMS: &str = "select(Choice, Conditions), reject(Choice, Conditions), prefer(Choice, Choice, Conditions), \
    macro(Steps, Conditions, Effects), case(Goal, Footprint, Steps, Failures), levels(Levels) or means_ends";

#[derive(Default)]
pub struct Advice {
    pub rules: Vec<Item<Rule>>,
    pub macros: Vec<Item<Macro>>,
    pub cases: Vec<Item<Case>>,
    /// The most abstract first. Each level lists classes, and a class is an atom and then its conditions.
    pub levels: Option<Item<Vec<Vec<Vec<Pattern>>>>>,
    /// `means_ends` asks for that search, whatever the rules are.
    means_ends: bool,
    pub count: usize,
}

pub struct Item<T> {
    /// Its place among all the advice.
    pub number: usize,
    pub variables: usize,
    pub own: T,
}

/// What is being chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Node,
    Goal,
    /// An operator, with its bindings.
    Operator,
}

pub enum Verdict {
    Select,
    Reject,
    PreferTo(Pattern),
}

pub struct Rule {
    pub verdict: Verdict,
    pub choice: Choice,
    pub candidate: Pattern,
    /// The goal that is being worked on has to match each of these.
    pub current: Vec<Pattern>,
    pub conditions: Vec<Pattern>,
}

pub struct Macro {
    pub steps: Vec<Pattern>,
    pub conditions: Vec<Pattern>,
    pub effects: Vec<Pattern>,
}

/// How one goal was achieved.
pub struct Case {
    pub goal: Pattern,
    /// The facts of the start that it relied on.
    pub footprint: Vec<Pattern>,
    pub decisions: Vec<Decision>,
    /// Actions that led to a dead end, each when it came before a decision.
    pub failures: Vec<(Pattern, usize)>,
}

pub struct Decision {
    pub action: Pattern,
    pub subgoal: Pattern,
    /// The later decision that needs that. The last has none.
    pub serves: Option<usize>,
}

impl Advice {
    pub fn read(items: &[Term], ground: &Ground) -> Result<Advice, String> {
        let mut advice = Advice::default();
        for item in items {
            let taken = advice.take(&item.compacted(), ground);
            taken.map_err(|why| {
                format!("in the advice {:.80}: {why}", item.compacted().to_string())
            })?;
        }
        Ok(advice)
    }

    /// Only the order of goals means anything to a search that goes forwards.
    pub fn calls_for_means_ends(&self) -> bool {
        let mut rules = self.rules.iter().map(|item| &item.own);
        self.means_ends
            || rules.any(|own| {
                !matches!((own.choice, &own.verdict), (Choice::Goal, Verdict::PreferTo(_)))
            })
    }

    fn take(&mut self, item: &Term, ground: &Ground) -> Result<(), String> {
        let patterns = |list: &Term, what: &str| -> Result<Vec<Pattern>, String> {
            listed(list, what)?.iter().map(|own| ground.symbols.pattern(own)).collect()
        };
        let place = (self.count, item.variables() as usize);
        self.count += 1;
        match item.as_goal().unwrap_or_default() {
            ("macro", [steps, conditions, effects]) => {
                let own = Macro {
                    steps: listed(steps, "steps")?
                        .iter()
                        .map(|own| ground.operator(own))
                        .collect::<Result<_, _>>()?,
                    conditions: patterns(conditions, "conditions")?,
                    effects: patterns(effects, "effects")?,
                };
                self.macros.push(Item::new(place, own));
            }
            ("case", [goal, footprint, steps, failures]) => {
                let (goal, footprint) =
                    (ground.symbols.pattern(goal)?, patterns(footprint, "facts")?);
                let case = Case { goal, footprint, decisions: Vec::new(), failures: Vec::new() };
                self.cases.push(Item::new(place, case.with(steps, failures, ground)?));
            }
            ("means_ends", []) => self.means_ends = true,
            ("levels", [levels]) => {
                let level = |own| {
                    listed(own, "classes")?.iter().map(|own| patterns(own, "literals")).collect()
                };
                let levels =
                    listed(levels, "levels")?.iter().map(level).collect::<Result<_, _>>()?;
                self.levels = Some(Item::new(place, levels));
            }
            _ => self.rules.push(Item::new(place, Rule::read(item, ground)?)),
        }
        Ok(())
    }
}

impl Ground {
    /// Reads an action, which has to be of one of the operators.
    fn operator(&self, action: &Term) -> Result<Pattern, String> {
        let (pattern, heads) =
            (self.symbols.pattern(action)?, self.schemas.iter().map(|own| &own.head));
        if heads.clone().any(|own| {
            own.predicate() == pattern.predicate() && own.parts.len() == pattern.parts.len()
        }) {
            return Ok(pattern);
        }
        let (name, args) = action.as_goal().unwrap_or_default();
        let known = Vec::from_iter(heads.map(|own| self.symbols.term(&[own.predicate()], true)));
        let hint = suggest(name, known.iter().filter_map(Term::as_str).filter(|own| *own != name));
        Err(format!("there is no operator {name}/{}{hint}", args.len()))
    }
}

impl<T> Item<T> {
    fn new((number, variables): (usize, usize), own: T) -> Item<T> {
        Item { number, variables, own }
    }
}

impl Rule {
    fn read(item: &Term, ground: &Ground) -> Result<Rule, String> {
        let is_any = |term: &Term| {
            let mut uses = 0;
            item.walk(&mut |own| uses += usize::from(own == term));
            matches!(term, Term::Var(_)) && uses == 1
        };
        let choice = |choice: &Term| match choice.as_goal().unwrap_or_default() {
            ("node", []) => Ok((Choice::Node, Pattern::ANY)),
            ("goal", [any]) if is_any(any) => Ok((Choice::Goal, Pattern::ANY)),
            ("operator", [any]) if is_any(any) => Ok((Choice::Operator, Pattern::ANY)),
            ("goal", [goal]) => Ok((Choice::Goal, ground.symbols.pattern(goal)?)),
            ("operator", [action]) => Ok((Choice::Operator, ground.operator(action)?)),
            _ => Err("a choice is node, goal(Goal) or operator(Action)".to_owned()),
        };
        let (verdict, (choice, candidate), conditions) = match item.as_goal().unwrap_or_default() {
            ("select", [own, conditions]) => (Verdict::Select, choice(own)?, conditions),
            ("reject", [own, conditions]) => (Verdict::Reject, choice(own)?, conditions),
            ("prefer", [own, other, conditions]) => match (choice(own)?, choice(other)?) {
                (own, (kind, other)) if own.0 == kind => {
                    (Verdict::PreferTo(other), own, conditions)
                }
                _ => return Err("it compares choices of two kinds".into()),
            },
            _ => return Err(format!("it is not one of {FORMS}")),
        };
        if choice == Choice::Node && !matches!(verdict, Verdict::Reject) {
            return Err("a node can only be rejected".into());
        }
        let mut rule =
            Rule { verdict, choice, candidate, current: Vec::new(), conditions: Vec::new() };
        for condition in listed(conditions, "conditions")? {
            let (holds, inner) = match condition.as_goal() {
                Some(("not" | "\\+", [inner])) => (false, inner),
                _ => (true, condition),
            };
            match inner.as_goal() {
                Some(("current_goal", [goal])) if holds => {
                    rule.current.push(ground.symbols.pattern(goal)?)
                }
                Some(("current_goal", [_])) => return Err("current_goal cannot be negated".into()),
                Some(("top_goal", [goal])) => rule
                    .conditions
                    .push(Pattern { holds, ..ground.symbols.pattern(goal)?.wanted() }),
                _ => rule.conditions.push(ground.symbols.pattern(condition)?),
            }
        }
        Ok(rule)
    }
}

impl Case {
    fn with(mut self, steps: &Term, failures: &Term, ground: &Ground) -> Result<Case, String> {
        let steps = listed(steps, "steps")?;
        // Steps are numbered from 1.
        let later = |term: &Term, than: usize| match term {
            Term::Int(number) => {
                usize::try_from(*number - 1).ok().filter(|own| (than..steps.len()).contains(own))
            }
            _ => None,
        };
        for (place, step) in steps.iter().enumerate() {
            let (action, subgoal, serves) = match step.as_goal() {
                Some(("step", [action, subgoal, end])) if *end == "goal" => (action, subgoal, None),
                Some(("step", [action, subgoal, serves]))
                    if let Some(serves) = later(serves, place + 1) =>
                {
                    (action, subgoal, Some(serves))
                }
                _ => {
                    return Err(
                        "a step is step(Action, Subgoal, For), for `goal` or a later step's number"
                            .into(),
                    );
                }
            };
            let (action, subgoal) = (ground.operator(action)?, ground.symbols.pattern(subgoal)?);
            self.decisions.push(Decision { action, subgoal, serves });
        }
        for failure in listed(failures, "failures")? {
            match failure.as_goal() {
                Some(("before", [action, step])) if let Some(step) = later(step, 0) => {
                    self.failures.push((ground.operator(action)?, step))
                }
                _ => return Err("a failure is before(Action, Number)".into()),
            }
        }
        Ok(self)
    }
}
