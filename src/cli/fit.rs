//! What a task has learned and the accuracy to expect, worded for people.

use massive_memory::{Fit, Text};

use crate::report::{counted, rounded};

/// With fewer cases than this, an accuracy is little more than a guess.
const FEW: usize = 100;

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn describe(fit: &Fit, theory: &Text) -> String {
    let listed = |each: &[(Text, f64)], show: fn(f64) -> String| {
        each.iter()
            .take(5)
            .map(|(name, share)| format!("{name} {}", show(*share)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut lines = vec![
        format!(
            "Learned from {}. `mma show {}` prints the details.",
            counted(fit.precedents, "precedent"),
            shlex::try_quote(theory).unwrap_or_default()
        ),
        format!("  models      {}", listed(&fit.models, percent)),
    ];
    if !fit.fields.is_empty() {
        lines.push(format!("  weights     {}", listed(&fit.fields, |weight| weight.to_string())));
    }
    if fit.rules > 0 {
        lines.push(format!(
            "  rules       {}, which give {} of the answers",
            fit.rules,
            percent(fit.by_rule)
        ));
    }
    if fit.outdated > 0 {
        lines.push(format!(
            "  outdated    {}, which later ones contradict",
            counted(fit.outdated, "precedent")
        ));
    }
    lines.join("\n") + "\n" + &expected(fit)
}

/// For a model that was not fitted again.
pub fn earlier(fit: &Fit) -> String {
    let precedents = counted(fit.precedents, "precedent");
    format!(
        "New precedents count at once. The model of {precedents} stays until more have come, or `mma learn`.\n{}",
        expected(fit)
    )
}

pub fn expected(fit: &Fit) -> String {
    let cases = format!(
        "on {}{}",
        counted(fit.measured, "case"),
        if fit.measured < FEW { ", which is few" } else { "" }
    );
    let mut lines = vec![match (fit.accuracy, fit.mean_error, fit.baseline) {
        (Some(accuracy), _, Some(baseline)) => format!(
            "On new problems, expect about {:.1}% right, as measured {cases}. The commonest answer would get {:.1}%.",
            accuracy * 100.0,
            baseline * 100.0
        ),
        (_, Some(error), Some(baseline)) => format!(
            "On new problems, expect a mean error of about {}, as measured {cases}. The median would have {}.",
            rounded(error),
            rounded(baseline)
        ),
        _ => "Its accuracy is not known, since feedback on a few answers is no fair sample.".into(),
    }];
    if let Some((share, measure)) = fit.repeats.zip(fit.on_repeats) {
        let measure = match fit.accuracy {
            Some(_) => format!("about {:.1}% right", measure * 100.0),
            None => format!("a mean error of about {}", rounded(measure)),
        };
        let line = format!(
            "{} of the precedents repeat a problem. On problems that it has seen, expect {measure}.",
            percent(share)
        );
        lines.insert(usize::from(share < 0.5), line);
    }
    let promises = fit.coverage.iter().filter(|(_, share)| *share > 0.0);
    let promises: Vec<String> =
        promises.map(|(rate, share)| format!("{} at {rate}", percent(*share))).collect();
    if !promises.is_empty() {
        lines.push(format!("With --max-error it would answer {}.", promises.join(", ")));
    }
    lines.join("\n")
}
