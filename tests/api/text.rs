//! Texts, vectors and embeddings.

use massive_memory::{DEFAULT_EMBEDDER, Distance, Kind};

use super::*;

const REQUESTS: [(&str, &str); 6] = [
    ("my card was stolen", "lost"),
    ("my card has expired", "renew"),
    ("my card is blocked", "unblock"),
    ("my transfer is late", "transfer"),
    ("refund please", "refund"),
    ("close the account", "close"),
];

fn letter(request: &str) -> String {
    format!("Dear support team. {request}. Kind regards")
}

async fn taught_letters() -> Scratch {
    let scratch = Scratch::new();
    let rows = REQUESTS.map(|(request, label)| format!("{},{label}\n", letter(request)));
    scratch.teach(&format!("text,label\n{}", rows.concat())).await.unwrap();
    scratch
}

#[tokio::test]
async fn boilerplate_makes_no_match() {
    let scratch = taught_letters().await;
    for request in ["what lovely weather", ""] {
        let found = precedents(&scratch.agent, json!({"text": letter(request)})).await;
        assert_eq!(found.iter().map(|(_, distance)| *distance).collect::<Vec<_>>(), [1.0; 6]);
    }
    let same = precedents(&scratch.agent, json!({"text": letter("REFUND please")})).await;
    assert_eq!(same[0], (json!("refund"), 0.0));
}

#[tokio::test]
async fn a_rare_word_outweighs_common_ones_and_is_named_first() {
    let scratch = taught_letters().await;
    let found = precedents(&scratch.agent, json!({"text": letter("refund my card")})).await;
    assert_eq!(found[0].0, "refund");
    let answer = scratch.using("analogy").ask("t", json!({"text": letter("my stolen card")})).await;
    let why = scratch.agent.why(answer.unwrap().episode).await.unwrap();
    mentions(&why.to_string(), &["(shares stolen, card, my)"]);
}

#[tokio::test]
async fn scripts_without_spaces_match_by_their_characters() {
    let scratch = Scratch::new();
    let cases = "text,label\n我的信用卡丢了,zh-lost\n我想申请退款,zh-refund\n\
        クレジットカードをなくしました,ja-lost\nパスワードを忘れました,ja-password\n\
        บัตรเครดิตของฉันหาย,th-lost\nฉันต้องการขอเงินคืน,th-refund\n";
    scratch.teach(cases).await.unwrap();
    for (text, label) in
        [("怎么退款", "zh-refund"), ("カードの紛失", "ja-lost"), ("ทำบัตรหาย", "th-lost")]
    {
        let found = precedents(&scratch.agent, json!({"text": text})).await;
        assert!(found[0].0 == label && found[0].1 < found[1].1, "{text}: {found:?}");
    }
}

/// A vector of 16 numbers, at an angle in its first two.
fn turned(degrees: f64, size: f64) -> Value {
    let mut vector = [0.0; 16];
    (vector[1], vector[0]) = degrees.to_radians().sin_cos();
    json!(vector.map(|x| x * size))
}

async fn taught_vectors() -> Scratch {
    let scratch = Scratch::new();
    let rows = [(0.0, 0.5), (60.0, 1e200), (90.0, 3.0), (180.0, 1.0)]
        .map(|(degrees, size)| format!("\"{}\",at{degrees}\n", turned(degrees, size)));
    let taught = scratch.teach(&format!("v,label\n{}NA,none\n", rows.concat())).await.unwrap();
    assert_eq!(taught.fields["v"], Kind::Vector);
    scratch
}

#[tokio::test]
async fn vectors_differ_by_their_cosine_and_gower_ignores_them() {
    let scratch = taught_vectors().await;
    let found = precedents(&scratch.reopened(), json!({"v": turned(0.0, 7.0)})).await;
    assert_eq!((&found[0], &found[1].0), (&(json!("at0"), 0.0), &json!("at60")));
    assert!((found[1].1 - 0.5).abs() < 1e-6 && found[2..].iter().all(|(_, far)| *far == 1.0));

    let problems = Problems::new([json!({"v": turned(0.0, 0.5)})]).unwrap();
    let gower = Recall { distance: Distance::Gower, ..Recall::default() };
    let found = scratch.agent.recall("t", problems, gower).await.unwrap();
    assert_eq!(found[0].neighbours[0].distance, 1.0);

    let answer = scratch.using("analogy").ask("t", json!({"v": turned(50.0, 1.0)})).await.unwrap();
    let why = scratch.agent.why(answer.episode).await.unwrap();
    mentions(&why.to_string(), &["t: at60", "alike: v by 0.015"]);
    mentions(&json!(why.reasons).to_string(), &[r#""precedent":"16 numbers""#]);
}

#[tokio::test]
async fn a_value_that_is_no_vector_of_the_field_is_refused() {
    let scratch = taught_vectors().await;
    let ask = |value: Value| scratch.agent.ask("t", json!({"v": value}));
    refused(ask(json!([0.5, 1])).await, &["`v` holds vectors of 16 numbers, and this one has 2"]);
    for value in [json!([0.5, "x"]), json!(3), json!({"a": 1}), json!("[1, 2")] {
        refused(ask(value).await, &["is not a list of numbers"]);
    }
    let longer = format!("v,label\n{}", format!("\"{:?}\",a\n", [0.5; 17]).repeat(30));
    refused(scratch.teach(&longer).await, &["line 2", "this one has 17"]);
}

#[tokio::test]
async fn only_long_even_lists_with_fractions_are_vectors_unless_the_kind_is_set() {
    let case = |last: usize| json!({"whole": vec![2; 16], "short": [0.5, 1], "set": [1, 0], "uneven": vec![0.5; last], "in": {"v": vec![0.5; 16]}, "label": "a"});
    let cases = Problems::new([16, 16, 17].map(case)).unwrap().kind("set", Kind::Vector);
    let taught = Scratch::new().agent.teach("t", cases, "label").await.unwrap();
    let vectors = taught.fields.iter().filter(|(_, kind)| **kind == Kind::Vector);
    assert_eq!(vectors.map(|(name, _)| name).collect::<Vec<_>>(), ["in.v", "set"]);
    mentions(&taught.warnings.concat(), &["`uneven` is not read as a vector"]);
}

#[tokio::test]
async fn a_task_that_has_met_lists_with_no_kind_goes_on_with_vectors() {
    let strategy = ":- strategy.  resolve(asked, Impasse, Count) :-
        retrieve(Impasse, [episodes, nearest(9), relevant], Near), size(Near, Count).";
    let scratch = Scratch::with("t(P, big) :- P.n > 5.").await;
    scratch.agent.load([Theory::read("asked.mma", strategy, 256).unwrap()]).await.unwrap();
    let asker = scratch.using("asked");
    asker.ask("t", json!({"v": [0.5, 2], "n": 9})).await.unwrap();
    asker.ask("t", json!({"v": turned(80.0, 1.0)})).await.unwrap();
    let case = json!({"v": turned(10.0, 1.0), "label": "a"});
    scratch.agent.teach("t", Problems::new([case]).unwrap(), "label").await.unwrap();
    let answer = asker.ask("t", json!({"v": turned(10.0, 1.0)})).await.unwrap();
    assert_eq!(answer.answer, Some(2.into()));
}

#[tokio::test]
async fn a_model_is_refused_where_it_cannot_apply() {
    let (taught, fresh) = (taught_letters().await, Scratch::new());
    for (scratch, cases, model, why) in [
        (&taught, "text,label\nsome words,a", DEFAULT_EMBEDDER, "teach the cases to a new task"),
        (&fresh, "n,label\n1,a", DEFAULT_EMBEDDER, "no text field"),
        (&fresh, "text,label\nsome words,a", "./no/such/folder", "neither a folder nor"),
        (&fresh, "text$embedding,label\n1,a", DEFAULT_EMBEDDER, "rename the field"),
    ] {
        refused(scratch.agent.teach("t", file(cases).embed(model), "label").await, &[why]);
    }
}

#[cfg(not(feature = "embed"))]
#[test]
fn a_build_without_the_embedder_names_its_feature() {
    let folder = tempfile::tempdir().unwrap();
    let line = "teach t - --answer label --embed";
    let (status, _, errors) = cli::mma(folder.path(), line, "text,label\nsome words,a");
    assert_eq!(status, 1);
    mentions(&errors, &["--features embed"]);
}

#[cfg(feature = "embed")]
mod embedded {
    use super::*;

    const CASES: &str = "text,label\nsomeone stole my wallet,theft\n\
        I want my money back,refund\nthe app crashes on launch,bug\n";

    async fn taught() -> Scratch {
        let scratch = Scratch::new();
        scratch.agent.teach("t", file(CASES).embed(DEFAULT_EMBEDDER), "label").await.unwrap();
        scratch
    }

    #[tokio::test]
    async fn texts_with_no_word_in_common_match_by_meaning() {
        let scratch = taught().await;
        let problems = file(
            "text\npickpockets took our purse\nplease reimburse this payment\nsoftware keeps freezing",
        );
        let agent = scratch.reopened().with_strategy("analogy").unwrap();
        let answers = agent.ask_all("t", problems).await.unwrap().answers;
        let found: Vec<_> = answers.iter().map(|answer| &answer.answer).collect();
        assert_eq!(json!(found), json!(["theft", "refund", "bug"]));

        let why = agent.why(answers[0].episode).await.unwrap();
        assert_eq!(json!(why.problem), json!({"text": "pickpockets took our purse"}));
        mentions(&why.to_string(), &["text$embedding by 0."]);
    }

    #[tokio::test]
    async fn a_problem_stays_the_same_whatever_it_was_embedded_with() {
        let scratch = taught().await;
        let alone = precedents(&scratch.agent, json!({"text": "I want my money back"})).await;
        assert_eq!(alone[0], (json!("refund"), 0.0));
        let again = scratch.teach(&format!("{CASES}{},long\n", "word ".repeat(900))).await.unwrap();
        assert_eq!((again.taught, again.skipped), (1, 3));

        let problems = file("text\nwhere is my parcel\nwhere is the bank");
        let episode = scratch.agent.ask_all("t", problems).await.unwrap().answers[0].episode;
        scratch.agent.feedback(episode, "post").await.unwrap();
        let answer = scratch.answer(json!({"text": "where is my parcel"})).await;
        assert_eq!(answer, json!(["post", "feedback"]));
    }

    #[tokio::test]
    async fn a_folder_serves_as_a_model_and_is_not_mixed_with_another() {
        let by_name = taught().await;
        let (owner, name) = hf_hub::split_id(DEFAULT_EMBEDDER);
        let cached = hf_hub::HFClientSync::new().unwrap().model(owner, name);
        let config = cached.download_file().filename("config.json").local_files_only(true).send();
        let cases = |folder: &std::path::Path| file(CASES).embed(folder.to_str().unwrap());
        let copy = cases(config.unwrap().parent().unwrap());
        refused(by_name.agent.teach("t", copy.clone(), "label").await, &[DEFAULT_EMBEDDER]);

        let by_folder = Scratch::new();
        let empty = cases(by_folder.folder.path());
        refused(by_folder.agent.teach("t", empty, "label").await, &["has no config.json"]);
        by_folder.agent.teach("t", copy, "label").await.unwrap();
        let problem = json!({"text": "please reimburse this payment"});
        let found = precedents(&by_folder.agent, problem.clone()).await;
        assert_eq!(found[0], precedents(&by_name.agent, problem).await[0]);
    }

    #[tokio::test]
    async fn only_a_model_that_is_named_is_downloaded_and_why_needs_none() {
        let scratch = taught().await;
        scratch.ask(json!({"text": "refund please"})).await;
        let cache = scratch.folder.path().join("cache");
        let mma = |args: &[&str]| {
            let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_mma"));
            command.args(args).env("MMA_MEMORY", scratch.path());
            command.env("HF_HOME", &cache).output().unwrap()
        };
        let errors = String::from_utf8(mma(&["ask", "t", "text=hello there"]).stderr).unwrap();
        mentions(&errors, &["not on this machine", &format!("--embed {DEFAULT_EMBEDDER}")]);
        assert!(mma(&["why", "last"]).status.success() && !cache.exists());
    }
}
