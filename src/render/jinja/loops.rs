//! `for`, and the `loop` variable.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::fail::invalid;
use super::objects::Object;
use super::python::{Args, Cursor, Shared, Value, compare};
use super::run::{Flow, Output, Run, Scope};
use super::tree::{For, Name};
use crate::model::Result;

static LOOP: LazyLock<Name> = LazyLock::new(|| "loop".into());

/// Items are taken and filtered only when needed, because the body may change the list or what the filter reads.
pub struct Loop {
    statement: Arc<For>,
    outer: Arc<Scope>,
    depth: usize,
    source: Mutex<Cursor>,
    /// The last arguments of `changed`.
    marker: Shared<Value>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// Passed the filter, and not yet visited.
    ahead: VecDeque<Value>,
    /// From 1.
    index: usize,
    previous: Option<Value>,
    current: Option<Value>,
}

/// Keeping track of a loop costs more than a short body, and most have no use for it.
enum Turns {
    Plain(Cursor),
    /// With the value of `loop`.
    Tracked(Value, Arc<Loop>),
}

impl Run<'_> {
    pub fn each(
        &mut self,
        each: &Arc<For>,
        items: &Value,
        outer: &Arc<Scope>,
        depth: usize,
        out: &mut Output,
    ) -> Result<Flow> {
        let mut turns = match items.cursor()? {
            source if each.reads_loop || each.filter.is_some() => {
                let statement = each.clone();
                let marker = Shared::new(Value::None);
                let progress = Mutex::default();
                let state =
                    Arc::new(Loop { statement, outer: outer.clone(), depth, source: source.into(), marker, progress });
                Turns::Tracked(Object::Loop(state.clone()).into(), state)
            }
            source => Turns::Plain(source),
        };
        // Jinja2 runs the `else` unless some turn reached the end of the body.
        let mut finished = false;
        let mut scope = outer.inner()?;
        while let Some(item) = match &mut turns {
            Turns::Plain(source) => source.next().transpose()?,
            Turns::Tracked(_, state) => self.advance(state)?,
        } {
            scope.renew()?;
            if let Turns::Tracked(variable, _) = &turns {
                scope.set(&LOOP, variable.clone());
            }
            self.assign(&each.target, item, &scope)?;
            match self.body(&each.body, &scope, out)? {
                Flow::Next => finished = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        if finished { Ok(Flow::Next) } else { self.body(&each.otherwise, &outer.inner()?, out) }
    }

    fn advance(&mut self, state: &Loop) -> Result<Option<Value>> {
        self.look_ahead(state, 1)?;
        let mut progress = state.progress.lock();
        let Some(item) = progress.ahead.pop_front() else { return Ok(None) };
        progress.index += 1;
        progress.previous = progress.current.replace(item.clone());
        Ok(Some(item))
    }

    /// Finds up to `wanted` coming items, and says how many there are.
    fn look_ahead(&mut self, state: &Loop, wanted: usize) -> Result<usize> {
        while state.progress.lock().ahead.len() < wanted {
            let Some(item) = state.source.lock().next().transpose()? else { break };
            if let Some(filter) = &state.statement.filter {
                let scope = state.outer.inner()?;
                self.assign(&state.statement.target, item.clone(), &scope)?;
                if !self.holds(filter, &scope)? {
                    continue;
                }
            }
            state.progress.lock().ahead.push_back(item);
        }
        Ok(state.progress.lock().ahead.len())
    }

    pub fn loop_attribute(&mut self, variable: &Value, state: &Loop, name: &str) -> Result<Option<Value>> {
        let index = state.progress.lock().index;
        Ok(Some(match name {
            "index" => index.into(),
            "index0" => (index - 1).into(),
            "first" => (index == 1).into(),
            "last" => (self.look_ahead(state, 1)? == 0).into(),
            "length" => (self.look_ahead(state, usize::MAX)? + index).into(),
            "revindex" => (self.look_ahead(state, usize::MAX)? + 1).into(),
            "revindex0" => self.look_ahead(state, usize::MAX)?.into(),
            "depth" => state.depth.into(),
            "depth0" => (state.depth - 1).into(),
            "previtem" => return Ok(state.progress.lock().previous.clone()),
            "nextitem" => return self.look_ahead(state, 1).map(|_| state.progress.lock().ahead.front().cloned()),
            "cycle" | "changed" => Object::Method(variable.clone(), name.into()).into(),
            _ => return Ok(None),
        }))
    }

    pub fn loop_method(&mut self, state: &Loop, name: &str, args: &Args) -> Result<Value> {
        if name == "cycle" {
            let place = (state.progress.lock().index - 1).checked_rem(args.positional.len());
            return place.map_or_else(|| invalid("it needs at least one item"), |at| Ok(args.positional[at].clone()));
        }
        let marker = Value::tuple(args.positional.clone());
        let changed = !compare::equal(&state.marker.read(), &marker)?;
        state.marker.change(&mut self.undo, |last| *last = marker);
        Ok(changed.into())
    }

    /// `loop(children)`
    pub fn recurse(&mut self, state: &Loop, args: &Args) -> Result<Value> {
        if !state.statement.recursive {
            return invalid("only a loop that is marked `recursive` can be called");
        }
        let items = args.one("iterable")?;
        self.capture(|run, out| run.each(&state.statement, items, &state.outer, state.depth + 1, out))
    }
}
