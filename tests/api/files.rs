//! Files as people save them.

use massive_memory::input::{self, DateOrder, Decimal, Options};
use massive_memory::{Kind, Result};
use serde_json::{Value, json};

use crate::{Scratch, file, mentions, refused};

/// The problems of a file, as a rule sees them.
async fn read(bytes: &[u8], options: &Options) -> Result<Value> {
    let scratch = Scratch::with("t(P, P).").await;
    let answers = scratch
        .agent
        .ask_all("t", input::parse("cases.txt", bytes, options)?.problems)
        .await?
        .answers;
    Ok(answers.iter().map(|answer| json!(answer.answer)).collect())
}

/// The values of one column, in a table with semicolons.
async fn column(cells: &str, options: &Options) -> Result<Value> {
    let text =
        cells.split('|').fold("n;v\n".to_owned(), |text, cell| text + &format!("x;{cell}\n"));
    Ok(read(text.as_bytes(), options)
        .await?
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["v"].clone())
        .collect())
}

#[tokio::test]
async fn every_spelling_of_a_table_gives_the_same_problems() {
    let expected = json!([{"town": "Köln, DE", "price": 1234.5, "due": "2024-01-31"}, {"town": "Oslo", "due": "2024-02-01"}]);
    let clean = "town,price,due\n\"Köln, DE\",1234.5,2024-01-31\nOslo,,2024-02-01\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace('ö', "o\u{308}"),
        format!("Sales report,,\n# exported today\n\n{clean}\n,,\n"),
        format!("{clean}Total,1234.5,\n"),
        format!("Sales report, May 2024\n{clean}"),
        clean.replace("\nOslo", "\n\ntown,price,due\nOslo"),
        " town , price , due ,\n \"Köln, DE\" , \"$1,234.50\" , 1/31/2024,\nOslo, NA , 2/1/2024 ,"
            .into(),
        "sep=;\ntown;price;due\nKöln, DE;1.234,5;31.01.2024\nOslo;;01.02.2024".into(),
        "town\tprice\tdue\nKöln, DE\t1\u{a0}234,50 €\t31 Jan 2024\nOslo\t\t1 February 2024".into(),
        "town|price|due\nKöln, DE|1.2345E+3|31/01/24\nOslo||01/02/24".into(),
        format!("{}\n\n{}\n", expected[0], expected[1]),
        format!("{expected:#}"),
    ];
    for bytes in
        texts.iter().map(String::as_bytes).chain([&utf16[..], include_bytes!("towns.xlsx")])
    {
        assert_eq!(
            read(bytes, &Options::default()).await.unwrap(),
            expected,
            "{}",
            String::from_utf8_lossy(bytes)
        );
    }
    let legacy = encoding_rs::WINDOWS_1252.encode(clean).0;
    refused(read(&legacy, &Options::default()).await, &["line 2", "--encoding windows-1252"]);
    assert_eq!(
        read(&legacy, &Options { encoding: Some("windows-1252".into()), ..Options::default() })
            .await
            .unwrap(),
        expected
    );
}

#[tokio::test]
async fn formats_are_decided_for_each_column() {
    for (cells, expected) in [
        ("1.234|5.5", json!([1.234, 5.5])),
        ("1.234|5,5", json!([1234, 5.5])),
        ("(12,5)|3-|−4|+5", json!([-12.5, -3, -4, 5])),
        ("12%|7.1 %", json!([0.12, 0.071])),
        ("00123|456", json!(["00123", 456])),
        ("1234567890123456789|12", json!(["1234567890123456789", 12])),
        ("0.05644299999999999|1", json!([0.05644299999999999, 1])),
        ("2|3|4|5|6|7|8|9|more|more", json!([2, 3, 4, 5, 6, 7, 8, 9, "more", "more"])),
        ("TRUE|False", json!([true, false])),
        ("$250,50|$1.500|TBD|TBD", json!([250.5, 1500, "TBD", "TBD"])),
        ("31.01.65|01.02.24", json!(["1965-01-31", "2024-02-01"])),
        (
            "2024-03-01 9:30|2024-03-01 10:30:00 UTC|2024-03-01 11:00 +0100",
            json!(["2024-03-01T09:30:00", "2024-03-01T10:30:00Z", "2024-03-01T10:00:00Z"]),
        ),
        ("1.2.10|1.2.11", json!(["1.2.10", "1.2.11"])),
        ("NA|EU", json!(["NA", "EU"])),
        ("True|unknown", json!([true, "unknown"])),
        ("1|-|-|2", json!([1, null, null, 2])),
        ("1.10|1.1|2.0|1E2|18-|2.A|2.A", json!([1.1, 1.1, 2, "1E2", "18-", "2.A", "2.A"])),
        (
            "13/01/2024 2:30 PM|01/02/2024 09:05",
            json!(["2024-01-13T14:30:00", "2024-02-01T09:05:00"]),
        ),
        (
            "2024-01-01 10:00+02:00|2024-01-01T08:00:00Z",
            json!(["2024-01-01T08:00:00Z", "2024-01-01T08:00:00Z"]),
        ),
    ] {
        assert_eq!(column(cells, &Options::default()).await.unwrap(), expected, "{cells}");
    }
}

#[tokio::test]
async fn a_cell_in_doubt_is_refused_at_its_line_with_the_remedy() {
    for (cells, parts) in [
        ("12|1.234", &["line 3", "\"1.234\"", "--decimal"][..]),
        ("01/02/2024|03/04/2024", &["line 2", "--dates"]),
        ("1,5|2,5|3.5", &["line 4", "not written like the rest"]),
        ("13/01/2024|14/01/2024|01/15/2024", &["line 4", "not written like the rest"]),
        ("$5|€6", &["line 3", "not written like the rest"]),
        ("1|2|3|4|about 5", &["line 6", "\"about 5\" is not one", "--kind 'v=category'"]),
        ("2024-01-01|2024-01-02|2024-01-03|2024-01-04|2024-02-30", &["line 6", "holds dates"]),
        ("1|#DIV/0!|#DIV/0!", &["line 3", "spreadsheet's error"]),
    ] {
        refused(column(cells, &Options::default()).await, parts);
    }
    let told = Options {
        decimal: Some(Decimal::Comma),
        dates: Some(DateOrder::MonthFirst),
        ..Options::default()
    };
    assert_eq!(
        (column("1.234", &told).await.unwrap(), column("01/02/2024", &told).await.unwrap()),
        (json!([1234]), json!(["2024-01-02"]))
    );
}

#[tokio::test]
async fn a_malformed_file_is_refused_at_its_line() {
    let deep = format!("{{\"a\": 1}}\n{{\"a\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (text, parts) in [
        ("a,b\r\n\r\n\"x\r\ny\",2\r\n1,2,3\r\n", &["line 5", "3 cells", "2 columns"][..]),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", &["line 4", "2 cells"]),
        ("a,b\n1,\"open\n2,x\n3,y", &["line 2", "not closed"]),
        ("a,b,a\n1,2,3", &["line 1", "two columns are named `a`"]),
        ("a,,c\n1,2,3", &["column 2 has no name"]),
        ("", &["no header"]),
        ("{\"a\": 1}\n{\"a\": }", &["line 2", "not valid JSON"]),
        ("[{\"a\": 1},\n 7]", &["line 2", "JSON object"]),
        ("{\"a\": 1, \"a\": 2}", &["occurs twice"]),
        ("{\"a\": 123456789012345678901234}", &["lose digits"]),
        ("PK\x03\x04broken", &["workbook"]),
        (&deep, &["line 2", "limit of 256"]),
    ] {
        refused(read(text.as_bytes(), &Options::default()).await, parts);
    }
}

#[tokio::test]
async fn kinds_are_inferred_and_remembered() {
    let row = |n: u32| {
        format!(
            "{},T{n},{},{},{},2024-01-{:02},note number {n},{},a\n",
            n + 501,
            1990 + n,
            n % 3,
            n * n,
            n + 1,
            ["1", "2", "more"][n as usize % 3]
        )
    };
    let scratch = Scratch::new();
    let taught = scratch
        .teach(&(0..25).map(row).fold(
            "row,ticket,year,shop_id,amount,day,note,doors,label\n".to_owned(),
            |text, row| text + &row,
        ))
        .await
        .unwrap();
    let kinds = json!({"row": "identifier", "ticket": "identifier", "year": "number", "shop_id": "category", "amount": "number", "day": "date", "note": "text", "doors": "category"});
    assert_eq!(json!(taught.fields), kinds);
    refused(
        scratch.reopened().ask("t", json!({"amount": "lots"})).await,
        &["`amount` holds numbers"],
    );
    refused(
        scratch.agent.ask_all("t", file("{\"amount\": 1}").kind("amount", Kind::Text)).await,
        &["only teaching can change"],
    );
}

#[tokio::test]
async fn a_table_must_have_the_columns_that_the_task_relies_on() {
    let scratch = Scratch::with("t(P, rich) :- wealthy(P).  wealthy(Q) :- Q.income > 9.").await;
    refused(
        scratch.agent.ask_all("t", file("incom,age\n10,1")).await,
        &["lacks `income`", "did you mean `incom`", "--allow-missing"],
    );
    let allowed =
        scratch.agent.ask_all("t", file("incom,age\n10,1").allow_missing(true)).await.unwrap();
    mentions(&allowed.warnings[0], &["never seen"]);

    scratch.teach("income,age,label\n1,30,poor").await.unwrap();
    refused(scratch.teach("income,label\n2,poor").await, &["lacks `age`"]);
    assert_eq!(
        json!(
            scratch.agent.ask_all("t", file("Income,AGE,extra\n10,1,x")).await.unwrap().answers[0]
                .answer
        ),
        "rich"
    );
    scratch
        .agent
        .teach("t", file("income,label\n2,poor").allow_missing(true), "label")
        .await
        .unwrap();
    assert_eq!(scratch.agent.ask_all("t", file("income\n2")).await.unwrap().answers.len(), 1);
}

#[test]
fn random_bytes_end_in_rows_or_a_message_and_never_in_a_panic() {
    let pieces: Vec<&str> =
        ", , , ; \t \n \n \r \" \" a é 1 0 . - % $ ( ) / : { } [ ] e 2024 sep= # Total \u{a0} １"
            .split(' ')
            .chain([" "])
            .collect();
    let outcomes = (0..4000).map(|seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text: String = (0..rng.usize(..30)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        input::parse(
            "random.txt",
            format!("{}{text}", ["", "a;b\n", "a\n"][seed as usize % 3]).as_bytes(),
            &Options::default(),
        )
        .is_ok()
    });
    assert!((200..3800).contains(&outcomes.filter(|read| *read).count()));
}

#[tokio::test]
async fn only_what_is_not_data_is_passed_over() {
    for (text, expected) in [
        (
            "who,n\nShell,40\nAldi,12\nTotal,55",
            json!([{"who": "Shell", "n": 40}, {"who": "Aldi", "n": 12}, {"who": "Total", "n": 55}]),
        ),
        (
            "who,n\na,1\nb,2\nc,4\n,7",
            json!([{"who": "a", "n": 1}, {"who": "b", "n": 2}, {"who": "c", "n": 4}]),
        ),
        ("a,b\nx,1\n,\ny,2\n,", json!([{"a": "x", "b": 1}, {}, {"a": "y", "b": 2}])),
        ("who,n\n\nx,N/A\ny,1", json!([{"who": "x"}, {"who": "y", "n": 1}])),
        ("who,n\nx,1\ny,2\n,\nTotal,3", json!([{"who": "x", "n": 1}, {"who": "y", "n": 2}])),
        (
            "From,May\nTo,June\na,b,c\nx,1,2\ny,3,4\nz,5,6",
            json!([{"a": "x", "b": 1, "c": 2}, {"a": "y", "b": 3, "c": 4}, {"a": "z", "b": 5, "c": 6}]),
        ),
        (
            "a,b,c\nx,,\ny,z,w\nv,u,1",
            json!([{"a": "x"}, {"a": "y", "b": "z", "c": "w"}, {"a": "v", "b": "u", "c": 1}]),
        ),
        ("Name, first;Sum, EUR\nDoe, J;1,5", json!([{"Name, first": "Doe, J", "Sum, EUR": 1.5}])),
        ("n,tags\n1,x;y\n2,z;w", json!([{"n": 1, "tags": "x;y"}, {"n": 2, "tags": "z;w"}])),
        ("ip,n\n192.168.100.101,1", json!([{"ip": "192.168.100.101", "n": 1}])),
    ] {
        assert_eq!(read(text.as_bytes(), &Options::default()).await.unwrap(), expected, "{text}");
    }
    refused(read(b"Report, May\n\nwho,n\nx,1", &Options::default()).await, &["this or line 3"]);
    refused(read(b"amount\n1,5\n2,5\n3,5", &Options::default()).await, &["--separator"]);
}

#[tokio::test]
async fn later_evidence_revises_an_inferred_kind_but_codes_never_become_numbers() {
    let table = |rows: u32, different: u32| {
        (0..rows).map(|n| n % different).fold("who,zip,label\n".to_owned(), |text, n| {
            text + &format!("c{n},{},{}\n", 1000 + n * 7, 4000 + n * 3)
        })
    };
    let scratch = Scratch::new();
    let first = scratch.teach(&table(25, 25)).await.unwrap();
    let second = scratch.teach(&table(100, 5)).await.unwrap();
    let kinds = [first, second].map(|taught| (taught.fields["who"], taught.answer_kind));
    assert_eq!(kinds, [(Kind::Identifier, Kind::Number), (Kind::Category, Kind::Category)]);
    refused(
        scratch.teach("who,zip,label\nc1,01234,4000").await,
        &["\"01234\" is not one", "--kind"],
    );
    refused(
        scratch.agent.teach("t", file("who,zip\nc1,1"), "zip").await,
        &["is a field of this task"],
    );
    let slipped = scratch.agent.ask_all("t", file("{\"WHO\": \"c1\", \"zipp\": 1}")).await.unwrap();
    assert_eq!(json!(slipped.answers[0].answer), 4003);
    mentions(&slipped.warnings[0], &["`zipp`", "did you mean `zip`"]);

    // A small file that lacks a column does not excuse later ones.
    scratch
        .agent
        .teach("t", file("who,label\nc1,4003").allow_missing(true), "label")
        .await
        .unwrap();
    refused(scratch.agent.ask_all("t", file("who\nc1")).await, &["lacks `zip`"]);
}

#[tokio::test]
async fn markers_and_typing_errors_do_not_settle_a_kind() {
    let scratch = Scratch::new();
    let first = scratch
        .teach(&format!("age,score,label\n{}3,NA,NA", "1,NA,0\n2,NA,1\n".repeat(6)))
        .await
        .unwrap();
    assert_eq!((first.taught, first.blank, first.fields.get("score")), (12, 1, None));
    refused(scratch.teach("age,score,label\nfourty,1.5,0").await, &["\"fourty\" is not one"]);
    assert_eq!(
        scratch.teach("age,score,label\n4,1.5,0").await.unwrap().fields["score"],
        Kind::Number
    );
}

#[tokio::test]
async fn answers_stay_as_written_and_a_spreadsheets_truth_values_agree_with_a_rules() {
    let scratch = Scratch::new();
    scratch.teach("x,label\na,1.10\nb,1.1\nc,2.A\nd,2.A").await.unwrap();
    assert_eq!(
        [&scratch.answer(json!({"x": "a"})).await[0], &scratch.answer(json!({"x": "b"})).await[0]],
        [&json!("1.10"), &json!(1.1)]
    );
    let ruled = Scratch::with("t(P, true) :- P.n = 1.").await;
    let (given, truth) =
        ruled.agent.run("t", file("n,label\n1,TRUE"), "label").await.unwrap().rows.remove(0);
    assert!(truth == "TRUE" && given.answer.unwrap().agrees_with(&truth));
}
