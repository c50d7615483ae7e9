//! A connection that fails once its peer stops reading. No timer or budget is touched until a write has to wait.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Sleep;

use crate::server::http::budget::{ANSWERS, Share};

pub struct Paced<S> {
    stream: S,
    patience: Duration,
    /// The most that was offered since the last flush. An answer stays in memory whole until its last byte has gone.
    held: usize,
    backlog: Option<Backlog>,
}

/// What was unsent when a write first had to wait. All of it must go by the deadline, so a trickle is no way out.
struct Backlog {
    bytes: usize,
    deadline: Pin<Box<Sleep>>,
    share: Share,
}

impl<S> Paced<S> {
    pub fn new(stream: S, patience: Duration) -> Self {
        Self { stream, patience, held: 0, backlog: None }
    }

    /// Is pending, or gives the reason to wait no longer with `unsent` bytes.
    #[cold]
    fn wait(&mut self, context: &mut Context, unsent: usize) -> Poll<io::Error> {
        if self.backlog.is_none() {
            let deadline = Box::pin(tokio::time::sleep(self.patience));
            self.backlog = ANSWERS.take(0).map(|share| Backlog { bytes: unsent, deadline, share });
        }
        let Some(backlog) = self.backlog.as_mut().and_then(|it| it.share.grow_to(self.held).then_some(it)) else {
            return Poll::Ready(io::Error::other("too many answers wait to be read"));
        };
        ready!(backlog.deadline.as_mut().poll(context));
        Poll::Ready(io::Error::new(io::ErrorKind::TimedOut, "the answer was not read in time"))
    }

    fn sent(&mut self, bytes: usize) {
        if let Some(backlog) = &mut self.backlog {
            backlog.bytes = backlog.bytes.saturating_sub(bytes);
            self.backlog.take_if(|backlog| backlog.bytes == 0);
        }
    }

    /// A TLS stream holds bytes of its own, which a flush or a shutdown waits for.
    fn drained(&mut self, context: &mut Context, poll: Poll<io::Result<()>>) -> Poll<io::Result<()>> {
        if poll.is_pending() {
            return self.wait(context, 0).map(Err);
        }
        self.held = 0;
        self.backlog = None;
        poll
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Paced<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Paced<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let unsent = slices.iter().map(|slice| slice.len()).sum();
        self.held = self.held.max(unsent);
        match Pin::new(&mut self.stream).poll_write_vectored(context, slices) {
            Poll::Ready(written) => Poll::Ready(written.inspect(|bytes| self.sent(*bytes))),
            Poll::Pending => self.wait(context, unsent).map(Err),
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(context);
        self.drained(context, poll)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_shutdown(context);
        self.drained(context, poll)
    }
}
