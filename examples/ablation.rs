//! Cox and Ram's ablation: three readers hear the same made-up stories. One plans its learning, one takes
//! the same steps in a random order, and one does not learn.
//!
//! `cargo run --release --example ablation -- RUNS PICTURE.svg` makes so many runs, each in a world of
//! its own, and plots them. With no arguments it makes one.

use std::fmt::Write;

use fastrand::Rng;
use massive_memory::picture::Curves;
use massive_memory::{Memory, Theory};
use serde_json::{Value, json};

const STORIES: usize = 168;
/// The plot has a point after every so many.
const STRIDE: usize = 21;
const READERS: [(&str, &str); 3] =
    [("planned", "meta_aqua"), ("random order", "shuffled"), ("no learning", "unlearning")];

const ACTS: [&str; 8] =
    ["barks_at", "strikes", "circles", "watches", "avoids", "follows", "scratches", "guards"];
/// Each kind of thing, with its sorts. Only the first is animate.
const KINDS: [(&str, [&str; 2]); 5] = [
    ("creature", ["person", "cat"]),
    ("container", ["luggage", "pail"]),
    ("vehicle", ["car", "cart"]),
    ("plant", ["tree", "shrub"]),
    ("furniture", ["chair", "bed"]),
];
/// Each reason, with how a thing bears what it is about, and that stuff's class and sort.
const REASONS: [[&str; 4]; 3] = [
    ["detects", "inside", "contraband", "marijuana"],
    ["craves", "upon", "food", "sausage"],
    ["hunts", "under", "prey", "mouse"],
];

/// The other two readers. The first has each plan made, and then takes its steps in an order drawn from
/// the place in the log. A step that comes too early does nothing.
const ABLATED: &str = "
    :- strategy.  :- extends(meta_aqua).
    resolve(unlearning, Impasse, Answer) :- strategy(meta_aqua, Impasse, Answer).
    resolve(shuffled, Impasse, Answer) :- strategy(meta_aqua, Impasse, Answer).

    plan(shuffled, Occasion, [goal(acquire(Actions), 1, none), initially(acquire([])), InTurn|Others]) :-
        story_agenda(Occasion, Agenda),
        findall(operator(Name, Parts), member(operator(Name, Parts), Agenda), Operators),
        findall(Fact, member(initially(Fact), Agenda), State),
        findall(Goal, member(goal(Goal, _, _), Agenda), Goals),
        plan(Operators, State, Goals, steps(Steps)),
        findall(Action, member(step(_, Action, _), Steps), Planned),
        Seed is Occasion.after + 1, shuffled(Planned, Seed, Actions),
        InTurn = operator(in_turn, [todo(acquire([Last|Earlier])), precond(acquire(Earlier)), do(anyhow(Last))]),
        findall(Item, ( member(Item, Agenda), Item \\= goal(_, _, _), Item \\= operator(_, _) ), Others).

    shuffled([], _, []).
    shuffled([One|More], Seed, [Drawn|Rest]) :-
        Next is Seed * 48271 mod 2147483647 * 48271 mod 2147483647, length([One|More], Count), Place is Next // 1024 mod Count,
        nth0(Place, [One|More], Drawn), selectchk(Drawn, [One|More], Left), shuffled(Left, Next, Rest).

    perform(anyhow(Action), Task, Edits) :- ( perform(Action, Task, Edits), is_list(Edits) -> true ; Edits = [] ).";

/// The reason for each act upon each kind of thing but the first, which is a threat.
type World = [[usize; KINDS.len()]; ACTS.len()];

/// What a reader knows at first: that each act is only done to animate things, and since they threaten.
fn background(strategy: &str) -> Result<String, std::fmt::Error> {
    let mut text = format!(":- task(understand, [strategy({strategy})]).\n");
    text += ":- dynamic dog/1, threatens/2.  animate(X) :- dog(X).";
    text += " physical(X) :- animate(X).  physical(X) :- inanimate(X).\n";
    for (number, (kind, sorts)) in KINDS.iter().enumerate() {
        writeln!(text, "{}(X) :- {kind}(X).", if number == 0 { "animate" } else { "inanimate" })?;
        writeln!(text, "operational({kind}/1).")?;
        for sort in sorts {
            writeln!(text, ":- dynamic {sort}/1.  {kind}(X) :- {sort}(X).")?;
        }
        for [reason, bears, class, _] in REASONS {
            writeln!(text, "{reason}_{kind}(_, S, X) :- {bears}(S, X), {kind}(X), {class}(S).")?;
        }
    }
    for [_, bears, class, sort] in REASONS {
        writeln!(text, ":- dynamic {bears}/2, {sort}/1.  {class}(S) :- {sort}(S).")?;
        writeln!(text, "operational({class}/1).")?;
    }
    for act in ACTS {
        writeln!(text, "interesting({act}).  constraint({act}, 1, dog).")?;
        writeln!(text, "constraint({act}, 2, animate).  index(threatens_{act}, 1, dog).")?;
        writeln!(text, "xp(threatens_{act}, {act}(D, X), [dog(D), threatens(X, D)]).")?;
    }
    Ok(text)
}

/// A story that ends by saying why its event happened, and the name of that reason.
fn story(world: &World, rng: &mut Rng) -> (Value, String) {
    let (act, kind) = (rng.usize(..ACTS.len()), rng.usize(..KINDS.len()));
    let ([reason, bears, _, stuff], (kind_name, sorts)) = (REASONS[world[act][kind]], KINDS[kind]);
    let event = format!("{}(d, x)", ACTS[act]);
    let mut facts = vec!["dog(d)".into(), format!("{}(x)", sorts[rng.usize(..2)]), event.clone()];
    let name = if kind == 0 { "threatens".into() } else { format!("{reason}_{kind_name}") };
    if kind == 0 {
        facts.push(format!("because({event}, threatens(x, d))"));
    } else {
        facts.push(format!("because({event}, {name}(d, s, x))"));
        facts.extend([format!("{bears}(s, x)"), format!("{stuff}(s)")]);
    }
    (json!({"$facts": facts}), name)
}

/// A reader's points for each story: one for a question, one for an answer of its own, one if that is right.
async fn read(strategy: &str, seed: u64) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    let (folder, mut rng) = (tempfile::tempdir()?, Rng::with_seed(seed));
    let world: World = ACTS.map(|_| KINDS.map(|_| rng.usize(..REASONS.len())));
    let agent = Memory::new(folder.path().join("mma.db")).agent("reader");
    let known = Theory::read("world.mma", &background(strategy)?, 256)?;
    agent.load([Theory::read("ablated.mma", ABLATED, 256)?, known]).await?;

    let mut points = Vec::new();
    for _ in 0..STORIES {
        let (problem, reason) = story(&world, &mut rng);
        let answer = agent.ask("understand", problem).await?.answer.unwrap_or_default();
        let score = answer.items().iter().map(|item| match item.as_goal() {
            Some(("why", _)) => 1,
            Some(("expected", [_, name, _])) => {
                2 + u32::from(name.to_string().starts_with(&reason))
            }
            _ => 0,
        });
        points.push(score.sum());
    }
    Ok(points)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let runs: u64 = args.next().map_or(Ok(1), |runs| runs.parse())?;
    let mut curves = Vec::new();
    for (name, strategy) in READERS {
        let (mut sums, mut totals) = ([0; STORIES], Vec::new());
        for seed in 0..runs {
            let points = read(strategy, seed).await?;
            sums.iter_mut().zip(&points).for_each(|(sum, own)| *sum += own);
            totals.push(points.iter().sum::<u32>());
        }
        let mean = |sums: &[u32]| f64::from(sums.iter().sum::<u32>()) / runs as f64;
        println!("{name:13} {:.1} points for {STORIES} stories; by run {totals:?}", mean(&sums));
        let curve = sums.chunks(STRIDE).map(|sums| Some(mean(sums) / STRIDE as f64));
        curves.push((name.to_owned(), curve.collect()));
    }
    let plot = Curves {
        caption: "Points for each story, by the number of stories so far",
        points: (1..=STORIES / STRIDE).map(|point| (point * STRIDE).to_string()).collect(),
        curves,
        highest: 3.0,
        label: &|points| format!("{points:.1}"),
    };
    Ok(args.next().map_or(Ok(()), |path| std::fs::write(path, plot.svg()))?)
}
