//! From requests to commands.

use std::sync::Arc;

use super::releases::promotions;
use super::views::affected;
use super::{Call, Registry, Write, now};
use crate::api::{Promote, Rollback, SaveVersion, Saved, UpdatePrompt, Written};
use crate::decide::{self, Checked, Command, Outcome, Pointer, Save, Situation};
use crate::log::random;
use crate::model::{Code, Content, Error, Name, Permission, Result, Scope};
use crate::render;
use crate::state::NOW;

const DRY_RUN_DIFFS: usize = 20;

impl From<Outcome> for Written {
    fn from(Outcome { revision, changed, moved, warnings, proposal, .. }: Outcome) -> Self {
        Self { revision, changed, moved, warnings, proposal, needs_approval: false, affects: None, steps: None }
    }
}

impl Registry {
    /// Commits all of `write` or none, and returns once it is durable. Only after `Unavailable` is it unknown which.
    pub async fn write(&self, call: &Call, write: Write) -> Result<Outcome> {
        write.check()?;
        self.writer.submit(call, write).await
    }

    /// The answer that this call has had before, if it is a retry. `write` looks by itself; this is for a
    /// caller whose commands depend on the state, and could not be built a second time.
    pub fn first_answer(&self, call: &Call) -> Result<Option<Outcome>> {
        let Some(request) = &call.request else { return Ok(None) };
        self.stored.log.reply(&request.key, now())?.map(|reply| reply.repeat(request)).transpose()
    }

    /// For deciding against the call's state without committing.
    pub fn situation<'a>(&'a self, call: &'a Call) -> Situation<'a> {
        Situation { state: &call.state, store: &*self.stored, caller: &call.caller, now: now(), entropy: &random }
    }

    /// Validates content and parses its templates, in a worker unless they are proven bounded.
    pub async fn check(&self, call: &Call, name: &Name, scope: &Scope, mut content: Content) -> Result<Checked> {
        let checked = async {
            decide::inherit_syntax(&call.state, &*self.stored, name, scope, &mut content)?;
            let packed = Checked::pack(&content)?;
            let findings = match render::needs_worker(&content) {
                true => self.sandbox.analyse(&call.caller.actor, &content).await?,
                false => render::analyse(&content)?,
            };
            Ok(Checked { content: Arc::new(content), packed, findings })
        };
        checked.await.map_err(|error: Error| error.in_prompt(name))
    }

    pub async fn save(&self, call: &Call, request: SaveVersion) -> Result<Saved> {
        let SaveVersion { name, content, kind, scope, labels, parent, expect_latest, description, tags, reason } =
            request;
        let scope = scope.unwrap_or_default();
        // `decide` has the rule. This only keeps those who cannot save at all away from the workers.
        if !call.caller.may(Permission::Create, &name, &scope) {
            call.caller.require(Permission::Update, &name, &scope)?;
        }
        let checked = self.check(call, &name, &scope, content).await?;
        let save = Save {
            name: name.clone(),
            scope: scope.clone(),
            kind,
            checked,
            labels,
            parent,
            expect_latest,
            always_new: false,
        };
        let describe = (description.is_some() || tags.is_some()).then_some(Command::Describe {
            name,
            scope: Some(scope),
            description,
            tags,
        });
        let Outcome { revision, proposal, mut saved, moved, warnings, .. } =
            self.write(call, Write::new([save.into()].into_iter().chain(describe), reason)).await?;
        let saved = saved.pop().expect("a save has a result");
        Ok(Saved {
            name: saved.name,
            version: saved.version,
            revision,
            created: saved.created,
            proposal,
            moved,
            warnings,
        })
    }

    pub async fn promote(&self, call: &Call, request: Promote) -> Result<Written> {
        if request.moves.is_empty() {
            return Err(Error::new(Code::InvalidField, "there is nothing to move").in_field("moves"));
        }
        let mut commands = Vec::new();
        for (index, it) in request.moves.into_iter().enumerate() {
            let pointer = Pointer { name: it.name, scope: it.scope.unwrap_or_default(), label: it.label };
            let expect = it.expect.map(|version| Command::Expect {
                pointer: pointer.clone(),
                version: version.filter(|number| *number > 0),
            });
            commands.extend(expect.into_iter().chain([match (it.version, it.split) {
                (Some(version), None) => Command::Move { pointer, version },
                (None, Some(shares)) => Command::Split { pointer, shares },
                _ => {
                    return Err(Error::new(Code::InvalidField, "give either `version` or `split`")
                        .in_field(format!("moves[{index}]")));
                }
            }]));
        }
        self.write_or_try(call, Write::new(commands, request.reason), request.dry_run).await
    }

    pub async fn rollback(&self, call: &Call, request: Rollback) -> Result<Written> {
        let default = || call.state.find(&request.name, NOW).map(|prompt| prompt.header.now().default_label.clone());
        let label = request.label.or_else(default).unwrap_or_default();
        let pointer = Pointer { name: request.name, scope: request.scope.unwrap_or_default(), label };
        let expect = request.expect.map(|version| Command::Expect { pointer: pointer.clone(), version: Some(version) });
        let write = Write::new(expect.into_iter().chain([Command::Rollback(pointer)]), request.reason);
        self.write_or_try(call, write, request.dry_run).await
    }

    pub async fn update_prompt(&self, call: &Call, request: UpdatePrompt) -> Result<Written> {
        let UpdatePrompt { name, rename, archived, default_label, description, tags, reason } = request;
        let own = || name.clone();
        let commands = [
            (archived == Some(false)).then(|| Command::Restore(own())),
            (description.is_some() || tags.is_some()).then(|| Command::Describe {
                name: own(),
                scope: None,
                description,
                tags,
            }),
            default_label.map(|label| Command::SetDefaultLabel { name: own(), label }),
            (archived == Some(true)).then(|| Command::Archive(own())),
            rename.map(|to| Command::Rename { name: own(), to }),
        ];
        if commands.iter().all(Option::is_none) {
            return Err(Error::new(Code::InvalidField, "the request names nothing to change"));
        }
        self.write(call, Write::new(commands.into_iter().flatten(), reason)).await.map(Written::from)
    }

    pub(super) async fn write_or_try(&self, call: &Call, write: Write, dry_run: bool) -> Result<Written> {
        if !dry_run {
            return self.write(call, write).await.map(Written::from);
        }
        write.check()?;
        let (decision, needs_approval) = decide::try_out(self.situation(call), &write.commands)?;
        let affects = affected(&call.caller, decide::changed_prompts(&call.state, &decision, &*self.stored)?);
        Ok(Written {
            revision: call.state.revision,
            changed: false,
            needs_approval,
            affects: Some(affects),
            steps: Some(self.steps(call, promotions(&call.state, &decision.events, NOW), DRY_RUN_DIFFS)?),
            ..decision.outcome.into()
        })
    }
}
