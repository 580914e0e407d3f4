//! Texts, vectors and embeddings.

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
