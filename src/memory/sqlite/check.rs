//! Checks all that the file holds, short of decoding it, and makes its indexes again.

use std::collections::BTreeSet;

use rusqlite::{Connection, Row, TransactionBehavior};

use super::agents::{Agent, names};
use super::failure::{Attempt, survived};
use super::file::{Access, File};
use super::log;
use crate::memory::{Checked, Damage, Part};

pub fn check(file: &File) -> Attempt<Option<Checked>> {
    let whole = |connection: &mut Connection| sweep(&*connection.transaction()?);
    let with_header = |connection: &mut Connection| {
        let mut checked = whole(connection)?;
        checked.damage.extend(file.is_barred()?.then(|| Damage::new("its header forbids writing")));
        Ok(checked)
    };
    // A connection of its own has no pages left over from before the damage.
    let first = match survived(file.afresh().with(Access::Read, with_header))? {
        Ok(checked) => return Ok(checked),
        Err(damage) => damage,
    };
    // That the file cannot be opened is the finding. Anything more only tells whom it concerns.
    let mut checked = file.salvage().and_then(|mut open| whole(&mut open)).unwrap_or_default();
    checked.agents.clear();
    checked.damage.retain(|damage| *damage != first);
    checked.damage.push(first);
    Ok(Some(checked))
}

/// Drops the segments and makes the indexes again, unless damage is then left.
pub fn reset(connection: &mut Connection) -> Attempt<Vec<Damage>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch("REINDEX; DELETE FROM segments")?;
    let Checked { damage, .. } = sweep(&transaction)?;
    if damage.is_empty() {
        transaction.commit()?;
    }
    Ok(damage)
}

fn sweep(connection: &Connection) -> Attempt<Checked> {
    let (mut checked, mut ids) = (Checked::default(), BTreeSet::new());
    let Checked { agents, damage } = &mut checked;
    for name in survived(names(connection))?.map_err(|found| damage.push(found)).unwrap_or_default()
    {
        ids.insert(Agent::new(&name, 0).id);
        let whole = |agent: Agent| Ok((agent_log(connection, &agent)?, agent));
        match survived(Agent::named(connection, &name).and_then(whole))? {
            Ok((found, agent)) if found.is_empty() => agents.extend(agent.listed()),
            Ok((found, _)) => damage.extend(found),
            Err(found) => damage.push(Damage { agent: Some(name.into()), ..found }),
        }
    }
    for found in [strays(connection, &ids), structure(connection)] {
        damage.extend(survived(found)?.unwrap_or_else(|damage| vec![damage]));
    }
    Ok(checked)
}

fn agent_log(connection: &Connection, agent: &Agent) -> Attempt<Vec<Damage>> {
    let gaps = log::gaps(connection, agent)?;
    for task in agent.tips.keys().filter(|_| gaps.is_empty()) {
        let (part, mut after) = (Part::Evidence(task.clone()), 0);
        let next = |after| log::blocks(connection, agent, &part, after, u64::MAX, log::PIECE);
        while let Some(last) = next(after)?.last() {
            after = last.last();
        }
    }
    Ok(gaps)
}

/// Blocks that belong to no agent.
fn strays(connection: &Connection, known: &BTreeSet<i64>) -> Attempt<Vec<Damage>> {
    let mut statement = connection.prepare("SELECT DISTINCT agent FROM log")?;
    let owners = statement.query_map([], |row| row.get(0))?.collect::<Result<BTreeSet<_>, _>>()?;
    let stray = Damage::new("the log has blocks that belong to no agent");
    Ok((!owners.is_subset(known)).then_some(stray).into_iter().collect())
}

/// What SQLite finds wrong with its own pages and indexes.
fn structure(connection: &Connection) -> Attempt<Vec<Damage>> {
    let mut found = Vec::new();
    connection.pragma(None, "integrity_check", 10, |row: &Row| {
        let report = String::from_utf8_lossy(row.get_ref(0)?.as_bytes().unwrap_or_default());
        let lines = report.lines().filter(|line| *line != "ok" && !line.starts_with("***"));
        found.extend(lines.map(|line| Damage::new(format!("SQLite's own check fails: {line}"))));
        Ok(())
    })?;
    Ok(found)
}
