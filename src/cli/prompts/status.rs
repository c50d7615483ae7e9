//! `promptd status`.

use super::layout::{block, fields, joined, or, time};
use crate::api::cluster::{ClusterStatus, NodeState, NodeStatus, ReplicaStatus};
use crate::api::nats::NatsStatus;
use crate::api::webhooks::WebhookStatus;
use crate::api::{Nothing, Status, WorkerStatus};
use crate::cli::Session;
use crate::model::Result;

pub async fn run(session: &Session) -> Result<()> {
    session.print(&session.remote()?.get("status", &Nothing {}).await?, describe);
    Ok(())
}

fn describe(status: &Status) -> String {
    let refused = status
        .files
        .iter()
        .filter_map(|it| Some(block(&format!("Refused: {} (source {})", it.file, it.source), it.error.as_ref()?)));
    let refused: Vec<String> = refused.collect();
    let head = fields(
        [
            ("Version", status.version.clone()),
            ("Subject", status.subject.clone()),
            ("Revision", format!("{} of history {}", status.revision, status.history)),
            ("Head", status.head.clone()),
            ("Storage", or(status.storage_error.as_ref().map(|cause| format!("writes are failing: {cause}")), "ok")),
            ("Files", format!("{} loaded, {} refused", status.files.len() - refused.len(), refused.len())),
            ("NATS", or(status.nats.as_ref().map(nats), "off")),
            ("Workers", workers(&status.workers)),
        ]
        .into_iter()
        .chain(status.cluster.iter().flat_map(cluster))
        .chain(status.webhooks.iter().map(|it| ("Webhook", webhook(it))))
        .chain(status.warnings.iter().map(|it| ("Warning", it.to_string()))),
    );
    joined([head].into_iter().chain(refused), "\n")
}

fn nats(nats: &NatsStatus) -> String {
    let parts = [
        Some(if nats.connected { "connected" } else { "not connected" }.into()),
        nats.stream.as_ref().map(|stream| format!("stream {stream}")),
        Some(format!("{} commits behind", nats.lag)),
        nats.error.clone(),
    ];
    joined(parts.into_iter().flatten(), ", ")
}

fn cluster(cluster: &ClusterStatus) -> Vec<(&'static str, String)> {
    let ClusterStatus { node: name, state, stale_seconds, .. } = cluster;
    let stale = (*state != NodeState::Current).then(|| format!("{stale_seconds:.1} s stale"));
    let own = [Some(format!("this is {name}")), Some(words(*state)), stale, cluster.error.clone()];
    let mut rows = vec![("Cluster", joined(own.into_iter().flatten(), ", "))];
    rows.extend(cluster.nodes.iter().map(|it| ("Node", node(it))));
    if let Some(stream) = &cluster.stream {
        rows.push(("Stream", format!("{}, {} messages, {} bytes", stream.name, stream.messages, stream.bytes)));
        rows.extend(stream.replicas.iter().map(|it| ("Replica", replica(it))));
    }
    rows
}

fn words(state: NodeState) -> String {
    state.to_string().replace('_', " ")
}

fn node(node: &NodeStatus) -> String {
    let silence = (node.state == NodeState::Silent).then(|| format!(" for {:.0} s", node.silent_seconds));
    let parts = [
        Some(format!("{} ({})", node.name, node.version)),
        Some(words(node.state) + &silence.unwrap_or_default()),
        Some(format!("{} commits behind", node.lag)),
        node.delivers.then(|| "sends events and webhooks".into()),
        (!node.same_key).then(|| "has another secret key".into()),
    ];
    joined(parts.into_iter().flatten(), ", ")
}

fn replica(ReplicaStatus { server, leader, current, offline, lag }: &ReplicaStatus) -> String {
    let state = [(leader, "leader"), (offline, "offline"), (current, "current")].into_iter().find(|(is, _)| **is);
    format!("{server}, {}, {lag} messages behind", state.map_or("not current", |(_, state)| state))
}

fn workers(&WorkerStatus { size, running, busy, failed, rlimits, landlock, seccomp }: &WorkerStatus) -> String {
    let limits = [(rlimits, "rlimits"), (landlock, "Landlock"), (seccomp, "seccomp")];
    let held = joined(limits.iter().filter(|(held, _)| *held).map(|(_, name)| name), ", ");
    let confined = if held.is_empty() { held } else { format!("; confined by {held}") };
    format!("{running} of {size} running, {busy} busy, {failed} failed{confined}")
}

fn webhook(WebhookStatus { id, behind, failure, .. }: &WebhookStatus) -> String {
    let failing = failure.as_ref().map(|it| format!(", failing since {}: {}", time(it.since), it.error));
    format!("{id}, {behind} commits behind{}", failing.unwrap_or_default())
}
