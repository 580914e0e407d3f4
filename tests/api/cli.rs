//! The program, as a shell sees it.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::mentions;

/// Runs `mma` from the project's root, and gives its status, output and errors.
pub fn mma(folder: &Path, line: &str, input: &str) -> (i32, String, String) {
    mma_on(0, folder, line, input)
}

/// The same on this many threads, or with 0 on one for each core.
fn mma_on(threads: usize, folder: &Path, line: &str, input: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mma"));
    command
        .args(shlex::split(line).unwrap())
        .env("RAYON_NUM_THREADS", threads.to_string())
        .env("MMA_MEMORY", folder.join("mma.db"))
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let done = child.wait_with_output().unwrap();
    (
        done.status.code().unwrap(),
        String::from_utf8(done.stdout).unwrap(),
        String::from_utf8(done.stderr).unwrap(),
    )
}

pub fn lines(folder: &Path, line: &str, input: &str) -> Vec<Value> {
    lines_on(0, folder, line, input)
}

pub fn lines_on(threads: usize, folder: &Path, line: &str, input: &str) -> Vec<Value> {
    let (status, output, errors) = mma_on(threads, folder, &format!("{line} --json"), input);
    assert_eq!(status, 0, "{line}: {errors}");
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_commands_in_the_readme_and_those_that_go_on_from_it_work_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let pages = [
        include_str!("../../docs/replay.md"),
        include_str!("../../docs/history.md"),
        include_str!("../../docs/learners.md"),
        include_str!("../../docs/proposals.md"),
        include_str!("../../docs/lessons.md"),
        include_str!("../../docs/stories.md"),
        include_str!("../../docs/explain.md"),
        include_str!("../../docs/planner.md"),
        include_str!("../../docs/planning.md"),
        include_str!("../../docs/practice.md"),
        include_str!("../../docs/traps.md"),
        #[cfg(unix)]
        include_str!("../../docs/tools.md"),
    ];
    let openings = pages.map(|page| page.split("```").nth(1).unwrap());
    let commands: Vec<&str> = ([include_str!("../../README.md")].into_iter().chain(openings))
        .flat_map(str::lines)
        .filter_map(|line| {
            line.strip_prefix("cargo run --release -- ").or(line.strip_prefix("mma "))
        })
        .collect();
    assert!(commands.len() >= 5);
    for command in commands {
        let (status, output, errors) = mma(folder.path(), command, "");
        // A backtest warns that the README's feedback was no audit, a theory of its default, and a run of a proposal.
        let is_quiet = !errors.contains("warning")
            || command.starts_with("backtest")
            || ["cup.mma", "lending.mma", "grant"].iter().any(|end| command.ends_with(end));
        assert!(status == 0 && !output.is_empty() && is_quiet, "{command}: {errors}");
    }
}

#[test]
fn json_output_has_the_documented_fields() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str, input: &str| lines(folder.path(), line, input);
    assert_eq!(
        run("run t - --answer y", "x,y\na,1\na,1\na,2").last(),
        Some(&json!({"rows": 3, "right": 1, "wrong": 1, "unanswered": 1}))
    );
    assert_eq!(run("teach t - --answer y", "x,y\nb,3")[0]["taught"], 1);
    let asked = run("ask t x=b", "").remove(0);
    let (episode, cited) = (&asked["episode"], &asked["precedents"][0]);
    assert_eq!(
        asked,
        json!({"episode": episode, "answer": 3, "confidence": null, "source": "precedent", "precedents": [cited]})
    );
    assert_eq!(
        run("recall t '{\"x\": \"b\"}' -k 1", ""),
        [json!({"neighbours": [{"episode": cited, "distance": 0.0, "answer": 3}]})]
    );
    run(&format!("feedback {episode} -4"), "");
    let why = run("why last", "").remove(0);
    assert_eq!(
        [&why["episode"], &why["problem"], &why["heard"], &why["reasons"][0]["kind"]],
        [episode, &json!({"x": "b"}), &json!(-4), &json!("impasse")]
    );
    assert_eq!(
        run("query 'member(X-_Y, [a-1, [2]-3, b-4])' --limit 2", ""),
        [json!({"X": "a"}), json!({"X": [2]})]
    );
    assert!(run("query fail", "").is_empty());
}

#[test]
fn failures_exit_with_1_and_wrong_usage_with_2() {
    let folder = tempfile::tempdir().unwrap();
    let status = |line| mma(folder.path(), line, "").0;
    assert_eq!(
        [
            status("ask t x=1"),
            status("teach t episodes/tickets.csv --answer nope"),
            status("load nowhere.mma"),
            status("why e1")
        ],
        [1; 4]
    );
    assert_eq!(
        [
            status("ask t"),
            status("teach t episodes/tickets.csv"),
            status("recall t x=1 --distance far")
        ],
        [2; 3]
    );
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn users_text_cannot_drive_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    lines(folder.path(), "teach t - --answer y", "x,y\na,\x1b[2Jgone");
    for line in ["ask t x=a", "why last", "recall t x=a"] {
        let (_, output, _) = mma(folder.path(), line, "");
        assert!(output.contains("gone") && !output.contains('\x1b'), "{output}");
    }
}

#[test]
fn the_prompt_takes_commands_and_goals_and_outlives_errors() {
    let folder = tempfile::tempdir().unwrap();
    let input = "load theories/domains/routing.mma\nask queue {\"subject\": \"it's my password\"}\nask nope a=1\nwhy last\nbetween(1, 2, X).\nquit\nshow\n";
    let (status, output, errors) = mma(folder.path(), "repl", input);
    mentions(&output, &["accounts  (by rule", "✓ queue(Ticket, accounts)", "X = 1\nX = 2"]);
    assert!(status == 1 && errors.contains("no task named `nope`") && !output.contains(":- task"));
}

#[test]
fn processes_that_start_at_once_share_one_new_memory() {
    let folder = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for number in 0..6 {
            let folder = folder.path();
            scope.spawn(move || {
                lines(folder, "teach t - --answer y", &format!("x,y\nshared,a\nown{number},b"))
            });
        }
    });
    assert_eq!(
        lines(folder.path(), "recall t x=shared -k 99", "")[0]["neighbours"]
            .as_array()
            .unwrap()
            .len(),
        7
    );
}

#[test]
fn tasks_impasses_and_commits_are_traced() {
    let folder = tempfile::tempdir().unwrap();
    let (_, _, log) = mma(folder.path(), "--verbose run t - --answer y", "x,y\na,1");
    mentions(&log, &[":task{task=\"t\"}", ":impasse{task=t count=1}", "commit{writes=1}"]);
}

#[test]
fn the_walk_through_of_strategies_works_from_an_empty_file() {
    let (page, folder) = (include_str!("../../docs/strategies.md"), tempfile::tempdir().unwrap());
    let (theory, picture) = (folder.path().join("nearest.mma"), folder.path().join("curves.svg"));
    std::fs::write(
        &theory,
        page.split("```").find_map(|block| block.strip_prefix("prolog")).unwrap(),
    )
    .unwrap();
    let quoted = |path: &Path| shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned();
    let mut printed = String::new();
    for command in page.lines().filter_map(|line| line.strip_prefix("mma ")) {
        let command = command
            .replace("nearest.mma", &quoted(&theory))
            .replace("curves.svg", &quoted(&picture));
        let (status, output, errors) = mma(folder.path(), &command, "");
        assert!(status == 0 && !errors.contains("warning"), "{command}: {errors}");
        printed += &output;
    }
    mentions(
        &printed,
        &[
            "resolve(analogy",
            "nearest(1)  ",
            "(majority)",
            "strategy by_channel gave accounts",
            "speaks: german",
            "by_method(mother, A, B)",
        ],
    );
    assert_eq!(std::fs::read_to_string(picture).unwrap().matches("<polyline").count(), 5);
    let onto_theory =
        format!("eval episodes/tickets.csv --answer queue --curves {}", quoted(&theory));
    mentions(&mma(folder.path(), &onto_theory, "").2, &["is not replaced"]);
}
