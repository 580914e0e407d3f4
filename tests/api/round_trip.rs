//! Tables that go out with answers, and come back with corrections.

use std::fs;

use calamine::{Data, Reader};
use massive_memory::input::{self, Format, Options, Review, Reviewed};
use massive_memory::{Evaluation, Feedback, Problems, Result, Split};
use serde_json::{Value, json};

use crate::cli::{lines, mma};
use crate::{Scratch, file, mentions, precedents, refused};

/// Answers with the problem's own `x`.
const ECHO: &str = "t(P, P.x).";

impl Scratch {
    /// The bytes of a table with its answers.
    async fn answered(&self, bytes: &[u8], format: Option<Format>) -> Vec<u8> {
        let options = Options { keep_table: true, ..Options::default() };
        let contents = input::parse("new", bytes, &options).unwrap();
        let answers = self.agent.ask_all("t", contents.problems).await.unwrap().answers;
        let table = contents.table.unwrap();
        table.answered(&answers, format.or(table.format()).unwrap()).unwrap()
    }

    async fn answered_text(&self, text: &str) -> String {
        String::from_utf8(self.answered(text.as_bytes(), None).await).unwrap()
    }

    async fn review(&self, bytes: impl AsRef<[u8]>, confirm: bool) -> Result<Reviewed> {
        let path = self.folder.path().join("back.csv");
        fs::write(&path, bytes).unwrap();
        Review::read(path, &Options::default())?.record(&self.agent, confirm).await
    }

    /// The rows that were changed, confirmed, unchanged, known and blank.
    async fn counts(&self, bytes: impl AsRef<[u8]>, confirm: bool) -> [usize; 5] {
        let Reviewed { changed, confirmed, unchanged, known, blank, .. } =
            self.review(bytes, confirm).await.unwrap();
        [changed, confirmed, unchanged, known, blank]
    }

    /// Asks a problem, hands its answer back as `cell`, and gives what was recorded.
    async fn resaved(&self, problem: Value, cell: &str) -> Value {
        let episode = self.ask(problem).await.episode;
        let table = format!("episode\tanswer\n{episode}\t{cell}\n");
        self.review(&table, false).await.unwrap();
        assert_eq!(self.counts(&table, false).await[0], 0, "{cell} is recorded twice");
        json!(self.agent.standings(&[episode]).await.unwrap()[0].as_ref().unwrap().heard)
    }
}

/// The lines of a table, with `ID` for each episode's id.
fn shape(table: &str) -> Vec<String> {
    let id = regex::Regex::new(r"e\d+-\w{6}").unwrap();
    id.replace_all(table.strip_prefix('\u{feff}').unwrap(), "ID")
        .lines()
        .map(String::from)
        .collect()
}

#[tokio::test]
async fn a_table_keeps_its_cells_and_its_dialect() {
    let scratch = Scratch::with("t(P, A) :- A is P.x * 2.").await;
    let table = "Export\nzip;x;day;note\n007;1,25;31.01.2024;\"a;b\"\n010;;01.02.2024; é \n";
    assert_eq!(
        shape(&scratch.answered_text(table).await),
        [
            "zip;x;day;note;episode;answer;confidence;source",
            "007;1,25;31.01.2024;\"a;b\";ID;2,5;;rule",
            "010;;01.02.2024; é ;ID;;;none"
        ]
    );
}

#[tokio::test]
async fn asking_again_replaces_the_four_columns_and_reads_none_of_them() {
    let scratch = Scratch::with("t(P, leak) :- field(P, mma_answer, _).\nt(P, P.'Source').").await;
    let once = scratch.answered_text("Source,episode\nweb,pilot\n").await;
    let expected = [
        "Source,episode,mma_episode,mma_answer,mma_confidence,mma_source",
        "web,pilot,ID,web,,rule",
    ];
    assert_eq!(shape(&once), expected);
    let twice = scratch.answered_text(&once).await;
    assert_eq!(shape(&twice), expected);
    assert_ne!(once, twice);
    assert_eq!(scratch.counts(twice.replace(",web,,", ",shop,,"), false).await, [1, 0, 0, 0, 0]);
}

#[tokio::test]
async fn formulas_stay_text_and_read_back_as_they_were() {
    let scratch = Scratch::with(ECHO).await;
    let once = scratch.answered_text("x,@h\n=1+1,-5\n'=2,+44 20\n-a,'plain\n").await;
    let expected = [
        "x,'@h,episode,answer,confidence,source",
        "'=1+1,-5,ID,'=1+1,,rule",
        "''=2,'+44 20,ID,''=2,,rule",
        "'-a,'plain,ID,'-a,,rule",
    ];
    assert_eq!(shape(&once), expected);
    assert_eq!(shape(&scratch.answered_text(&once).await), expected);
    let book = scratch.answered(once.as_bytes(), Some(Format::Xlsx)).await;
    assert_eq!(sheet(&book)[1][0], "=1+1");
    let back = scratch.answered(&book, Some(Format::CSV)).await;
    assert_eq!(shape(str::from_utf8(&back).unwrap()), expected);
    for table in [once.as_bytes(), &book] {
        assert_eq!(scratch.counts(table, false).await, [0, 0, 3, 0, 0]);
    }
    assert_eq!(scratch.resaved(json!({"x": "\tq"}), "q").await, Value::Null);
    assert_eq!(scratch.resaved(json!({"x": "a"}), "'=b").await, "=b");
}

fn sheet(bytes: &[u8]) -> Vec<Vec<Data>> {
    let mut book = calamine::Xlsx::new(std::io::Cursor::new(bytes)).unwrap();
    let name = book.sheet_names().remove(0);
    assert!(book.worksheet_formula(&name).unwrap().is_empty());
    book.worksheet_range(&name).unwrap().rows().map(<[Data]>::to_vec).collect()
}

#[tokio::test]
async fn a_workbook_keeps_its_types() {
    let mut book = rust_xlsxwriter::Workbook::new();
    let (page, style) =
        (book.add_worksheet(), rust_xlsxwriter::Format::new().set_num_format("dd/mm/yyyy hh:mm"));
    page.write_row(2, 1, ["x", "zip", "when", "paid"]).unwrap();
    page.write(3, 1, 2.5).unwrap().write(3, 2, "007").unwrap().write(3, 4, true).unwrap();
    page.write_with_format(3, 3, 45322.5, &style).unwrap();
    let bytes = book.save_to_buffer().unwrap();

    let rows = sheet(&Scratch::with(ECHO).await.answered(&bytes, None).await);
    assert_eq!(rows[1][..4], sheet(&bytes)[1]);
    assert_eq!(rows[1][5..], [Data::Float(2.5), Data::Empty, Data::String("rule".into())]);
}

#[tokio::test]
async fn only_changes_are_recorded_unless_the_rest_is_confirmed() {
    let scratch = Scratch::with(ECHO).await;
    let table = scratch.answered_text("n,x\n1,a\n2,b\n3,c\n4,\n5,\n").await;
    let mut rows: Vec<String> = table.lines().map(String::from).collect();
    rows[2] = rows[2].replace(",b,,", ",z,,");
    rows[4] = rows[4].replace(",,,none", ",y,,none");
    rows.remove(3);
    rows[1..].reverse();
    let table = rows.join("\n").replace(',', ";");

    assert_eq!(scratch.counts(&table, false).await, [2, 0, 1, 0, 1]);
    assert_eq!(scratch.answer(json!({"n": 2, "x": "b"})).await, json!(["z", "feedback"]));
    assert_eq!(scratch.counts(&table, false).await, [0, 0, 1, 2, 1]);
    assert_eq!(scratch.agent.status(None).await.unwrap()[0].overall.accuracy, None);

    assert_eq!(scratch.counts(&table, true).await, [0, 3, 0, 0, 1]);
    assert_eq!(scratch.counts(&table, true).await, [0, 0, 0, 3, 1]);
    assert_eq!(precedents(&scratch.reopened(), json!({"n": 1})).await.len(), 3);
    assert_eq!(scratch.agent.status(None).await.unwrap()[0].overall.accuracy, Some(0.5));

    let old = scratch.review(table.replace(";z;;", ";b;;"), false).await.unwrap();
    assert_eq!(old.changed, 0);
    mentions(&old.warnings[0], &["line 4", "keeps the earlier feedback `z`"]);
    let undone = scratch.review(table.replace(";z;;", ";b;;"), true).await.unwrap();
    assert_eq!(undone.changed, 1);
    mentions(&undone.warnings[0], &["line 4", "takes back the earlier feedback `z`"]);
}

#[tokio::test]
async fn a_change_outranks_an_unchanged_copy_of_its_row() {
    let scratch = Scratch::with(ECHO).await;
    let table = scratch.answered_text("x\na\na\n").await.replacen(",a,,", ",b,,", 1);
    assert_eq!(scratch.counts(table, true).await, [1, 1, 0, 0, 0]);
    assert_eq!(scratch.answer(json!({"x": "a"})).await, json!(["b", "feedback"]));
}

#[tokio::test]
async fn what_a_spreadsheet_does_is_no_change_and_what_a_person_does_is() {
    let scratch = Scratch::with(ECHO).await;
    let cases = json!([
        [true, "TRUE", null],
        [false, "FALSCH", null],
        ["007", "7", null],
        ["1E2", "1.00E+02", null],
        ["1.10", "1,1", null],
        [12.483333333333, "12.5", null],
        [12.483333333333, "12,48333333", null],
        [1234.5, "1.234,50", null],
        [0.30000000000000004, "0.3", null],
        [2.9999999999999996, "3", null],
        [1234567890123_i64, "1.23457E+12", null],
        ["12345678901234567", "12345678901234500", null],
        ["2024-01-02", "1/2/2024", null],
        ["2024-01-31T12:00:00", "45322,5", null],
        ["2024-01-31", "45323", "2024-02-01"],
        ["2024-01-02", "02.01.24", null],
        ["9:30", "09:30:00", null],
        ["2024-01-31T09:30:15", "1/31/2024 9:30", null],
        ["1-5", "5-Jan", null],
        ["10-20", "Oct-20", null],
        [[1, "a"], "[1, \"a\"]", null],
        [true, "FALSE", false],
        ["007", "8", 8],
        [7, "007", "007"],
        [12.483333333333, "12", 12],
        [12.483333333333, "12.4", 12.4],
        [12.48, "12,5", 12.5],
        [1234567890123_i64, "1234567890124", 1234567890124_i64],
        ["12345678901234567", "12345678901234568", "12345678901234568"],
        ["billing", "Billing", "Billing"],
        ["2024-01-02", "1/31/2024", "2024-01-31"],
        ["1-5", "1-6", "1-6"],
        [[1], "[2]", [2]]
    ]);
    for (number, case) in cases.as_array().unwrap().iter().enumerate() {
        let heard =
            scratch.resaved(json!({"n": number, "x": case[0]}), case[1].as_str().unwrap()).await;
        assert_eq!(heard, case[2], "{case}");
    }
}

#[tokio::test]
async fn a_changed_cell_means_the_answer_that_a_spreadsheet_saves_so() {
    let scratch = Scratch::new();
    scratch.teach("x,label\na,007\nb,010\n").await.unwrap();
    assert_eq!(scratch.resaved(json!({"x": "a"}), "10").await, "010");
}

#[tokio::test]
async fn a_bad_row_is_named_and_nothing_is_recorded() {
    let scratch = Scratch::new();
    let cases: String = (0..30).map(|x| format!("{x},{x}.5\n")).collect();
    scratch.teach(&format!("x,label\n{cases}")).await.unwrap();
    let [one, two] =
        [scratch.ask(json!({"x": 1})).await.episode, scratch.ask(json!({"x": 2})).await.episode];
    for (row, why) in [
        ("e999-aaaaaa;5".into(), "no episode e999-aaaaaa"),
        ("oops;5".into(), "not an episode's id"),
        (";5".into(), "no episode"),
        (format!("{one};6"), "different answer on line 2"),
        (format!("{two};cheap"), "are numbers"),
        (format!("{two};#NAME?"), "spreadsheet's error"),
        (format!("{two};7,250"), "--decimal"),
    ] {
        refused(
            scratch.review(format!("episode;answer\n{one};99\n{row}\n"), false).await,
            &["back.csv, line 3", why],
        );
    }
    refused(scratch.review("x,answer\n1,2\n", false).await, &["`episode` column", "mma teach"]);
    assert_eq!(precedents(&scratch.agent, json!({"x": 1})).await.len(), 30);
}

#[tokio::test]
async fn feedback_on_many_episodes_of_several_tasks_is_one_commit() {
    let scratch = Scratch::with("t(P, P.x).\nu(P, P.x).").await;
    let problems = Problems::new((0..3000).map(|x| json!({"x": x}))).unwrap();
    let ours = scratch.agent.ask_all("t", problems.clone()).await.unwrap().answers;
    let theirs = scratch.agent.ask_all("u", problems).await.unwrap().answers;
    let both = ours.iter().zip(&theirs).rev().flat_map(|(t, u)| [(t, "tee"), (u, "you")]);
    let mut feedback: Vec<Feedback> =
        both.map(|(answer, truth)| Feedback::new(answer.episode, truth)).collect();

    feedback.push(Feedback::new(theirs[0].episode, ""));
    refused(scratch.agent.feedback_all(&feedback).await, &["empty"]);
    assert_eq!(precedents(&scratch.agent, json!({"x": 1})).await, []);
    scratch.agent.feedback_all(&feedback[..6000]).await.unwrap();
    assert_eq!(precedents(&scratch.reopened(), json!({"x": 1})).await.len(), 3000);
    assert_eq!(
        scratch.agent.ask("u", json!({"x": 2999})).await.unwrap().answer,
        Some("you".into())
    );
}

#[tokio::test]
async fn guesses_cannot_be_taught() {
    let scratch = Scratch::with(ECHO).await;
    let (agent, table) = (&scratch.agent, scratch.answered_text("x,label\na,b\n").await);
    let episode = scratch.ask(json!({"x": 1})).await.episode;
    let records = Problems::new([json!({"episode": episode, "answer": 1, "label": 1})]).unwrap();
    let remedy = ["mma feedback --file"];
    for cases in [file(&table), file(&table.replace("answer", "queue")), records] {
        refused(agent.teach("t", cases.clone(), "answer").await, &remedy);
        refused(agent.run("t", cases.clone(), "label").await, &remedy);
        refused(agent.evaluate(cases.clone(), "label", Evaluation::default()).await, &remedy);
        let test = Evaluation { split: Split::Test(cases), ..Evaluation::default() };
        refused(agent.evaluate(file("x,label\na,b\n"), "label", test).await, &remedy);
    }
    let shows = file("x,episode,answer,confidence,source\na,pilot,yes,high,tv\n");
    assert_eq!(agent.teach("t", shows, "answer").await.unwrap().taught, 1);
}

#[test]
fn the_program_overwrites_nothing_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, at) = (folder.path(), |name: &str| folder.path().join(name));
    let run = |line: &str, input| {
        mma(folder, &line.replace('@', &format!("{}/", folder.display())), input)
    };
    fs::write(at("rules.mma"), ECHO).unwrap();
    fs::write(at("new.tsv"), "x\tn\na\t1\n").unwrap();
    run("load @rules.mma", "");

    for name in ["new.answered.tsv", "new.answered-2.tsv"] {
        let (status, output, errors) = run("ask t --file @new.tsv", "");
        assert_eq!(status, 0);
        mentions(
            &(output + &errors),
            &["a  (by rule", "Answered 1 of 1", name, "mma feedback --file"],
        );
        assert_eq!(shape(&fs::read_to_string(at(name)).unwrap())[1], "a\t1\tID\ta\t\trule");
    }
    mentions(&run("ask t --file @new.answered.tsv", "").2, &["new.answered-3.tsv"]);
    let files = || fs::read_dir(folder).unwrap().count();
    let before = files();
    assert_eq!(
        (run("ask t --file @new.tsv --json", "").0, run("ask t --file -", "x\na\n").0),
        (0, 0)
    );

    let asked = || lines(folder, "status t", "")[0]["asked"].clone();
    for (line, status, why) in [
        ("--file @new.tsv --out @new.tsv", 1, "--overwrite"),
        ("--file @new.tsv --out @missing/out.csv", 1, "cannot be written"),
        ("--file @new.tsv --out @out.pdf", 2, ".xlsx"),
        ("--file @new.tsv --overwrite", 2, "--out"),
        ("x=1 --out @out.csv", 2, "--out"),
    ] {
        let done = run(&format!("ask t {line}"), "");
        assert!(done.0 == status && done.2.contains(why), "{line}: {done:?}");
    }
    assert_eq!((asked(), files()), (json!(5), before));

    let (_, output, _) =
        run("ask t --file - --out @new.tsv --overwrite --json", r#"{"x": [1, 2]}"#);
    assert_eq!(serde_json::from_str::<Value>(&output).unwrap()["answer"], json!([1, 2]));
    assert_eq!(shape(&fs::read_to_string(at("new.tsv")).unwrap())[1], "[1,2]\tID\t[1,2]\t\trule");
    mentions(
        &run("feedback --file @new.tsv", "").1,
        &["nothing new", "1 unchanged", "--confirm-unchanged"],
    );
    mentions(&run("feedback --file @new.tsv --confirm-unchanged", "").1, &["1 confirmed"]);
}

#[test]
fn the_answers_are_printed_if_there_is_no_place_for_the_table() {
    let folder = tempfile::tempdir().unwrap();
    // The name leaves no room for `.answered`.
    let path = folder.path().join("n".repeat(250) + ".csv");
    fs::write(&path, format!("x,label\n{}", "a,b\n".repeat(30))).unwrap();
    lines(folder.path(), "teach t - --answer label", "x,label\na,b\n");
    let (status, output, errors) =
        mma(folder.path(), &format!("ask t --file {}", path.display()), "");
    assert_eq!((status, output.lines().count()), (0, 30));
    mentions(&errors, &["warning", "cannot be written", "--out"]);
}
