//! The writer actor. Writes that arrive while one commit is syncing share the next.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;

use crate::memory::{Committed, Store, StoreError, Write};

const MAILBOX: usize = 1024;

type Reply = oneshot::Sender<Result<Committed, StoreError>>;

/// The actor finishes what it has accepted, and ends when the last of these is dropped.
#[derive(Clone)]
pub struct Writer(mpsc::Sender<(Write, Reply)>);

impl Writer {
    pub fn spawn(store: Arc<dyn Store>) -> Writer {
        let (sender, mut mailbox) = mpsc::channel(MAILBOX);
        tokio::spawn(async move {
            let mut group = Vec::new();
            while mailbox.recv_many(&mut group, MAILBOX).await > 0 {
                let (writes, replies): (Vec<Write>, Vec<Reply>) = group.drain(..).unzip();
                let span = tracing::info_span!("commit", writes = writes.len());
                let results = store.commit(writes).instrument(span).await;
                for (index, reply) in replies.into_iter().enumerate() {
                    // A caller that has stopped waiting still gets its write, but not the reply.
                    drop(reply.send(
                        results.as_ref().map(|results| results[index]).map_err(Clone::clone),
                    ));
                }
            }
        });
        Writer(sender)
    }

    /// Success means that the write is on disk. After a failure it is absent or, if only the sync
    /// failed and the process then died, whole.
    pub async fn commit(&self, write: Write) -> Result<Committed, StoreError> {
        let (reply, result) = oneshot::channel();
        drop(self.0.send((write, reply)).await);
        result.await.unwrap_or_else(|_| {
            Err(StoreError::Failed(
                "the runtime that the memory was opened in has shut down".into(),
            ))
        })
    }
}
