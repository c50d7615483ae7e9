//! Who gets a worker next, and who has to give one up.
//!
//! Each token has a line. The line whose token holds the fewest workers goes first, and equals take turns, so one
//! token may use the whole pool while nobody else wants it. Nobody can tell a runaway from a long render until its
//! time is up. But a job changes nothing, so one that has run long can be stopped for a waiting one and started
//! again later. The oldest running job is never stopped, so long jobs still finish.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::wire::Answer;
use crate::model::{Actor, Result};
use crate::render::Plan;
use crate::render::jinja::ProjectLookup;

/// A job may run this long before it has to make way. Usual ones take a thousandth of it.
pub const SLICE: Duration = Duration::from_millis(50);
/// A stopped job lets those go first that arrive within this many times its run, and it stops only a job that has
/// run as long as that. So the work that is thrown away stays a fraction of the work that is done.
const BACKOFF: u32 = 4;
/// A draft is analysed and then rendered, and should wait only once. So an analysis passes renders this much older.
const ANALYSIS_LEAD: Duration = Duration::from_secs(1);

pub enum Work {
    Analyse,
    Render(Arc<Plan>, ProjectLookup),
}

pub struct Job {
    pub work: Work,
    /// The encoded `Content` or `Input`.
    pub body: Vec<u8>,
    /// Closed once the caller has gone, or has waited too long.
    pub reply: oneshot::Sender<Result<Answer>>,
    /// How long it ran before it was last stopped, if it ever was.
    pub stopped_after: Option<Duration>,
}

impl Job {
    fn patience(&self) -> Duration {
        self.stopped_after.unwrap_or_default() * BACKOFF
    }
}

struct Line {
    owner: Actor,
    /// Sorted by when each is due.
    jobs: VecDeque<(Instant, Job)>,
}

pub struct Queue {
    /// In the order of their turns.
    lines: VecDeque<Line>,
    /// For each place in the pool, whose jobs it runs and since when.
    running: Vec<Option<(Actor, Instant)>>,
}

impl Queue {
    pub fn new(places: usize) -> Self {
        Self { lines: VecDeque::new(), running: vec![None; places] }
    }

    pub fn push(&mut self, owner: &Actor, job: Job) {
        let index = self.lines.iter().position(|line| line.owner == *owner).unwrap_or_else(|| {
            self.lines.push_back(Line { owner: owner.clone(), jobs: VecDeque::new() });
            self.lines.len() - 1
        });
        let lag = if matches!(job.work, Work::Analyse) { Duration::ZERO } else { ANALYSIS_LEAD };
        let due = Instant::now() + lag + job.patience();
        let jobs = &mut self.lines[index].jobs;
        jobs.insert(jobs.partition_point(|(other, _)| *other <= due), (due, job));
    }

    /// Gives `place` the next job. Up to `most` of one token go together, if `may_share` holds for each.
    pub fn take(&mut self, place: usize, most: usize, may_share: impl Fn(&Job) -> bool) -> Option<(Actor, Vec<Job>)> {
        let index = self.next_line()?;
        let mut line = self.lines.remove(index)?;
        // The other places get their part of a long line.
        let most = most.min(line.jobs.len().div_ceil(self.running.len() - self.busy()));
        let mut jobs = vec![line.jobs.pop_front()?.1];
        if may_share(&jobs[0]) {
            let sharing = std::iter::from_fn(|| line.jobs.pop_front_if(|(_, job)| may_share(job)));
            jobs.extend(sharing.take(most - 1).map(|(_, job)| job));
        }
        let owner = line.owner.clone();
        self.running[place] = Some((owner.clone(), Instant::now()));
        self.lines.push_back(line);
        Some((owner, jobs))
    }

    pub fn release(&mut self, place: usize) {
        self.running[place] = None;
    }

    /// Whether the job at `place` should be stopped for a waiting one. If so, the place is released.
    pub fn make_way(&mut self, place: usize) -> bool {
        let stop = self.next_line().and_then(|index| self.victim(&self.lines[index])) == Some(place);
        if stop {
            self.release(place);
        }
        stop
    }

    /// A token takes a worker only from itself, or from a token that holds more.
    fn victim(&self, line: &Line) -> Option<usize> {
        let running: Vec<&(Actor, Instant)> = self.running.iter().map(Option::as_ref).collect::<Option<_>>()?;
        let (oldest, _) = running.iter().enumerate().min_by_key(|(_, (_, since))| since)?;
        let enough = SLICE.max(line.jobs.iter().map(|(_, job)| job.patience()).min()?);
        let candidates = running.iter().enumerate().filter(|(place, (owner, since))| {
            *place != oldest
                && since.elapsed() >= enough
                && (*owner == line.owner || self.held_by(owner) > self.held_by(&line.owner))
        });
        candidates.max_by_key(|(_, (owner, since))| (self.held_by(owner), *since)).map(|(place, _)| place)
    }

    fn next_line(&mut self) -> Option<usize> {
        self.lines.retain_mut(|line| {
            while line.jobs.pop_front_if(|(_, job)| job.reply.is_closed()).is_some() {}
            !line.jobs.is_empty()
        });
        (0..self.lines.len()).min_by_key(|index| self.held_by(&self.lines[*index].owner))
    }

    fn held_by(&self, owner: &Actor) -> usize {
        self.running.iter().flatten().filter(|(holder, _)| holder == owner).count()
    }

    pub fn busy(&self) -> usize {
        self.running.iter().flatten().count()
    }

    pub fn has_waiting(&mut self) -> bool {
        self.next_line().is_some()
    }
}
