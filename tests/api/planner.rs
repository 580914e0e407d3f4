//! The partial-order planner, as a theory calls it.

use crate::{Scratch, mentions, refused, solutions};

const BLOCKS: &str = include_str!("../../theories/domains/blocks.mma");

/// The plan for some goals, with each step written `Action < Earlier`, or else why there is none.
async fn planned(operators: &str, state: &str, goals: &str) -> String {
    let telling = "told(State, Goals, Told) :- findall(operator(N, P), operator(N, P), All), plan(All, State, Goals, Plan),
        ( Plan = steps(Steps) -> findall(A < E, ( member(step(_, A, Ns), Steps), findall(B, ( member(N, Ns), member(step(N, B, _), Steps) ), E) ), Told) ; Told = Plan ).";
    let scratch = Scratch::with(&format!("{operators} {telling}")).await;
    let told = solutions(&scratch.agent, &format!("told([{state}], [{goals}], Told)")).await;
    told.unwrap_or_else(|error| error.to_string()).replace('\'', "")
}

#[tokio::test]
async fn the_sussman_anomaly_takes_three_moves_whichever_goal_is_first() {
    let state = "on(c, a), on(a, table), on(b, table), clear(c), clear(b)";
    for goals in ["on(a, b), on(b, c)", "on(b, c), on(a, b)"] {
        assert_eq!(
            planned(BLOCKS, state, goals).await,
            "[move(c, a, table) < [], move(b, table, c) < [move(c, a, table)], move(a, table, b) < [move(b, table, c)]]"
        );
    }
}

#[tokio::test]
async fn steps_are_only_ordered_where_they_must_be_and_what_holds_needs_none() {
    let state = "on(a, table), on(b, table), on(c, table), on(d, table), clear(a), clear(b), clear(c), clear(d)";
    let plan = planned(BLOCKS, state, "on(a, b), on(c, d), on(d, table)").await;
    assert_eq!(plan, "[move(a, table, b) < [], move(c, table, d) < []]");
    mentions(&planned(BLOCKS, state, "on(a, b), on(b, a)").await, &["no_plan("]);
}

#[tokio::test]
async fn each_kind_of_condition_is_met_in_its_own_way() {
    let operators = |condition: &str| {
        format!(
            "operator(paint, [todo(painted), {condition}, do(paint)]).
             operator(plaster, [todo(plastered), do(plaster)])."
        )
    };
    let (ordered, lacking) = (
        "[plaster < [], paint < [plaster]]",
        "no_plan(paint needs plastered, which does not hold)",
    );
    for (condition, alone, with_other) in [
        ("precond(plastered)", ordered, ordered),
        ("unsuperv(plastered)", lacking, ordered),
        ("use_when(plastered)", lacking, lacking),
    ] {
        let operators = operators(condition);
        assert_eq!(planned(&operators, "", "painted").await, alone, "{condition}");
        assert_eq!(planned(&operators, "", "painted, plastered").await, with_other, "{condition}");
        assert_eq!(planned(&operators, "plastered", "painted").await, "[paint < []]");
    }

    // The first binding of a query is given up once another step has to undo it beforehand.
    let tools =
        "operator(cut, [todo(cut), use_only_for_query(sharp(Tool)), unsuperv(dug), do(cut(Tool))]).
        operator(dig, [todo(dug), do(dig), deletes([sharp(spade)])]).";
    let state = "sharp(spade), sharp(saw)";
    assert_eq!(planned(tools, &format!("{state}, dug"), "cut").await, "[cut(spade) < []]");
    assert_eq!(planned(tools, state, "cut, dug").await, "[dig < [], cut(saw) < [dig]]");
}

#[tokio::test]
async fn a_choice_that_leads_nowhere_is_taken_back_and_what_stops_a_plan_is_named() {
    let hasty = "operator(hasty, [todo(dry), do(burn), deletes([whole])]).";
    let slow = "operator(slow, [todo(dry), do(wait)]).";
    assert_eq!(planned(&format!("{hasty} {slow}"), "whole", "dry").await, "[burn < []]");
    assert_eq!(planned(&format!("{hasty} {slow}"), "whole", "dry, whole").await, "[wait < []]");
    assert_eq!(planned(hasty, "whole", "dry, whole").await, "no_plan(hasty would undo whole)");
    assert_eq!(planned(slow, "", "warm").await, "no_plan(no operator achieves warm)");
    let warming = "operator(warming, [todo(dry), do(heat), adds([warm])]).";
    assert_eq!(planned(warming, "", "warm, dry").await, "[heat < []]");
    mentions(&planned(slow, "on(a, b)", "on(X, b), on(a, X)").await, &["no_plan("]);
    for (operator, told) in [
        ("[todo(dry), precond(dry)]", "no_plan(no operator achieves dry)"),
        ("[todo(X), precond(more(X, X))]", "gave_up("),
        ("[todo(dry), do(wait(_))]", "own leaves a variable in wait(_)"),
        ("[todo(dry), use_wen(x)]", "did you mean `use_when`"),
        ("[todo(dry), order([a < b])]", "in the operator own, no step is named a"),
        ("[todo(dry), steps([a: goal(x), b: goal(y)]), order([a < b, b < a])]", "before itself"),
        ("[todo(dry), use_when(5 > 3)]", "cannot use `>`"),
        ("[do(wait)]", "there is no todo(Goal)"),
    ] {
        mentions(&planned(&format!("operator(own, {operator})."), "", "dry").await, &[told]);
    }
    let scratch = Scratch::with(BLOCKS).await;
    refused(solutions(&scratch.agent, "blocks([on(_, a)], [], P)").await, &["a fact of a state"]);
}
