//! The sample of each stored format in `tests/formats`, and the export that was made of it then.

use serde_json::json;

use crate::{Scratch, exported, imported, replayed};

#[tokio::test]
async fn a_memory_of_each_format_opens_whole_and_replays() {
    let scratch = Scratch::with("t(_, any).").await;
    let heading = exported(&scratch.agent).await.lines().next().map(serde_json::from_str);
    let heading: serde_json::Value = heading.unwrap().unwrap();
    for format in 1..=heading["export"].as_u64().unwrap() {
        let sample = format!("{}/tests/formats/{format}", env!("CARGO_MANIFEST_DIR"));
        let (old, export) =
            (Scratch::new(), std::fs::read_to_string(format!("{sample}.jsonl")).unwrap());
        std::fs::write(old.path(), std::fs::read(format!("{sample}.db")).unwrap()).unwrap();
        let verified = old.agent.memory().verify().await.unwrap().sound().unwrap();
        assert_eq!((verified.entries as usize, verified.segments), (export.lines().count() - 1, 1));

        let (_folder, copy) = imported(&export).await;
        assert!(exported(&old.agent).await == exported(&copy).await, "format {format}");
        for agent in [&old.agent, &copy] {
            assert_eq!(replayed(agent).await, [28, 28, 0, 0], "format {format}");
            let reply = agent.ask("odd", json!({"n": 8})).await.unwrap();
            assert_eq!(json!(reply.answer), 0);
            agent.feedback(reply.episode, 0).await.unwrap();
        }
    }
}
