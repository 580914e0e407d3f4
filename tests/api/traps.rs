//! The fork and the skewer, each learned from one lost game.

use std::collections::BTreeSet;

use massive_memory::{Agent, Problems, Theory};
use serde_json::{Value, json};

use crate::{Scratch, mentions, refused, replayed};

const NOUGHTS: &str = include_str!("../../theories/domains/noughts.mma");
const CHESS: &str = include_str!("../../theories/domains/chess.mma");
const FORK: &str = include_str!("../../episodes/planning/fork.json");
const SKEWER: &str = include_str!("../../episodes/planning/skewer.json");

/// Strategies that list each move which matches a trap, and each which matches its pattern alone.
const MATCHING: &str = ":- strategy. :- extends(traps).
    resolve(matching, I, Moves) :- at(I, Game, Traps, Position, P), findall(M, springs(Game, Traps, Position, P, M, _), Moves).
    resolve(patterned, I, Moves) :- at(I, Game, [Trap], Position, P),
        findall(M, ( legal(Game, Position, P, M, Next), Trap = trap(P, M, Pattern, _), once(true_at(Next, Pattern)) ), Moves).
    at(I, Game, Traps, Position, I.problem.player) :- game(I.task, Game), findall(T, learned(I.task, T), Traps), facts(I.problem, Position).";

type Board = [u8; 9];

async fn player(rules: &str) -> Scratch {
    let scratch = Scratch::with(rules).await;
    scratch.agent.load([Theory::read("matching.mma", MATCHING, 256).unwrap()]).await.unwrap();
    scratch
}

async fn answer(agent: &Agent, task: &str, problem: &Value) -> String {
    agent.ask(task, problem).await.unwrap().answer.unwrap().to_string().replace('\'', "")
}

fn to_move(board: &Board) -> u8 {
    b"xo"[board.iter().filter(|cell| **cell != b'.').count() % 2]
}

fn is_won(board: &Board) -> bool {
    let lines =
        [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]];
    lines.iter().any(|line| {
        board[line[0]] != b'.' && line.iter().all(|cell| board[*cell] == board[line[0]])
    })
}

fn after(mut board: Board, cell: usize) -> Board {
    board[cell] = to_move(&board);
    board
}

fn moves(board: Board) -> impl Iterator<Item = Board> {
    (0..9).filter(move |cell| board[*cell] == b'.').map(move |cell| after(board, cell))
}

/// Whether whoever has just moved can force a win.
fn is_forced(board: Board) -> bool {
    is_won(&board)
        || (board.contains(&b'.')
            && moves(board).all(|reply| !is_won(&reply) && moves(reply).any(is_forced)))
}

fn position(board: &Board) -> Value {
    let fact = |(cell, mark): (usize, &u8)| match mark {
        b'.' => format!("empty({cell})"),
        _ => format!("mark({cell}, {})", *mark as char),
    };
    json!({"$facts": Vec::from_iter((1..).zip(board).map(fact)), "player": to_move(board) as char})
}

#[tokio::test(flavor = "multi_thread")]
async fn the_fork_matches_656_moves_all_forced_wins_and_needs_its_proviso() {
    let scratch = player(NOUGHTS).await;
    assert_eq!(
        answer(&scratch.agent, "noughts", &serde_json::from_str(FORK).unwrap()).await,
        "won(x)"
    );
    let (mut boards, mut open) = (BTreeSet::new(), vec![[b'.'; 9]]);
    while let Some(board) = open.pop() {
        if !is_won(&board) && board.contains(&b'.') && boards.insert(board) {
            open.extend(moves(board));
        }
    }
    assert_eq!(boards.len(), 4520);
    for (strategy, wanted) in [("matching", (656, 0)), ("patterned", (1184, 528))] {
        let found = scratch
            .using(strategy)
            .ask_all("noughts", Problems::new(boards.iter().map(position)).unwrap())
            .await
            .unwrap();
        let mut forced = Vec::new();
        for (board, found) in boards.iter().zip(json!(found.answers).as_array().unwrap()) {
            let cells = found["answer"]
                .as_array()
                .unwrap()
                .iter()
                .map(|own| own["args"][0].as_u64().unwrap());
            forced.extend(cells.map(|cell| is_forced(after(*board, cell as usize - 1))));
        }
        assert_eq!((forced.len(), forced.iter().filter(|own| !**own).count()), wanted);
    }
}

#[tokio::test]
async fn the_fork_is_set_and_avoided_once_it_has_been_learned() {
    let scratch = player(NOUGHTS).await;
    let both = async || {
        let [attack, defence] = [b"...oox.x.", b"..x.o.x.."].map(position);
        [
            answer(&scratch.agent, "noughts", &attack).await,
            answer(&scratch.agent, "noughts", &defence).await,
        ]
    };
    assert_eq!(both().await, ["play(1)", "play(1)"]);
    answer(&scratch.agent, "noughts", &serde_json::from_str(FORK).unwrap()).await;
    assert_eq!(both().await, ["play(9)", "play(2)"]);
    assert_eq!(replayed(&scratch.agent).await, [5, 5, 0, 0]);
}

#[tokio::test]
async fn it_walks_back_for_as_long_as_the_replies_were_forced() {
    let (scratch, mut game) = (player(NOUGHTS).await, position(b"........."));
    game["moves"] = json!([1, 2, 5, 9, 7, 3, 4].map(|cell| format!("play({cell})")));
    answer(&scratch.agent, "noughts", &game).await;
    assert_eq!(
        scratch
            .agent
            .show(Some("noughts.learned"))
            .await
            .unwrap()
            .matches("noughts_learned(trap(")
            .count(),
        2
    );
    let chosen = answer(&scratch.agent, "noughts", &position(b".....o..x")).await;
    assert!(
        is_forced(after(*b".....o..x", chosen[5..6].parse::<usize>().unwrap() - 1)),
        "{chosen}"
    );
    game["moves"] = json!(["play(1)", "play(1)"]);
    refused(scratch.agent.ask("noughts", &game).await, &["play(1) is not a legal move of o"]);
}

fn pieces(player: &str, pieces: &str) -> Value {
    let fact = |piece: &str| {
        let kinds = ["king", "queen", "rook", "bishop"];
        let kind = kinds.iter().find(|own| own[..1].eq_ignore_ascii_case(&piece[..1])).unwrap();
        format!(
            "at({}, {}, {kind})",
            &piece[1..],
            if piece.starts_with(char::is_uppercase) { "white" } else { "black" }
        )
    };
    json!({"$facts": Vec::from_iter(pieces.split(' ').map(fact)), "player": player})
}

#[tokio::test]
async fn a_skewer_by_a_bishop_is_seen_for_a_rook_and_not_where_there_is_an_escape() {
    let scratch = player(CHESS).await;
    answer(&scratch.agent, "chess", &serde_json::from_str(SKEWER).unwrap()).await;
    let rule = "at(E, D, king), opponent(chess, D, A), slides(B, F), along(C, F, E), \\+ blocked(C, F, E), along(C, F, G), along(E, F, G), at(G, D, H), outranks(H, B)]";
    mentions(
        &scratch.agent.show(Some("chess.learned")).await.unwrap(),
        &[rule, "\\+ guards(D, G)"],
    );
    for (board, wanted) in [
        ("Ke4 Qh7 ka1 ba4", "[move(bishop, a4, c2)]"),
        ("Ke4 Qe8 ka1 rh1", "[move(rook, h1, e1)]"),
        ("Ke4 Qf5 ka1 ba4", "[]"),
        ("Ke4 Qh7 Rc8 ka1 ba4", "[]"),
        // A rook can block, and the king's flight can uncover a check.
        ("Ke4 Qh7 Rh3 ka1 ba4", "[]"),
        ("Ke4 Qh7 Re8 ke1 ba4", "[]"),
    ] {
        assert_eq!(
            answer(&scratch.using("matching"), "chess", &pieces("black", board)).await,
            wanted,
            "{board}"
        );
    }
}

#[tokio::test]
async fn the_skewer_is_set_and_avoided_once_it_has_been_learned() {
    let scratch = player(CHESS).await;
    let (attack, defence) =
        (pieces("black", "Ke4 Qe8 ka1 rh1"), pieces("white", "Ke3 Qh7 ka1 ba4"));
    assert_ne!(answer(&scratch.agent, "chess", &attack).await, "move(rook, h1, e1)");
    assert_eq!(answer(&scratch.agent, "chess", &defence).await, "move(king, e3, e4)");
    answer(&scratch.agent, "chess", &serde_json::from_str(SKEWER).unwrap()).await;
    assert_eq!(answer(&scratch.agent, "chess", &attack).await, "move(rook, h1, e1)");
    assert_ne!(answer(&scratch.agent, "chess", &defence).await, "move(king, e3, e4)");
}

#[tokio::test]
async fn a_game_of_numbers_is_learned_too_past_a_game_that_cannot_be_played() {
    let nim = ":- task(nim, [strategy(traps)]). :- dynamic heap/1. opponent(nim, a, b). opponent(nim, b, a).
        move(nim, _, take(N), [heap(Left), not(heap(Size))]) :- heap(Size), between(1, 3, N), N =< Size, Left is Size - N.
        wins(nim, _, take(N)) :- heap(N), N =< 3.";
    let scratch = player(nim).await;
    let game = |size: u8, moves: &[u8]| json!({"$facts": [format!("heap({size})")], "player": "a", "moves": Vec::from_iter(moves.iter().map(|own| format!("take({own})")))});
    let mut cheated = game(9, &[7]);
    cheated["best"] = json!("none");
    scratch.agent.store("nim", Problems::new([cheated]).unwrap(), "best").await.unwrap();
    assert_eq!(answer(&scratch.agent, "nim", &game(5, &[1, 1, 3])).await, "won(a)");
    assert_eq!(answer(&scratch.using("matching"), "nim", &game(7, &[])).await, "[take(3)]");
    refused(scratch.agent.ask("nim", game(3, &[3, 1])).await, &["after a has won"]);
    refused(scratch.agent.ask("nim", json!({"player": "z"})).await, &["z is not a player"]);
}
