//! Tools that are programs, `mma.toml`, and signals.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use massive_memory::input::Config;
use massive_memory::{Limits, Problems, Tool};
use serde_json::json;

use crate::cli::{lines, mma};
use crate::{Scratch, mentions, refused, replayed};

/// It replies with its process's id, unless its input tells it to do something else.
const SCRIPT: &str = r#"
while read -r line; do
    case $line in
        *hang*) sleep 600 & echo $! >sleeper; wait ;;
        *crash*) sleep 600 >&- & echo $! >orphan; exit 3 ;;
        *quit*) echo >>quits; exit ;;
        *garbage*) echo '<{oops' ;;
        *twice*) printf '1\n2\n' ;;
        *flood*) yes | tr -d '\n' ;;
        *leave*) echo '"bye"'; exit ;;
        *slow*) echo started >&2; sleep 0.05; echo 1 ;;
        *) printf '%s\r\n\n' $$ ;;
    esac
done
touch closed"#;

async fn calling() -> Scratch {
    let scratch = Scratch::with("t(P, A) :- tool(script, P, A).  t(_, failed).").await;
    std::fs::write(scratch.folder.path().join("tool.sh"), SCRIPT).unwrap();
    let tool = Tool::command_in("sh tool.sh", scratch.folder.path()).unwrap();
    scratch.with_tool("script", tool.timeout(Duration::from_secs(2)))
}

fn is_running(process: &str) -> bool {
    let state =
        Command::new("ps").args(["-o", "stat=", "-p", process.trim()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[tokio::test]
async fn a_program_is_started_again_after_each_kind_of_fault_and_only_then() {
    let mut scratch = calling().await;
    scratch.agent =
        scratch.agent.with_limits(Limits { problem_bytes: 1 << 20, ..Limits::default() });
    let mut process = scratch.answer(json!({})).await;
    assert_eq!(scratch.answer(json!({"long": "x".repeat(100_000)})).await, process);
    let faults = [
        ("hang", "within 2s"),
        ("crash", "exit status: 3"),
        ("garbage", "not JSON"),
        ("twice", "more than one line"),
        ("flood", "longer than"),
    ];
    for (fault, said) in faults {
        mentions(&scratch.why(json!({"do": fault})).await, &["t: failed", said]);
        let next = scratch.answer(json!({})).await;
        assert!(
            next[1] == "tool" && std::mem::replace(&mut process, next.clone()) != next,
            "after {fault}: {next}"
        );
    }
    assert!(!is_running(&std::fs::read_to_string(scratch.folder.path().join("sleeper")).unwrap()));

    assert!(!is_running(&std::fs::read_to_string(scratch.folder.path().join("orphan")).unwrap()));
    assert_eq!(scratch.answer(json!({"do": "quit"})).await[0], "failed");
    assert_eq!(
        std::fs::read_to_string(scratch.folder.path().join("quits")).unwrap(),
        "\n",
        "it is sent once"
    );

    let once = scratch.ask_all((0..5).map(|n| json!({"do": "leave", "n": n}))).await;
    assert!(once.iter().all(|own| own.answer == Some("bye".into())), "{once:?}");
    scratch.answer(json!({})).await;
    scratch.agent.close_tools().await;
    assert!(scratch.folder.path().join("closed").exists());
    assert_eq!(replayed(&scratch.reopened()).await, [19, 19, 0, 0]);
}

#[tokio::test]
async fn a_program_that_is_not_there_is_named() {
    let scratch = calling()
        .await
        .with_tool("script", Tool::command("no-such-program --key hunter2").unwrap());
    let asked = scratch.agent.ask_all("t", Problems::new([json!({})]).unwrap()).await.unwrap();
    assert!(
        asked.warnings[0].contains("`no-such-program` cannot be started")
            && !asked.warnings[0].contains("hunter2")
    );
}

#[tokio::test]
async fn tools_are_bound_beside_the_memory_and_by_flags_on_both_sides_of_the_command() {
    let scratch = calling().await;
    let folder = scratch.folder.path();
    scratch
        .load("t(P, [A, B, C]) :- tool(script, P, A), tool(b, 1, B), tool(c, 2, C).")
        .await
        .unwrap();
    std::fs::write(
        folder.join("mma.toml"),
        "\u{feff}[tools.script]\r\ncommand = 'sh tool.sh'\r\ntimeout = '30s'\r\n",
    )
    .unwrap();
    assert_eq!(
        lines(folder, "--tool b=cat ask t do=leave --tool c=cat", "")[0]["answer"],
        json!(["bye", 1, 2])
    );
    assert_eq!(mma(folder, "ask t do=leave --tool cat", "").0, 2);
}

#[test]
fn a_mistake_in_the_configuration_is_named_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("mma.toml"), text).unwrap();
        Config::read(folder.path().join("mma.toml"))
    };
    let retention = read("[retention]\nage = '2 weeks'\nsize = '1.5 kB'").unwrap().retention;
    assert_eq!(
        (retention.age, retention.size, retention.precedents),
        (Some(Duration::from_hours(14 * 24)), Some(1500), false)
    );
    refused(read("[tools.a]\ncommand = 'cat'\ntimeout = 30"), &["line 3", "unit"]);
    refused(read("[retention]\nage = '6m'"), &["line 2", "minutes or months"]);
    refused(read("[retention]\nsize = '500'"), &["line 2", "unit"]);
    refused(read("\n[tools.a]\ncost = 2"), &["line 2", "tool `a`", "`command` or a `url`"]);
    refused(read("[tools.a]\ncommand = 'cat'\ncost = -1"), &["below 0"]);
    let pasted =
        read("[tools.a]\nurl = 'https://example.org'\nkey = 'sk-secret'").unwrap_err().to_string();
    assert!(pasted.contains("key_env") && !pasted.contains("sk-secret"), "{pasted}");
}

fn terminated(folder: &Path, line: &[&str]) -> (Option<i32>, usize) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mma"));
    command.args(line).current_dir(folder).env_remove("MMA_MEMORY");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (_input, mut errors) = (child.stdin.take(), BufReader::new(child.stderr.take().unwrap()));
    errors.read_line(&mut String::new()).unwrap();
    assert!(Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
    let done = child.wait_with_output().unwrap();
    (done.status.code(), done.stdout.lines().count())
}

#[tokio::test]
async fn sigterm_ends_a_file_with_every_reply_recorded_and_printed() {
    let scratch = calling().await;
    let folder = scratch.folder.path();
    std::fs::write(folder.join("rows.csv"), "do\n".to_owned() + &"slow\n".repeat(1000)).unwrap();
    let (status, printed) = terminated(
        folder,
        &["ask", "t", "--file", "rows.csv", "--json", "--tool", "script=sh tool.sh"],
    );
    assert!(status == Some(143) && (1..500).contains(&printed), "{status:?}, {printed}");
    assert_eq!(replayed(&scratch.agent).await, [printed, printed, 0, 0]);
    assert!(folder.join("closed").exists());
    assert_eq!(terminated(folder, &["repl"]).0, Some(143));
}
