//! Carries out one command.

use std::path::{Path, PathBuf};

use massive_memory::input::{self, Contents, Options};
use massive_memory::{
    Agent, Answer, EpisodeId, Evaluated, Evaluation, Feedback, Loaded, Moment, Problems, Recall,
    Retention, Split, Term, Text, Theory,
};
use serde::Serialize;
use serde_json::json;

use crate::args::{
    Answers, Cases, Command, Dialect, Eval, Global, Hearing, Question, Reading, When,
};
use crate::destination::Destination;
use crate::output::{Failure, Output, Result};
use crate::report::{self, Tally};
use crate::signals::Accepted;
use crate::{chart, status};

pub struct Session {
    pub agent: Agent,
    pub output: Output,
    pub global: Global,
    pub accepted: Accepted,
    /// That of the configuration.
    pub retention: Retention,
}

/// A row of `run`.
#[derive(Serialize)]
struct Heard<'a> {
    #[serde(flatten)]
    answer: &'a Answer,
    truth: &'a Term,
}

/// What `load` did to one of all agents.
#[derive(Serialize)]
struct LoadedInto<'a> {
    agent: &'a Text,
    #[serde(flatten)]
    loaded: &'a Loaded,
}

/// A solution of `query`.
struct Bindings(Vec<(Text, Term)>);

impl Serialize for Bindings {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Session {
    pub async fn perform(&self, command: Command) -> Result {
        let (agent, output) = (&self.agent, &self.output);
        match command {
            Command::Run { cases, strategy } => {
                self.run(cases, &self.using(strategy, false)?).await
            }
            Command::Teach { cases, no_learn } => {
                let (Cases { task, file, reading, .. }, answer) = (&cases, cases.answer()?);
                let cases = self.read(file, reading, Some(answer)).await?;
                self.accepted.set(true);
                let taught = if no_learn {
                    output.during("teaching", agent.store(task, cases, answer)).await?
                } else {
                    output.during("teaching", agent.teach(task, cases, answer)).await?
                };
                self.announce(&taught.created, &taught.warnings);
                output.one(&taught, |taught| report::taught(task, taught))
            }
            Command::Learning(command) => self.learn(command).await,
            Command::Ask { question, out, overwrite, strategy, trace } => {
                let out = out.map(|path| Destination::chosen(path, overwrite)).transpose()?;
                let agent = self.at(&question.when, self.using(strategy, trace)?).await?;
                self.ask(question, out, &agent).await
            }
            Command::Feedback(hearing) => self.feedback(hearing).await,
            Command::Review(args) => self.review(args).await,
            Command::Expire(args) => self.expire(args).await,
            Command::Status { task } => {
                let tasks = output.during("counting", agent.status(task.as_deref())).await?;
                let none = "no task has been taught, declared or asked yet";
                output.notes("note", tasks.is_empty().then_some(none));
                let mut gaps = std::iter::once("").chain(std::iter::repeat("\n"));
                output.each(&tasks, |task| {
                    gaps.next().unwrap_or_default().to_owned() + &status::worded(task)
                })
            }
            Command::Answers(answers) => self.answers(answers).await,
            Command::Why { episode, svg } => self.why(&episode, svg.as_deref()).await,
            Command::Explain(args) => self.explain(args).await,
            Command::Plan(args) => self.plan(args).await,
            Command::Recall { question, k, distance } => {
                let agent = self.at(&question.when, agent.clone()).await?;
                let (task, problems) = self.problems(question).await?;
                let found = output
                    .during("recalling", agent.recall(&task, problems, Recall { k, distance }))
                    .await?;
                let mut numbers = (1..).map(|number| (found.len() > 1).then_some(number));
                output.each(&found, |recalled| {
                    report::neighbours(numbers.next().flatten(), &recalled.neighbours)
                })
            }
            Command::Load { files, encoding, all_agents } => {
                self.load(self.theories(&files, encoding)?, all_agents).await
            }
            Command::Unload { names } => {
                output.notes(
                    "warning",
                    agent.unload(&names.iter().map(String::as_str).collect::<Vec<_>>()).await?,
                );
                output
                    .one(json!({"unloaded": names}), |_| format!("Unloaded {}.", names.join(", ")))
            }
            Command::Show { theory, when } => {
                let source = self.at(&when, agent.clone()).await?.show(theory.as_deref()).await?;
                output.one(json!({"theory": theory, "source": source}), |_| {
                    if source.is_empty() {
                        "% No theory is loaded.".into()
                    } else {
                        source.trim_end().into()
                    }
                })
            }
            Command::Query { goal, limit } => {
                self.query(&goal, limit.unwrap_or(usize::MAX)).await.map(drop)
            }
            Command::Strategies { name } => self.strategies(name).await,
            Command::Eval(eval) => self.eval(eval).await,
            Command::Again(command) => self.go_again(command).await,
            Command::History(command) => self.look_back(command).await,
            Command::Forget(args) => self.forget(args).await,
            Command::Transfer(command) => self.transfer(command).await,
            Command::Keeping(command) => self.keep(command).await,
            Command::Repl => Err(Failure::Other("this is the prompt already".into())),
        }
    }

    async fn ask(&self, question: Question, out: Option<Destination>, agent: &Agent) -> Result {
        let (task, reading) = (question.task.clone(), &question.reading);
        let beside = || Destination::beside(question.file.as_ref()?).filter(|_| !self.output.json);
        let (problems, back) = match question.file.as_ref().zip(out.or_else(beside)) {
            Some((file, destination)) => {
                let options = Options { keep_table: true, ..self.options(&reading.dialect, None) };
                let Contents { problems, table, .. } =
                    self.contents(file, reading, options).await?;
                (problems, table.filter(|table| destination.takes(table)).zip(Some(destination)))
            }
            None => (self.problems(question).await?.1, None),
        };
        self.accepted.set(true);
        let answers = self.output.during("answering", agent.ask_all(&task, problems)).await;
        if let Err(massive_memory::Error::Unfinished { answers, .. }) = &answers {
            self.list(answers)?;
        }
        let answers = answers?;
        self.output.notes("warning", &answers.warnings);
        match back {
            Some((table, destination)) => {
                self.write_back(table, answers.answers, destination).await
            }
            None => self.list(&answers.answers),
        }
    }

    async fn why(&self, episode: &str, svg: Option<&Path>) -> Result {
        let episode = self.episode(episode).await?;
        let explanation = self.output.during("explaining", self.agent.why(episode)).await?;
        if let Some(path) = svg {
            let lesson = explanation.lesson.as_ref().ok_or_else(|| {
                Failure::Other(format!(
                    "{episode} has no plan to draw; `mma lessons` lists those that do"
                ))
            })?;
            chart::check(path).and_then(|()| chart::write(path, lesson.svg()))?;
        }
        self.output.one(explanation, ToString::to_string)
    }

    pub fn list(&self, answers: &[Answer]) -> Result {
        self.output.each(answers, |answer| report::answer(answer))
    }

    async fn feedback(&self, hearing: Hearing) -> Result {
        let Hearing { episode, answer, audit, file, confirm_unchanged, dialect } = hearing;
        if let Some(file) = file {
            return self.read_back(file, &dialect, confirm_unchanged).await;
        }
        let episode = self.episode(&episode.unwrap_or_default()).await?;
        let answer = self.value(&answer.unwrap_or_default());
        self.accepted.set(true);
        let feedback = Feedback { audited: audit, ..Feedback::new(episode, answer.clone()) };
        self.output.notes("warning", self.agent.feedback_all(&[feedback]).await?);
        self.output.one(json!({"episode": episode, "answer": answer}), |_| {
            format!("{episode} is now a precedent for {}", report::plain(&answer))
        })
    }

    async fn run(&self, cases: Cases, agent: &Agent) -> Result {
        let (Cases { task, file, reading, .. }, answer) = (&cases, cases.answer()?);
        let cases = self.read(file, reading, Some(answer)).await?;
        self.accepted.set(true);
        let lived = self.output.during("living", agent.run(task, cases, answer)).await?;
        self.announce(&lived.taught.created, &lived.taught.warnings);
        if self.output.json {
            self.output
                .each(lived.rows.iter().map(|(answer, truth)| Heard { answer, truth }), |_| {
                    String::new()
                })?;
        }
        self.output.one(Tally::of(&lived.rows, lived.taught.answer_kind), |_| report::lived(&lived))
    }

    pub fn using(&self, strategy: Option<String>, trace: bool) -> Result<Agent> {
        let (mut agent, output) = (self.agent.clone(), self.output.clone());
        if trace {
            agent = agent.with_trace(move |lines| output.notes("trace", [lines]));
        }
        Ok(if let Some(name) = strategy { agent.with_strategy(&name)? } else { agent })
    }

    async fn answers(&self, Answers { task, rename, merge, retire, restore }: Answers) -> Result {
        let change = async {
            match (&rename[..], retire, restore) {
                ([old, new], ..) => {
                    self.agent.rename_answer(&task, self.value(old), self.value(new)).await
                }
                _ if let [old, into] = &merge[..] => {
                    self.agent.merge_answer(&task, self.value(old), self.value(into)).await
                }
                (_, Some(old), _) => self.agent.retire_answer(&task, self.value(&old)).await,
                (.., Some(old)) => self.agent.restore_answer(&task, self.value(&old)).await,
                _ => Ok(Vec::new()),
            }
        };
        self.output.notes("warning", self.output.during("learning", change).await?);
        self.output.each(self.agent.answers(&task).await?, report::known_answer)
    }

    async fn strategies(&self, name: Option<String>) -> Result {
        let all = self.agent.strategies().await?;
        let Some(name) = name else {
            let width = all.iter().map(|strategy| strategy.name.len()).max().unwrap_or(0);
            return self
                .output
                .each(&all, |strategy| format!("{:width$}  {}", strategy.name, strategy.summary));
        };
        let found =
            all.iter().find(|strategy| strategy.name.split('(').next() == name.split('(').next());
        let names: Vec<&str> = all.iter().map(|strategy| strategy.name.as_str()).collect();
        let unknown = || {
            Failure::Other(format!(
                "`{name}` is not one of the strategies, which are {}",
                names.join(", ")
            ))
        };
        self.output.one(found.ok_or_else(unknown)?, |strategy| strategy.source.trim_end().into())
    }

    async fn eval(&self, eval: Eval) -> Result {
        let Eval {
            file,
            answer,
            strategy,
            task,
            theory,
            folds,
            seed,
            test,
            in_order,
            curves,
            reading,
        } = eval;
        curves.as_deref().map_or(Ok(()), chart::check)?;
        let theories = self.theories(&theory, None)?;
        let cases = self.read(&file, &reading, Some(&answer)).await?;
        let split = match test {
            Some(test) => Split::Test(self.read(&test, &reading, Some(&answer)).await?),
            None if in_order => Split::InOrder,
            None => Split::Folds { count: folds, seed },
        };
        let evaluation =
            Evaluation { task, strategies: strategy, theories, split, curves: curves.is_some() };
        let evaluated = self
            .output
            .during("evaluating", self.agent.evaluate(cases, &answer, evaluation))
            .await?;
        self.compare(&evaluated, curves.as_deref())
    }

    /// Prints how strategies did, and draws their curves if there is a file for them.
    pub fn compare(&self, evaluated: &Evaluated, curves: Option<&Path>) -> Result {
        self.output.notes("warning", &evaluated.warnings);
        let mut lines = report::evaluated(evaluated).into_iter();
        self.output.each(&evaluated.results, |_| lines.next().unwrap_or_default())?;
        curves.map_or(Ok(()), |path| chart::write(path, chart::curves(evaluated)))
    }

    async fn load(&self, theories: Vec<Theory>, all_agents: bool) -> Result {
        if !all_agents {
            let loaded = self.output.during("compiling", self.agent.load(theories)).await?;
            self.announce(&loaded.created, &loaded.warnings);
            return self.output.one(&loaded, |loaded| report::loaded(loaded));
        }
        let all = self.output.during("compiling", self.agent.load_everywhere(theories)).await?;
        for (agent, loaded) in &all {
            let whose = |warning| format!("agent `{agent}`: {warning}");
            self.output.notes("warning", loaded.warnings.iter().map(whose));
        }
        self.output.each(all.iter().map(|(agent, loaded)| LoadedInto { agent, loaded }), |into| {
            let lines = report::loaded(into.loaded);
            lines
                .lines()
                .map(|line| format!("{}: {line}", into.agent))
                .collect::<Vec<_>>()
                .join("\n")
        })
    }

    pub fn theories(&self, files: &[PathBuf], encoding: Option<String>) -> Result<Vec<Theory>> {
        let options = Options { encoding, limits: self.global.limits(), ..Options::default() };
        files.iter().map(|file| Ok(input::read_theory(file, &options)?)).collect()
    }

    /// Prints up to `limit` solutions, and returns how many.
    pub async fn query(&self, goal: &str, limit: usize) -> Result<usize> {
        let mut solutions = self.agent.query(goal).await?;
        let mut count = 0;
        while count < limit
            && let Some(solution) = self.output.during("solving", solutions.next()).await?
        {
            count += 1;
            self.output.one(Bindings(solution), |Bindings(solution)| report::solution(solution))?;
        }
        if count == 0 && limit > 0 && !self.output.json {
            self.output.one((), |()| "false".into())?;
        }
        Ok(count)
    }

    pub fn announce(&self, created: &massive_memory::Created, warnings: &[String]) {
        let memory = created.memory.then(|| format!("the memory {}", self.global.memory.display()));
        let agent = created.agent.then(|| format!("the agent `{}`", self.agent.name()));
        let things: Vec<String> = memory
            .into_iter()
            .chain(agent)
            .chain(created.tasks.iter().map(|task| format!("the task `{task}`")))
            .collect();
        self.output
            .notes("note", (!things.is_empty()).then(|| format!("created {}", things.join(", "))));
        self.output.notes("warning", warnings);
    }

    async fn at(&self, when: &When, agent: Agent) -> Result<Agent> {
        Ok(self.moment_if(when.as_of.as_deref()).await?.into_iter().fold(agent, Agent::as_of))
    }

    pub async fn moment_if(&self, text: Option<&str>) -> Result<Option<Moment>> {
        Ok(if let Some(text) = text { Some(self.moment(text).await?) } else { None })
    }

    pub async fn moment(&self, text: &str) -> Result<Moment> {
        Ok(if text == "last" { self.episode(text).await?.into() } else { text.parse()? })
    }

    pub async fn episode(&self, id: &str) -> Result<EpisodeId> {
        if id == "last" {
            return self
                .agent
                .last_episode()
                .await?
                .ok_or_else(|| Failure::Other("this agent has no episodes yet".into()));
        }
        id.parse().map_err(|error| Failure::Other(format!("{error}")))
    }

    /// JSON, or else plain text.
    pub fn value(&self, text: &str) -> Term {
        Term::from_json(text, self.global.limits().nesting).unwrap_or_else(|_| text.into())
    }

    async fn problems(
        &self,
        Question { task, problem, file, reading, .. }: Question,
    ) -> Result<(String, Problems)> {
        if let Some(file) = file {
            return Ok((task, self.read(&file, &reading, None).await?));
        }
        let refuse = |why: String| {
            let forms = "a problem is a JSON object such as '{\"age\": 40}', or pairs such as age=40, or --file FILE";
            Failure::Other(format!("{why}; {forms}"))
        };
        let problems = match &problem[..] {
            [json] if json.trim_start().starts_with('{') => {
                let read = Term::from_json(json, self.global.limits().nesting);
                let read =
                    read.map_err(|error| refuse(format!("the problem cannot be read: {error}")))?;
                Problems::records(read.as_record().cloned())
            }
            pairs => {
                let cells = pairs.iter().map(|pair| {
                    pair.split_once('=')
                        .ok_or_else(|| refuse(format!("`{pair:.60}` is not a problem")))
                });
                input::row(
                    &cells.collect::<Result<Vec<_>>>()?,
                    &self.options(&reading.dialect, None),
                )?
            }
        };
        Ok((task, with_kinds(problems, &reading)))
    }

    async fn read(&self, file: &Path, reading: &Reading, answer: Option<&str>) -> Result<Problems> {
        Ok(self.contents(file, reading, self.options(&reading.dialect, answer)).await?.problems)
    }

    async fn contents(&self, file: &Path, reading: &Reading, options: Options) -> Result<Contents> {
        let file = file.to_owned();
        let mut contents = self.blocking("reading", move || input::read(file, &options)).await?;
        self.output.notes("note", contents.notes.iter().take(10));
        contents.problems =
            with_kinds(contents.problems, reading).allow_missing(reading.allow_missing);
        Ok(contents)
    }

    /// Does work that blocks, with the bar showing if it takes long.
    pub async fn blocking<T: Send + 'static>(
        &self,
        stage: &'static str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let done = self.output.during(stage, tokio::task::spawn_blocking(work)).await;
        done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    pub fn options(&self, dialect: &Dialect, answer: Option<&str>) -> Options {
        let Dialect { separator, decimal, dates, header_line, .. } = *dialect;
        let (encoding, sheet) = (dialect.encoding.clone(), dialect.sheet.clone());
        Options {
            encoding,
            separator,
            decimal,
            dates,
            sheet,
            header_line,
            expected_column: answer.map(String::from),
            keep_table: false,
            limits: self.global.limits(),
        }
    }
}

fn with_kinds(problems: Problems, reading: &Reading) -> Problems {
    let problems = reading.embed.as_deref().into_iter().fold(problems, Problems::embed);
    reading.kind.iter().fold(problems, |problems, (field, kind)| problems.kind(field, *kind))
}
