//! A backup of a running daemon, as a stream.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, stream};
use tokio::sync::{Semaphore, mpsc};

use super::{Call, Registry};
use crate::model::{Code, Error, Result};

/// Each takes a thread, and keeps the pages that it reads from being used again.
static BACKUPS: Semaphore = Semaphore::const_new(2);

/// Waits for the reader, so that memory holds only a piece or two.
struct Pipe(mpsc::Sender<Result<Bytes>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Registry {
    /// For an administrator. It ends with an error if the log is damaged, or once the token is revoked.
    pub fn backup(self: Arc<Self>, call: &Call) -> Result<impl Stream<Item = Result<Bytes>> + Send + use<>> {
        self.reader(call)?.administrator()?;
        let permit = BACKUPS.try_acquire().map_err(|_| Error::busy("two backups are under way, which is the limit"))?;
        let (sender, mut pieces) = mpsc::channel(1);
        let stored = self.stored.clone();
        tokio::task::spawn_blocking(move || {
            let _permit = permit;
            let gone = |_| Error::new(Code::Stopping, "the backup's reader has gone");
            if let Err(error) = stored.log.write_backup(Pipe(sender.clone()), &|_, _| (), &gone) {
                tracing::warn!(%error, "a backup was not finished");
                let _ = sender.blocking_send(Err(error));
            }
        });
        let identity = call.identity();
        Ok(stream::poll_fn(move |context| match self.call_again(&identity) {
            Ok(_) => pieces.poll_recv(context),
            Err(error) => Some(Err(error)).into(),
        }))
    }
}
