//! Reads of split labels: the one metric whose labels hold users' words, and so the one that must be capped.

use std::collections::HashSet;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

use crate::model::{Label, Name, Scope};
use crate::query::Reader;
use crate::registry::Metrics;
use crate::render::Pick;

/// Reads of any further version are counted together, in the series whose labels are empty.
const SERIES: usize = 200;

type Labels = [(&'static str, String); 3];

pub struct Canaries {
    uses: Family<Labels, Counter>,
    others: Counter,
    /// The versions that have a series of their own.
    named: Mutex<HashSet<(Name, Label, u32)>>,
}

fn labels(name: &Name, label: &Label, version: u32) -> Labels {
    // The encoder writes label values as they are.
    let name = name.replace('\\', r"\\").replace('"', "\\\"");
    [("prompt", name), ("label", label.to_string()), ("version", version.to_string())]
}

impl Canaries {
    pub fn new(metrics: &Metrics) -> Self {
        let uses = metrics.add(
            "canary_uses",
            "Reads of a split label, by the version served",
            Family::<Labels, Counter>::default(),
        );
        let others = uses.get_or_create_owned(&["prompt", "label", "version"].map(|name| (name, String::new())));
        Self { uses, others, named: Mutex::default() }
    }

    /// Only shared prompts are counted, which keeps users out of the labels.
    pub fn count(&self, pick: &Pick) {
        let Some(label) = pick.label.filter(|_| pick.split.is_some() && pick.scope.is_base()) else { return };
        let series = labels(pick.name, label, pick.version.number);
        if self.uses.get(&series).map(|uses| uses.inc()).is_some() {
            return;
        }
        let mut named = self.named.lock();
        if named.len() < SERIES {
            named.insert((pick.name.clone(), label.clone(), pick.version.number));
            self.uses.get_or_create(&series).inc();
        } else {
            self.others.inc();
        }
    }

    /// Makes room for later canaries.
    pub fn forget_ended(&self, reader: Reader) {
        self.named.lock().retain(|(name, label, version)| {
            let shares = reader.line(name, &Scope::default()).ok().and_then(|line| line.shares(label));
            let runs = shares.is_some_and(|shares| shares.iter().any(|share| share.version == *version));
            if !runs {
                self.uses.remove(&labels(name, label, *version));
            }
            runs
        });
    }
}
