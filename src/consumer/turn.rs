//! Reads that agree: all at one revision.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::snapshot::{Changes, Held, Link, Snapshot, Variant};
use super::transport::unexpected;
use super::{Shared, lock, timed_out};
use crate::api::consumers::{Batch, Batched, Item, Read, Refresh, Want};
use crate::api::{Cursor, Render, Rendered};
use crate::consumer::transport::Repeat;
use crate::model::{At, Code, Error, ErrorKind, Reference, Result};
use crate::render::{self, Program};

/// What the daemon gives a render by default, on top of the client's own time limit.
const RENDER_TIME: Duration = Duration::from_secs(2);

/// Every prompt, include and layer that it reads is of one revision, whatever is promoted meanwhile.
pub struct Turn {
    pub(super) shared: Arc<Shared>,
    seen: Mutex<Seen>,
}

#[derive(Clone)]
struct Seen {
    /// With what the turn has fetched.
    snapshot: Arc<Snapshot>,
    /// If not, the next fetch is of the newest revision, and starts the turn there.
    is_pinned: bool,
}

#[derive(Clone, Debug)]
pub struct Served {
    pub rendered: Rendered,
    pub revision: u64,
    /// The daemon was out of reach when the turn began, or cut off from its cluster, so there may be a newer version.
    pub stale: bool,
}

/// A request to render `reference`. Set its other fields as for `POST /v1/render`.
pub fn request(reference: &str, variables: Value) -> Result<Render> {
    let Value::Object(variables) = variables else {
        return Err(Error::new(Code::InvalidField, "it must be a JSON object").in_field("variables"));
    };
    Ok(Render { reference: Some(reference.parse()?), variables, ..Render::default() })
}

/// What the copy must hold for `request`. `None` if only the daemon can answer it.
fn want_of(request: &Render) -> Option<Want> {
    let Render { draft: None, receipt: None, name: None, scope: None, at: None, budget: None, explain: false, .. } =
        request
    else {
        return None;
    };
    let reference: Reference = request.reference.clone()?;
    Some(Want { reference, scopes: request.scopes.clone(), context: request.context })
}

/// The second stage of a render, as the daemon does it.
pub(super) fn fill(program: &Program, mut request: Render, model: Option<&str>) -> Result<Rendered> {
    let (input, _) = render::turn::input(&program.plan, &mut request)?;
    render::turn::answer(&program.plan, &request, program.render(&input, None)?, model)
}

impl Turn {
    pub(super) fn new(shared: Arc<Shared>, is_pinned: bool) -> Self {
        Self { seen: Mutex::new(Seen { snapshot: shared.copy.current(), is_pinned }), shared }
    }

    /// `None` until the client has been in touch with the daemon, or has a copy.
    pub fn revision(&self) -> Option<u64> {
        let snapshot = &lock(&self.seen).snapshot;
        snapshot.place.as_ref().filter(|_| !matches!(snapshot.link, Link::Starting)).map(|place| place.revision)
    }

    /// Calls `read` with a test for the variables that can change the render, so that a binding converts no
    /// others. Without calling it, gives `None` if the request needs `load` first.
    pub fn with_reads<T>(&self, request: &Render, read: impl FnOnce(&dyn Fn(&str) -> bool) -> T) -> Option<T> {
        let Some(want) = want_of(request).filter(|_| request.workflow_variables.is_none()) else {
            return Some(read(&|_| true));
        };
        let snapshot = lock(&self.seen).snapshot.clone();
        let held = snapshot.get(&want).filter(|_| !matches!(snapshot.link, Link::Starting))?;
        let variant = held.variant(request.key.as_deref()).ok();
        Some(read(&|name| variant.is_some_and(|variant| variant.reads.contains(name))))
    }

    /// Brings the plan for `request` into the turn and the copy, without rendering it.
    pub async fn load(&self, request: &Render) -> Result<()> {
        let Some(want) = want_of(request) else { return Ok(()) };
        self.held(&want).await?.1.variant(request.key.as_deref()).map(drop)
    }

    /// Renders in this process, unless the template needs a worker or the request needs the log.
    pub async fn render(&self, request: Render) -> Result<Served> {
        let Some(want) = want_of(&request) else { return Box::pin(self.render_remotely(request)).await };
        let (snapshot, held) = self.held(&want).await?;
        let Variant { planned, program: Some(program), .. } = held.variant(request.key.as_deref())? else {
            return Box::pin(self.render_remotely(request)).await;
        };
        let rendered = Rendered {
            name: Some(want.reference.name),
            version: Some(planned.version),
            label: planned.label.clone(),
            receipt: Some(planned.receipt.clone()),
            model_status: planned.model_status.clone(),
            ..fill(program, request, planned.model_status.as_ref().and_then(|status| status.model_id.as_deref()))?
        };
        let revision = snapshot.place.as_ref().map_or(0, |place| place.revision);
        Ok(Served { rendered, revision, stale: !snapshot.is_live() })
    }

    /// What the turn has seen, once the client has tried the daemon. A copy from disk may be months old, or of a
    /// token that has been revoked since.
    async fn seen(&self) -> Result<Seen> {
        let is_starting = |snapshot: &Snapshot| matches!(snapshot.link, Link::Starting);
        let mut seen = lock(&self.seen).clone();
        if is_starting(&seen.snapshot) {
            let copy = &self.shared.copy;
            let tried = Box::pin(tokio::time::timeout(self.shared.timeout, copy.wait_for(|it| !is_starting(it)))).await;
            let outage = |_| {
                Snapshot { link: Link::Down(timed_out(self.shared.timeout)), ..Snapshot::clone(&copy.current()) }.into()
            };
            let started = tried.unwrap_or_else(outage);
            let mut own = lock(&self.seen);
            if is_starting(&own.snapshot) {
                own.snapshot = started;
            }
            seen = own.clone();
        }
        match &seen.snapshot.link {
            Link::Ended(error) => Err(error.clone()),
            _ => Ok(seen),
        }
    }

    async fn held(&self, want: &Want) -> Result<(Arc<Snapshot>, Arc<Held>)> {
        loop {
            let seen = self.seen().await?;
            if let Some(held) = seen.snapshot.get(want).cloned() {
                if !seen.is_pinned {
                    lock(&self.seen).is_pinned = true;
                }
                return Ok((seen.snapshot, held));
            }
            Box::pin(self.fetch(want, seen.place())).await?;
        }
    }

    async fn fetch(&self, want: &Want, at: Option<Cursor>) -> Result<()> {
        want.scopes.named()?;
        let request = Refresh { wants: vec![(want.clone(), None)], at };
        let update = self.call(Duration::ZERO, self.shared.remote.post("refresh", &request)).await;
        let update = update.inspect_err(|_| self.shared.copy.admit(want, None))?;
        let Changes { place, mut changed } = Changes::new(update, &request.wants)?;
        let (_, held) = changed.pop().ok_or_else(|| unexpected("it lacks the plan"))?;
        self.shared.copy.admit(want, Some((&place, &held)));
        self.settle(place, |snapshot| snapshot.put(want.clone(), held, 0));
        Ok(())
    }

    /// Pins the turn at `place`, and adds to what it has seen. False if a read beside this one pinned it elsewhere.
    fn settle(&self, place: Arc<Cursor>, add: impl FnOnce(&mut Snapshot)) -> bool {
        let mut seen = lock(&self.seen);
        if seen.place().is_none() {
            *seen = Seen {
                snapshot: Snapshot { place: Some(place), link: Link::to(&self.shared.remote), ..Snapshot::default() }
                    .into(),
                is_pinned: true,
            };
        } else if seen.snapshot.place != Some(place) {
            return false;
        }
        add(Arc::make_mut(&mut seen.snapshot));
        true
    }

    async fn render_remotely(&self, mut request: Render) -> Result<Served> {
        // These are apart from the turn's revision.
        let own_at = request.at.take();
        let is_apart = own_at.is_some() || request.draft.is_some() || request.receipt.is_some();
        let repeat = Repeat::of_render(&request);
        let item = serde_json::value::to_raw_value(&Read::Render(request.into())).expect("it has only string keys");
        loop {
            let seen = self.seen().await?;
            let place = seen.place().filter(|_| !is_apart);
            let items = vec![item.clone()];
            let was_stale = place.is_some() && !seen.snapshot.is_live();
            let at = own_at.or(place.as_ref().map(|place| At::Revision(place.revision)));
            let batch = Batch { at, history: place.and_then(|place| place.history), items };
            let Batched { history, revision, items } =
                self.call(RENDER_TIME, self.shared.remote.post_as("batch", &batch, repeat)).await?;
            let stale = was_stale || self.shared.remote.cut_off().is_some();
            if is_apart || self.settle(Cursor { history: Some(history), revision }.into(), |_| {}) {
                return match serde_json::from_str(items.first().map_or("", |item| item.get())).map_err(unexpected)? {
                    Item::Render(rendered) => Ok(Served { rendered: *rendered, revision, stale }),
                    Item::Error(problem) => Err(Error::from(*problem)),
                    _ => Err(unexpected("it is not a render")),
                };
            }
        }
    }

    /// While the daemon is known to hang, a read does not wait to find that out again.
    async fn call<T>(&self, extra: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
        match &self.shared.copy.current().link {
            Link::Down(error) if error.code == Code::TimedOut => return Err(error.clone()),
            Link::Ended(error) => return Err(error.clone()),
            _ => {}
        }
        self.shared.within(extra, call).await.inspect_err(|error| {
            if matches!(error.kind, ErrorKind::Unauthenticated | ErrorKind::Conflict | ErrorKind::Unavailable) {
                self.shared.copy.resubscribe.notify_one();
            }
        })
    }
}

impl Seen {
    /// Where a fetch must read.
    fn place(&self) -> Option<Cursor> {
        self.snapshot.place.as_deref().filter(|_| self.is_pinned).cloned()
    }
}
