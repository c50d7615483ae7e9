//! The registry as a node of a cluster: how it starts, and when it is ready.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::sleep;

use super::{Contact, Registry};
use crate::cluster::Cluster;
use crate::model::{Code, Error, ErrorKind, Result};

const RETRY: Duration = Duration::from_millis(500);

impl Registry {
    /// `None` on a single daemon.
    pub fn cluster(&self) -> Option<&Arc<Cluster>> {
        self.cluster.as_ref()
    }

    /// Catches up with the cluster, if there is one, and makes sure that the operator has a way in.
    pub async fn join(&self, admin_token: Option<&str>) -> Result<()> {
        let Some(cluster) = &self.cluster else { return self.ensure_admin_token(admin_token).await };
        loop {
            cluster.joined().await?;
            match self.ensure_admin_token(admin_token).await {
                // Nobody could use it yet.
                Err(error)
                    if error.kind == ErrorKind::Unavailable && self.call_as_system().state.tokens().len() == 0 =>
                {
                    sleep(RETRY).await
                }
                Err(error) if error.kind == ErrorKind::Unavailable => {
                    tracing::error!(%error, "PROMPTD_ADMIN_TOKEN could not be set; serving reads without it");
                    return Ok(());
                }
                done => return done,
            }
        }
    }

    /// Lets requests in. A node listens before that, so that it can say why it is not ready.
    pub fn start_serving(&self) {
        self.is_starting.store(false, Relaxed);
    }

    pub(super) fn check_started(&self) -> Result<()> {
        let Some(cluster) = self.cluster.as_ref().filter(|_| self.is_starting.load(Relaxed)) else { return Ok(()) };
        cluster.check_ready()?;
        let cause = cluster.sync_status.borrow().fault.as_ref().map(|fault| format!(": {}", fault.message));
        Err(Error::new(Code::NotReady, format!("this node is joining its cluster{}", cause.unwrap_or_default())))
    }

    pub fn check_ready(&self) -> Result<()> {
        self.check_started()?;
        self.cluster.as_ref().map_or(Ok(()), |cluster| cluster.check_ready())
    }

    /// For how long this node has been cut off from its cluster, if it is.
    pub fn staleness(&self) -> Option<Duration> {
        self.cluster.as_ref()?.staleness()
    }

    pub fn contact(&self) -> Contact {
        match self.cluster {
            None => Contact::Alone,
            Some(_) => self.staleness().map_or(Contact::InTouch, Contact::CutOff),
        }
    }

    /// Fails if some node could not open `what`, were it sealed here.
    pub fn check_shared_key(&self, what: &str) -> Result<()> {
        self.cluster.as_ref().map_or(Ok(()), |cluster| cluster.check_shared_key(what))
    }
}
