//! Applies one write, inside the transaction of its commit.

use rusqlite::Connection;

use super::agents::Agent;
use super::failure::{Attempt, Failure};
use super::{log, segments};
use crate::memory::{Change, Committed, Expiry, Later, Part, Usage, Write};

pub fn apply(connection: &Connection, write: &Write) -> Attempt<Committed> {
    let found = Agent::find(connection, &write.agent)?;
    let mut agent = found.unwrap_or_else(|| Agent::new(&write.agent, 0));
    let (now, seen) = (agent.head, write.seen);
    if now.removals != seen.removals {
        return Ok(Committed::Stale);
    }
    let behind = || Failure::other("the memory was replaced by an older one while it was open");
    let shift = now.position.checked_sub(seen.position).ok_or_else(behind)?;
    let unseen = |agent: &Agent| {
        log::blocks(connection, agent, &Part::All, seen.position, now.position, u64::MAX)
    };
    match &write.change {
        Change::Append { version: Some(_), .. }
        | Change::Expire(Expiry { version: Some(_), .. })
            if now.version != seen.version =>
        {
            return Ok(Committed::Stale);
        }
        Change::Append { blocks, version } => {
            blocks
                .iter()
                .try_for_each(|block| log::append(connection, &mut agent, block, shift))?;
            agent.head.version = version.map_or(now.version, |position| position + shift);
        }
        Change::Erase { blocks, mark, later } => {
            let mut more = Vec::new();
            for block in unseen(&agent)? {
                match later(&block)? {
                    Later::Keep => {}
                    Later::Replace(block) => more.push(block),
                    Later::Conflict => return Ok(Committed::Stale),
                }
            }
            for block in blocks.iter().chain(&more) {
                log::replace(connection, &mut agent, block)?;
            }
            mark.iter().try_for_each(|block| log::append(connection, &mut agent, block, shift))?;
            segments::clear(connection, &agent)?;
            agent.head.removals += 1;
        }
        Change::Expire(Expiry { blocks, chains, bytes, time, later, mark, version }) => {
            agent.head.usage.bytes = *bytes;
            for block in unseen(&agent)? {
                if !matches!(later(&block)?, Later::Keep) {
                    return Ok(Committed::Stale);
                }
                agent.head.usage.bytes += block.bytes();
            }
            if !blocks.is_empty() {
                log::supplant(connection, &mut agent, blocks, chains)?;
                mark.iter()
                    .try_for_each(|block| log::append(connection, &mut agent, block, shift))?;
                segments::clear(connection, &agent)?;
                agent.head.version = version.map_or(now.version, |position| position + shift);
                agent.head.removals += 1;
            }
            let (bytes, swept_position) = (agent.head.usage.bytes, agent.head.position);
            agent.head.usage =
                Usage { bytes, swept_bytes: bytes, swept_position, swept_time: *time };
        }
        Change::Delete => {
            connection.execute("DELETE FROM log WHERE agent = ?", [agent.id])?;
            segments::clear(connection, &agent)?;
            hand_on_forks(connection, &agent)?;
            agent = Agent::new(&agent.name, now.removals + 1);
        }
        Change::Fork(source) => {
            let source = Agent::find(connection, source)?;
            let Some(source) = source.filter(|from| from.head.position > 0 && now.position == 0)
            else {
                return Ok(Committed::Stale);
            };
            log::copy(connection, &source, connection, &mut agent)?;
            agent.fork_of = Some((source.name, source.head.position));
        }
        Change::Segments { series, segments } => {
            segments::save(connection, &agent, series, segments)?;
        }
    }
    agent.save(connection)?;
    Ok(Committed::Shifted(shift))
}

/// Makes an agent's forks those of what it was forked from.
fn hand_on_forks(connection: &Connection, gone: &Agent) -> Attempt<()> {
    for mut fork in Agent::all(connection)? {
        if let Some((_, at)) = fork.fork_of.take_if(|(source, _)| *source == gone.name) {
            fork.fork_of = gone.fork_of.clone().map(|(source, shared)| (source, shared.min(at)));
            fork.save(connection)?;
        }
    }
    Ok(())
}
