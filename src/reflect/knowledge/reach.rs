//! What a task or a method can come to call, as far as the text of the clauses tells.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::{HashMap, HashSet};

use super::Knowledge;
use crate::term::{Term, Text};
use crate::theory::{Clause, ClauseId, Predicate, each_goal};

#[derive(Debug, Default)]
pub struct Reach {
    /// The tools that its clauses name.
    pub tools: BTreeSet<Text>,
    /// The tasks whose methods are chosen by a strategy that they name.
    pub chosen: BTreeSet<Text>,
    pub calls_tools: bool,
    pub has_teacher: bool,
}

/// What has been worked out so far.
#[derive(Debug, Default)]
pub struct Reaches {
    rules: OnceLock<HashMap<Predicate, Vec<Arc<Clause>>>>,
    tasks: Mutex<HashMap<Text, Arc<Reach>>>,
    methods: Mutex<HashMap<ClauseId, Arc<Reach>>>,
}

const SOUND: &str = "nothing panics under this lock";

impl Knowledge {
    pub fn reach_of_task(&self, task: &str) -> Arc<Reach> {
        let find = || self.reach(&[Term::apply(task, [Term::Null, Term::Null])]).into();
        self.reaches.tasks.lock().expect(SOUND).entry(task.into()).or_insert_with(find).clone()
    }

    pub fn reach_of_method(&self, method: &Clause) -> Arc<Reach> {
        let find = || self.reach(&method.body).into();
        self.reaches.methods.lock().expect(SOUND).entry(method.id).or_insert_with(find).clone()
    }

    fn reach<'a>(&'a self, goals: &'a [Term]) -> Reach {
        let rules = self.reaches.rules.get_or_init(|| {
            let mut rules = HashMap::<_, Vec<_>>::default();
            let theories = self.theories.iter().filter(|theory| theory.role.answers());
            for rule in
                theories.flat_map(|theory| theory.clauses()).filter(|own| !own.body.is_empty())
            {
                rules.entry(rule.predicate()).or_default().push(rule.clone());
            }
            rules
        });
        let (mut reach, mut met, mut pending) = (Reach::default(), HashSet::default(), vec![goals]);
        while let Some(goals) = pending.pop() {
            let mut visit = |goal: &Term| match goal.as_goal() {
                Some(("tool", [name, _, _])) => {
                    reach.calls_tools = true;
                    reach.tools.extend(name.as_str().map(Text::from))
                }
                Some((name, args))
                    if let called = Predicate::new(name, args.len())
                        && met.insert(called.clone()) =>
                {
                    pending.extend(
                        rules.get(&called).into_iter().flatten().map(|rule| &rule.body[..]),
                    );
                    if let Some(task) = self.declared.get(name).filter(|_| args.len() == 2) {
                        reach.chosen.extend(task.choose.as_ref().map(|_| task.name.clone()));
                        reach.has_teacher |= task.teacher.is_some();
                    }
                }
                _ => {}
            };
            goals.iter().for_each(|goal| each_goal(goal, &mut visit));
        }
        reach
    }
}
