//! Macro-operators, PRODIGY's four learners and transformational analogy, with their perturbations.

use massive_memory::{Agent, Domain, Ending, Ground, Planned, Problems, Search, Theory};
use serde_json::{Value, json};

use crate::{Scratch, grounds, mentions, refused, replayed, solutions};

const ARM: &str = include_str!("../../theories/domains/arm.mma");
const ROCKET: &str = include_str!("../../theories/domains/rocket.mma");
const HANOI: &str = include_str!("../../theories/domains/hanoi.mma");
const MIRRORS: &str = include_str!("../../theories/domains/mirrors.mma");
const GEOMETRY: &str = include_str!("../../theories/domains/geometry.mma");

const FIRST: &str = "on(c, b); ontable(a); ontable(b); clear(a); clear(c); armempty";
const SECOND: &str = "on(e, c); on(d, b); ontable(a); ontable(b); ontable(c); clear(a); clear(d); clear(e); armempty";
const STACK_ON_B: &str = "action(arm, stack_on_b(X), [ontable(X), clear(X), clear(b), armempty, X \\= b], [on(X, b), not(ontable(X)), not(clear(b))]).";

/// An agent that plans in one domain.
struct Planner {
    scratch: Scratch,
    agent: Agent,
    domain: Domain,
}

fn problem(state: &str, goal: &str) -> Value {
    json!({"state": Vec::from_iter(state.split("; ")), "goal": Vec::from_iter(goal.split("; "))})
}

impl Planner {
    fn new(source: &str, strategy: &str) -> Planner {
        let (scratch, theory) = (Scratch::new(), Theory::read("domain.mma", source, 256).unwrap());
        Planner { agent: scratch.using(strategy), domain: Domain::theory(theory).unwrap(), scratch }
    }

    async fn plan(&self, state: &str, goal: &str) -> (Planned, Search) {
        let planned = self.agent.plan(&self.domain, problem(state, goal)).await.unwrap();
        let why = self.agent.why(planned.episode.unwrap()).await.unwrap();
        let Ground::Search(search) = &why.reasons[0].because[0].ground else { panic!("{why}") };
        (planned, Search::clone(search))
    }

    /// What is in force once it has learned from a problem.
    async fn practise(&self, state: &str, goal: &str) -> String {
        self.plan(state, goal).await;
        let learned = self.agent.practise(self.domain.task()).await.unwrap();
        format!("{}\n{}", self.agent.show(None).await.unwrap(), learned.reasons.join("\n"))
    }
}

fn steps(planned: &Planned) -> String {
    planned.plan.as_ref().unwrap().concat()
}

fn variant_b() -> String {
    let kept = ARM.lines().filter(|line| !line.contains("pickup(X)") && !line.contains(" stack("));
    kept.chain([STACK_ON_B]).collect::<Vec<_>>().join("\n")
}

#[tokio::test]
async fn a_plan_becomes_a_macro_that_solves_another_problem_in_one_step() {
    let planner = Planner::new(ARM, "macros");
    let learned = planner.practise(FIRST, "on(a, b)").await;
    let needs = "[on(A, B), clear(A), armempty, ontable(C), clear(C)]";
    mentions(
        &learned,
        &[
            &format!("macro([unstack(A, B), putdown(A), pickup(C), stack(C, B)], {needs}"),
            " ontable(A), ",
            "on(C, B)]",
        ],
    );
    let (planned, search) = planner.plan(SECOND, "on(a, c)").await;
    assert_eq!(steps(&planned), "(unstack e c)(putdown e)(pickup a)(stack a c)");
    assert_eq!((planned.expanded, search.advice.len()), (1, 1));
    assert_eq!(replayed(&planner.agent).await, [2, 2, 0, 0]);
}

#[tokio::test]
async fn a_constant_inside_an_operator_stays_in_its_macro() {
    let planner = Planner::new(&variant_b(), "macros");
    mentions(
        &planner.practise(FIRST, "on(a, b)").await,
        &["macro([unstack(A, b), putdown(A), stack_on_b(B)], [", "on(B, b)"],
    );
    assert_eq!(planner.plan(SECOND, "on(a, c)").await.0.outcome, Ending::NoPlan);
    let (planned, _) = planner.plan(SECOND, "on(a, b)").await;
    assert_eq!(
        (steps(&planned).as_str(), planned.expanded),
        ("(unstack d b)(putdown d)(stack_on_b a)", 1)
    );

    // Putting variables for the constants would promise this plan.
    let listed = |facts: &str| facts.replace(';', ",");
    let naive = format!(
        "actions_of(arm, _A), carry_out(planning(_A, [{}], []), [unstack(e, c), putdown(e), stack_on_b(a)], _R), N = _R.stuck",
        listed(SECOND)
    );
    assert_eq!(solutions(&planner.agent, &naive).await.unwrap(), "3");
}

#[tokio::test]
async fn a_macro_takes_no_binding_under_which_one_step_undoes_what_another_needs() {
    let table = "ontable(a); ontable(b); ontable(c); clear(a); clear(b); clear(c); armempty";
    for (steps, applies) in [
        ("pickup(a), stack(a, B), pickup(B), stack(B, c)", false),
        ("pickup(B), stack(B, c), pickup(a), stack(a, B)", true),
    ] {
        let planner = Planner::new(
            &format!("{ARM} advice(arm, macro([{steps}], [], [on(a, B), on(B, c)]))."),
            "macros",
        );
        let (planned, search) = planner.plan(table, "on(a, b); on(b, c)").await;
        assert_eq!(planned.plan.unwrap().concat(), "(pickup b)(stack b c)(pickup a)(stack a b)");
        assert_eq!((planned.expanded == 1, !search.advice.is_empty()), (applies, applies));
    }
}

#[tokio::test]
async fn a_goal_loop_is_explained_as_a_rule_that_rejects_its_operator() {
    let planner = Planner::new(&format!("{ARM} advice(arm, means_ends)."), "control_rules");
    let stacked = "on(a, b); ontable(b); clear(a); armempty";
    let (before, searched) = planner.plan(stacked, "holding(a)").await;
    let suggested = ":- strategy. :- extends(control_rules).
        resolve(rules, I, Texts) :- planning(arm, I.problem, P), traced(P, [], Rules), findall(R, ( member(Own, Rules), skolemised(Own, R) ), All), write_terms(All, Texts).";
    planner.agent.load([Theory::read("rules.mma", suggested, 256).unwrap()]).await.unwrap();
    let rules = planner
        .scratch
        .using("rules")
        .ask("arm", problem(stacked, "holding(a)"))
        .await
        .unwrap()
        .answer
        .unwrap();
    let rules: Vec<String> = rules
        .items()
        .iter()
        .map(|own| {
            own.as_str().unwrap().replace("'$variable'(0)", "X").replace("'$variable'(1)", "Y")
        })
        .collect();
    let reject = "reject(operator(pickup(X)), [current_goal(holding(X)), not(ontable(X))])";
    let sole = "select(operator(unstack(X, Y)), [current_goal(holding(X)), not(ontable(X))])";
    let success = "prefer(operator(unstack(X, Y)), operator('$variable'(2)), [current_goal(holding(X)), on(X, Y), clear(X), armempty])";
    mentions(&rules.join("\n"), &[reject, sole, success]);

    for rule in [reject, sole, &success.replace("'$variable'(2)", "_")] {
        let planner = Planner::new(&format!("{ARM} advice(arm, {rule})."), "prodigy");
        let (after, search) =
            planner.plan("on(k, j); ontable(j); clear(k); armempty", "holding(k)").await;
        assert_eq!(
            (steps(&before), steps(&after)),
            ("(unstack a b)".into(), "(unstack k j)".into())
        );
        assert!(search.method == "means_ends" && search.nodes < searched.nodes, "{search:?}");
        let (planned, search) = planner.plan("ontable(a); clear(a); armempty", "holding(a)").await;
        assert_eq!((steps(&planned).as_str(), search.advice.len()), ("(pickup a)", 0));
    }
}

#[tokio::test]
async fn the_control_rules_that_are_kept_shorten_a_means_ends_search() {
    let planner = Planner::new(&format!("{ARM} advice(arm, means_ends)."), "control_rules");
    let tower = "on(a, b); on(b, c); on(c, d); ontable(d); clear(a); armempty";
    let upturned = "on(b, a); on(c, b)";
    let before = planner.plan(tower, upturned).await.1;
    mentions(
        &planner.practise(tower, upturned).await,
        &[
            "arm_learned(select(operator(unstack(_, A)), [current_goal(clear(A)), not(holding(A))]))",
        ],
    );
    let after = planner.plan(tower, upturned).await.1;
    assert!(
        after.work < before.work && after.nodes < before.nodes && !after.advice.is_empty(),
        "{before:?} {after:?}"
    );
}

#[tokio::test]
async fn goals_that_interfere_are_ordered_and_the_rule_goes_when_the_operators_change() {
    let mut planner = Planner::new(ARM, "control_rules");
    let table = "ontable(a); ontable(b); ontable(c); ontable(d); clear(a); clear(b); clear(c); clear(d); armempty";
    mentions(
        &planner.practise(table, "on(a, b); on(b, c); on(c, d)").await,
        &["prefer(goal(on(A, _)), goal(on(_, A)), [])"],
    );
    let theory = |name, source: &str| Theory::read(name, source, 256).unwrap();
    assert_eq!(planner.agent.load([theory("rocket.mma", ROCKET)]).await.unwrap().warnings, [""; 0]);
    planner.domain = Domain::theory(theory("domain.mma", &variant_b())).unwrap();
    mentions(
        &planner.plan(FIRST, "on(a, b)").await.0.loaded.unwrap().warnings.concat(),
        &["is dropped"],
    );
}

#[tokio::test]
async fn only_what_saves_more_than_it_costs_is_kept() {
    // Over 100 tries, one rule saves 40 in a quarter of them for 2 a try, and the other 100 in one for 3.
    let weighing = ":- strategy. :- extends(utility).
        resolve(weigh, _, Kept-Verdicts-[Good, Bad]) :-
            utility(40, 0.25, 2, Good), utility(100, 0.01, 3, Bad), paying(measure, limits(0, 0), [[often, seldom, never]], Kept, Verdicts).
        measure(Items, _, cost(Work, Uses, none)) :-
            findall(use(100, Applied, Cost), ( member(Item, Items), rule(Item, _, Applied, Cost) ), Uses),
            aggregate_all(sum(Cost - Saving * Applied), ( member(Item, Items), rule(Item, Saving, Applied, Cost) ), Change), Work is 5000 + Change.
        rule(often, 40, 25, 200).  rule(seldom, 100, 1, 300).  rule(never, 0, 0, 100).";
    let scratch = Scratch::with(":- task(t, []).").await;
    scratch.agent.load([Theory::read("weighing.mma", weighing, 256).unwrap()]).await.unwrap();
    let told =
        scratch.using("weigh").ask("t", json!({})).await.unwrap().answer.unwrap().to_string();
    let verdicts = "[kept(often, utility(40, 0.25, 2)), dropped(seldom, utility(100, 0.01, 3)), dropped(never, unused)]";
    assert_eq!(told, format!("[often] - {verdicts} - [8.0, -2.0]"));
}

#[tokio::test]
async fn a_case_of_two_parcels_guides_three_with_one_flight_and_no_backtracking() {
    let planner = Planner::new(ROCKET, "derivational");
    let learned = planner.practise("at(p, a); at(q, a); rocket(a)", "at(p, b); at(q, b)").await;
    mentions(
        &learned,
        &[
            "[step(load(A, B), in(A), 3), step(fly, rocket(b), 3), step(unload(A, b), at(A, b), goal)], [before(fly, 1)]",
        ],
    );
    for (third, length) in [("at(z, a)", 7), ("in(z)", 6)] {
        let (planned, search) = planner
            .plan(
                &format!("{third}; at(x, a); at(y, a); rocket(a)"),
                "at(z, b); at(x, b); at(y, b)",
            )
            .await;
        assert_eq!(
            (search.steps.len(), search.nodes as usize, search.method.as_str()),
            (length, length, "advised")
        );
        assert_eq!(steps(&planned).matches("fly").count(), 1);
    }
}

#[tokio::test]
async fn a_recorded_failure_makes_a_step_wait_for_what_no_case_can_do_yet() {
    let wrapped = ROCKET.replace("[at(O, L), rocket(L)]", "[at(O, L), rocket(L), wrapped(O)]")
        + "action(rocket, wrap(O), [at(O, a)], [wrapped(O)]).";
    let mut methods = Vec::new();
    for failures in ["before(fly, 1)", ""] {
        let case = format!(
            "case(at(A, b), [at(A, a)], [step(load(A, a), in(A), 3), step(fly, rocket(b), 3), step(unload(A, b), at(A, b), goal)], [{failures}])"
        );
        let planner = Planner::new(&format!("{wrapped} advice(rocket, {case})."), "derivational");
        let (_, search) =
            planner.plan("at(x, a); at(y, a); wrapped(x); rocket(a)", "at(y, b); at(x, b)").await;
        assert_eq!(search.steps.len(), 6);
        methods.push(search.method);
    }
    assert_eq!(methods, ["advised", "heuristic"]);
}

#[tokio::test]
async fn the_discs_of_hanoi_are_levels_unless_an_operator_ties_two_together() {
    let swap = "action(hanoi, swap(P, Q), [on(small, P), on(medium, Q), P \\= Q], [on(small, Q), on(medium, P), not(on(small, P)), not(on(medium, Q))]).";
    let hierarchy = ":- strategy. :- extends(abstraction).
        resolve(levels, I, Discs) :- planning(hanoi, I.problem, planning(A, S, _)), hierarchy(A, S, Levels),
            findall(Own, ( member(Level, Levels), findall(D, member([on(D, _)], Level), All), sort(All, Own) ), Discs).";
    let (three, four) = ("small, medium, large", "small, medium, large, huge");
    for (discs, more, levels, lengths) in [
        (three, "", "[[large], [medium], [small]]", &[1, 3, 7][..]),
        (four, "", "[[huge], [large], [medium], [small]]", &[1, 3, 7, 15]),
        (three, swap, "[[large], [medium, small]]", &[]),
    ] {
        let planner = Planner::new(&(HANOI.replace(three, discs) + more), "abstraction");
        let [start, end] = [1, 3].map(|peg| {
            Vec::from_iter(discs.split(", ").map(|disc| format!("on({disc}, {peg})"))).join("; ")
        });
        let start = start + "; peg(1); peg(2); peg(3)";
        planner.practise(&start, &end).await;
        assert!(
            lengths.is_empty() || planner.plan(&start, &end).await.1.levels == lengths,
            "{discs}"
        );
        planner.agent.load([Theory::read("levels.mma", hierarchy, 256).unwrap()]).await.unwrap();
        let found =
            planner.scratch.using("levels").ask("hanoi", problem(&start, &end)).await.unwrap();
        assert_eq!(found.answer.unwrap().to_string(), levels);
    }
}

#[tokio::test]
async fn experiments_find_the_condition_that_an_operator_lacks() {
    let shop = "glass(g1); clean(g1); glass(g2); clean(g2); reflective(g2); parabolic(g2); cold(g2); glass(blank)";
    for (culprit, cure) in [("reflective", "strip"), ("cold", "warm")] {
        for strategy in ["experiment", "prodigy"] {
            let world = MIRRORS
                .replace("clean(X), not(reflective(X))", &format!("clean(X), not({culprit}(X))"));
            let planner = Planner::new(&world, strategy);
            let learned = planner.practise(shop, "polished(g2); polished(g1)").await;
            mentions(&learned, &[&format!("mirrors_learned(needs(polish(A), not({culprit}(A))))")]);
            assert!(
                learned.contains("experiments: 1") || learned.contains("experiments: 2"),
                "{learned}"
            );
            assert_eq!(learned.matches("mirrors_learned(needs").count(), 1);
            assert_eq!(
                steps(&planner.plan(shop, "polished(g2)").await.0),
                format!("({cure} g2)(polish g2)")
            );
        }
    }
}

#[tokio::test]
async fn a_change_that_was_not_predicted_becomes_an_effect() {
    let planner = Planner::new(
        &MIRRORS.replace(
            "not(reflective(X))], [polished(X)]",
            "not(reflective(X))], [polished(X), shiny(X)]",
        ),
        "experiment",
    );
    assert_eq!(planner.plan("glass(g3)", "shiny(g3)").await.0.outcome, Ending::NoPlan);
    mentions(
        &planner.practise("glass(g1); clean(g1)", "polished(g1)").await,
        &["causes(polish(A), shiny(A))"],
    );
    assert_eq!(steps(&planner.plan("glass(g3)", "shiny(g3)").await.0), "(wash g3)(polish g3)");

    let planner = Planner::new(ARM, "experiment");
    planner.plan(FIRST, "on(a, b)").await;
    refused(planner.agent.practise("arm").await, &["it needs a world"]);
}

/// The answer by analogy with one precedent, and the remarks on it.
async fn transformed(
    theory: &str,
    task: &str,
    precedent: Value,
    problem: Value,
) -> (String, String) {
    let scratch = Scratch::with(theory).await;
    scratch.agent.store(task, Problems::new([precedent]).unwrap(), "proof").await.unwrap();
    let answer = scratch.using("transformational").ask(task, problem).await.unwrap();
    assert_eq!(answer.precedents.len(), usize::from(answer.answer.is_some()));
    let remark =
        |ground| if let Ground::Remark { remark } = ground { remark + "\n" } else { String::new() };
    let lines = answer.answer.iter().flat_map(|all| all.items()).map(|line| line.as_str().unwrap());
    (
        Vec::from_iter(lines).join("; "),
        grounds(&scratch.agent, &answer).await.into_iter().map(remark).collect(),
    )
}

#[tokio::test]
async fn a_proof_about_segments_is_mapped_to_angles_checked_and_patched() {
    let old: Value =
        serde_json::from_str(include_str!("../../episodes/planning/segments.jsonl")).unwrap();
    let theory =
        format!("{GEOMETRY} :- dynamic inside/2. ray_between(P, Q, R) :- inside(Q, ang(P, R)).");
    let prove = async |third: &str| {
        let new = problem(
            &format!("ray_between(b, c, d); eq(ang(b, c), ang(d, e)){third}"),
            "eq(ang(b, d), ang(c, e))",
        );
        transformed(&theory, "proof", old.clone(), new).await
    };
    let start = "eq(ang(b, c), ang(d, e)); eq(ang(c, d), ang(c, d)); eq(plus(ang(b, c), ang(c, d)), plus(ang(c, d), ang(d, e)))";
    let (proof, remarks) = prove("; ray_between(c, d, e)").await;
    assert_eq!(proof, format!("{start}; eq(ang(b, d), ang(c, e))"));
    mentions(
        &remarks,
        &["seg - ang", "r - b", "o - c", "n - d", "y - e", "point_between - ray_between"],
    );

    let (proof, remarks) = prove("").await;
    assert_eq!(proof, "");
    mentions(&remarks, &["step 4, eq(ang(b, d), ang(c, e)), is invalid"]);

    let (proof, remarks) = prove("; inside(d, ang(c, e))").await;
    assert_eq!(proof, format!("{start}; ray_between(c, d, e); eq(ang(b, d), ang(c, e))"));
    mentions(&remarks, &["it inserts [ray_between(c, d, e)]"]);
}

#[tokio::test]
async fn a_plan_is_patched_by_inserting_deleting_and_reordering() {
    let adapt = async |steps: &str, state: &str| {
        let mut old = problem(FIRST, "on(a, b)");
        old["proof"] = Vec::from_iter(steps.split("; ")).into();
        transformed(ARM, "arm", old, problem(state, "on(x, y)")).await
    };
    let (good, like) = (
        "unstack(c, b); putdown(c); pickup(a); stack(a, b)",
        "on(z, y); ontable(x); ontable(y); clear(x); armempty",
    );
    let mapped = "unstack(z, y); putdown(z); pickup(x); stack(x, y)";
    let (plan, remarks) = adapt(good, &format!("{like}; on(w, z); clear(w)")).await;
    assert!(
        plan.starts_with("unstack(w, z); ")
            && plan.ends_with("stack(x, y)")
            && remarks.contains("it inserts"),
        "{plan}: {remarks}"
    );
    let (plan, remarks) =
        adapt("unstack(c, b); pickup(a); putdown(c); stack(a, b)", &format!("{like}; clear(z)"))
            .await;
    assert!(
        plan == mapped && remarks.contains("it moves putdown(z) before pickup(x)"),
        "{plan}: {remarks}"
    );
    let (plan, remarks) = adapt(good, "ontable(x); ontable(y); clear(x); clear(y); armempty").await;
    assert!(
        plan == "pickup(x); stack(x, y)" && remarks.contains("it deletes"),
        "{plan}: {remarks}"
    );
}

#[tokio::test]
async fn malformed_operators_advice_and_problems_are_named() {
    for (more, state, wanted) in [
        (
            "action(arm, drop(X), [not(holding(X))], [ontable(X)]).",
            FIRST,
            "in the action drop: a variable is in no condition",
        ),
        ("action(arm, drop(X), [holding(X), X > 1], []).", FIRST, "cannot use `>`"),
        ("advice(arm, shun(pickup(_))).", FIRST, "it is not one of select("),
        ("advice(arm, prefer(goal(a), operator(_), [])).", FIRST, "choices of two kinds"),
        ("advice(arm, budget(0)).", FIRST, "it is not one of select("),
        (
            "advice(arm, reject(operator(O), [])) :- O = pikup(_).",
            FIRST,
            "no operator pikup/1; did you mean `pickup`?",
        ),
        ("advice(arm, reject(goal(G), [top_goal(G)])).", FIRST, "not for a whole literal"),
        ("action(arm, wait(N), [], []) :- member(M, [1, x]), N is M + 1.", FIRST, "domain.mma:"),
        ("", "on(A, b)", "`on(A, b)` has a variable"),
        ("", "on(a, b", "cannot be read"),
        ("", "not(on(a, b))", "a state lists only the facts that hold"),
    ] {
        let planner = Planner::new(&format!("{ARM} {more}"), "prodigy");
        refused(planner.agent.plan(&planner.domain, problem(state, "on(a, b)")).await, &[wanted]);
    }
    let planner = Planner::new(ARM, "prodigy");
    refused(planner.agent.plan(&planner.domain, json!({"state": []})).await, &["has no `goal`"]);
    let episode = planner.plan(FIRST, "holding(a)").await.0.episode.unwrap();
    planner.agent.feedback(episode, ["(unstack c b)", "putdown(c)", "(PICKUP a)"]).await.unwrap();
    assert_eq!(
        planner
            .agent
            .plan(&planner.domain, problem(FIRST, "holding(a)"))
            .await
            .unwrap()
            .plan
            .unwrap()
            .len(),
        3
    );
    planner.agent.feedback(episode, ["unstack(c, b)", "pickup(a)"]).await.unwrap();
    refused(
        planner.agent.plan(&planner.domain, problem(FIRST, "holding(a)")).await,
        &["by feedback", "step 2 cannot be taken"],
    );
}

#[tokio::test]
async fn a_rule_may_give_thousands_of_actions_and_a_misspelt_fact_is_pointed_out() {
    let chain = ":- task(walk, [strategy(prodigy)]). action(walk, go(I), [at(I)], [at(J), not(at(I))]) :- between(1, 1100, I), J is I + 1.";
    let planner = Planner::new(chain, "prodigy");
    assert_eq!(planner.plan("at(1040)", "at(1050)").await.1.steps.len(), 10);
    let (planned, _) = planner.plan("att(1)", "at(2)").await;
    assert_eq!(
        (planned.outcome, planned.remarks.concat().contains("att(1)")),
        (Ending::NoPlan, true)
    );
}

#[tokio::test]
async fn no_repair_is_made_for_a_cause_that_is_no_suspect() {
    let world = MIRRORS.replace("clean(X), not(reflective(X))", "clean(X), daylight(shop)");
    let planner = Planner::new(&world, "experiment");
    planner.plan("glass(g1); clean(g1); daylight(shop)", "polished(g1)").await;
    let learned =
        planner.practise("glass(g2); clean(g2); parabolic(g2); glass(blank)", "polished(g2)").await;
    assert!(
        !learned.contains("needs(")
            && learned.contains("polish(g2) did nothing, and no experiment"),
        "{learned}"
    );
}

#[tokio::test]
async fn a_wrong_repair_loses_no_plan_and_goes_once_the_world_contradicts_it() {
    let shrinking =
        "really(wash(X), [glass(X)], [clean(X), when([thin(X)], [not(whole(X))])]).\nreally(polish";
    let mut planner = Planner::new(&MIRRORS.replace("really(polish", shrinking), "prodigy");
    let repair = "mirrors_learned(causes(wash(A), not(whole(A))))";
    mentions(&planner.practise("glass(a); thin(a); whole(a)", "clean(a)").await, &[repair]);
    let (thick, goal) = ("glass(b); whole(b)", "clean(b); whole(b)");
    let planned = planner.agent.plan(&planner.domain, problem(thick, goal)).await.unwrap();
    assert!(
        steps(&planned) == "(wash b)" && planned.remarks.concat().contains("may fail"),
        "{planned:?}"
    );
    let learned = planner.practise(thick, goal).await;
    assert!(!learned.contains(repair) && learned.contains("wash(b) contradicted"), "{learned}");

    planner
        .practise(
            "glass(g); clean(g); glass(h); clean(h); reflective(h)",
            "polished(g); polished(h)",
        )
        .await;
    let source = MIRRORS.replace("clean(X), not(reflective(X))", "clean(X)");
    planner.domain = Domain::theory(Theory::read("domain.mma", &source, 256).unwrap()).unwrap();
    mentions(&planner.plan(thick, goal).await.0.loaded.unwrap().warnings.concat(), &["is dropped"]);
}

#[tokio::test]
async fn a_line_of_a_proof_means_what_it_does_to_the_solver() {
    let prove = async |rules: &str, more: &str, goal: &str| {
        let theory = format!(
            ":- task(proof, [strategy(transformational)]). :- dynamic bird/1, penguin/1. {rules}"
        );
        let mut old = problem("bird(a)", "flies(a)");
        old["proof"] = json!(["flies(a)"]);
        transformed(&theory, "proof", old, problem(&format!("bird(b){more}"), goal)).await.0
    };
    for rules in [
        "flies(X) :- penguin(X), !, fail. flies(X) :- bird(X).",
        "flies(X) :- bird(X), \\+ penguin(X), ( 1 =:= 2 ; member(X, [a, b]) ).",
    ] {
        assert_eq!(prove(rules, "", "flies(b)").await, "flies(b)");
        assert_eq!(prove(rules, "; penguin(b)", "flies(b)").await, "");
        assert_eq!(prove(rules, "", "not(flies(b))").await, "");
    }
}
