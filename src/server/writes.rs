//! The native writes: from requests to commands.

use std::sync::Arc;

use super::http::{Governed, Id, Json, Query, Routes, Wrote};
use super::reads::proposal_number;
use crate::api::audit::Revert;
use crate::api::{
    CreateToken, CreatedToken, Evaluate, Promote, Rollback, SaveVersion, Saved, SetProject, UpdatePrompt, WithReason,
    Written,
};
use crate::decide::{Command, Outcome, Pointer, PromptAddress, Save, SavedVersion, Write};
use crate::model::{Code, Digest, Error, Evaluation, Level, Result, TokenId};
use crate::registry::{Call, Registry, new_secret};

pub fn add(routes: &mut Routes) {
    add_prompts(routes);
    add_releases(routes);
    add_administration(routes);
}

fn add_prompts(routes: &mut Routes) {
    routes.add("POST /v1/versions", "Save a version", |registry, call, Json(request)| async move {
        let body = save(&registry, &call, request).await?;
        Ok(Governed {
            is_proposed: body.proposal.is_some(),
            wrote: Wrote { revision: body.revision, created: body.created, body },
        })
    });
    routes.add(
        "PATCH /v1/prompt",
        "Rename, archive, restore or describe a prompt",
        |registry, call, Json(request)| async move {
            write(&registry, &call, update_prompt(request)?).await.map(Governed::from)
        },
    );
    routes.add(
        "POST /v1/evaluations",
        "Attach an evaluation to a version",
        |registry, call, Json(request)| async move {
            let Evaluate { name, version, scope, verdict, metrics, summary, reason } = request;
            let command = Command::Evaluate {
                name,
                scope: scope.unwrap_or_default(),
                version,
                evaluation: Evaluation { verdict, metrics, summary },
            };
            write_one(&registry, &call, command, reason).await.map(|body| Wrote { created: true, ..body.into() })
        },
    );
    routes.add(
        "PUT /v1/projects/{id}",
        "Set a project",
        |registry, call, (Id(id), Json(SetProject { document, reason }))| async move {
            write_one(&registry, &call, Command::SetProject { id, project: Some(document) }, reason)
                .await
                .map(Governed::from)
        },
    );
    routes.add(
        "DELETE /v1/projects/{id}",
        "Remove a project",
        |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            write_one(&registry, &call, Command::SetProject { id, project: None }, reason).await.map(Governed::from)
        },
    );
}

fn add_releases(routes: &mut Routes) {
    routes.add(
        "POST /v1/promotions",
        "Move or remove labels, all or none",
        |registry, call, Json::<Promote>(request)| async move {
            let dry_run = request.dry_run;
            write_or_try(registry, call, promote(request)?, dry_run).await
        },
    );
    routes.add("POST /v1/rollbacks", "Undo a label's last move", |registry, call, Json(request)| async move {
        let Rollback { name, label, scope, expect, dry_run, reason } = request;
        let pointer = registry.planner(&call).pointer(name, scope.unwrap_or_default(), label);
        let expect = expect.map(|version| Command::Expect { pointer: pointer.clone(), version: Some(version) });
        write_or_try(
            registry,
            call,
            Write::new(expect.into_iter().chain([Command::Rollback(pointer)]), reason),
            dry_run,
        )
        .await
    });
    routes.add("POST /v1/reverts", "Take a commit back, as a new commit", |registry, call, Json(request)| {
        revert(registry, call, request)
    });

    type Verdict = fn(u32) -> Command;
    let verdicts: [(_, _, Verdict); 2] = [
        ("POST /v1/proposals/{id}/approve", "Apply a proposal exactly as it was made", Command::Approve),
        ("POST /v1/proposals/{id}/reject", "Reject a proposal, or take one's own back", Command::Reject),
    ];
    for (route, summary, command) in verdicts {
        routes.add(route, summary, move |registry, call, (Id(id), Json(WithReason { reason }))| async move {
            write_one(&registry, &call, command(proposal_number(&id)?), reason).await.map(Wrote::from)
        });
    }
}

fn add_administration(routes: &mut Routes) {
    routes.add("POST /v1/tokens", "Create a token", |registry, call, Json(request)| async move {
        create_token(&registry, &call, request).await.map(|body| Wrote { revision: body.revision, created: true, body })
    });
    routes.add(
        "DELETE /v1/tokens/{id}",
        "Revoke a token",
        |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            let id =
                id.parse().map_err(|_| Error::new(Code::TokenNotFound, "a token is revoked by its `id`, a number"))?;
            write_one(&registry, &call, Command::RevokeToken(TokenId(id)), reason).await.map(Wrote::from)
        },
    );
    // What is to be erased travels in the body, which is never logged.
    routes.add("POST /v1/erasures", "Erase a text or a user's scope", |registry, call, Json(request)| async move {
        registry.erase(call, request).await.map(Json)
    });
}

async fn write(registry: &Registry, call: &Call, write: Write) -> Result<Written> {
    registry.write(call, write).await.map(Written::from)
}

pub async fn write_one(registry: &Registry, call: &Call, command: Command, reason: Option<String>) -> Result<Written> {
    write(registry, call, Write::new([command], reason)).await
}

async fn write_or_try(registry: Arc<Registry>, call: Call, planned: Write, dry_run: bool) -> Result<Governed<Written>> {
    let written = match dry_run {
        true => registry.read_aside(call, move |reader| reader.dry_run(&planned)).await,
        false => write(&registry, &call, planned).await,
    };
    written.map(Governed::from)
}

pub async fn save(registry: &Registry, call: &Call, request: SaveVersion) -> Result<Saved> {
    let SaveVersion { name, content, kind, scope, labels, parent, expect_latest, description, tags, reason } = request;
    let scope = scope.unwrap_or_default();
    let checked = registry.check(call, &name, &scope, content).await?;
    let describe = (description.is_some() || tags.is_some()).then(|| Command::Describe {
        prompt: PromptAddress::at(&name, &scope),
        description,
        tags,
    });
    let save = Save { name, scope, kind, checked, labels, parent, expect_latest, always_new: false };
    let outcome = registry.write(call, Write::new([save.into()].into_iter().chain(describe), reason)).await?;
    let Outcome { revision, proposal, mut saved, moved, warnings, .. } = outcome;
    let SavedVersion { name, version, created, .. } = saved.pop().expect("a save has a result");
    Ok(Saved { name, version, revision, created, proposal, moved, warnings })
}

fn promote(request: Promote) -> Result<Write> {
    if request.moves.is_empty() {
        return Err(Error::new(Code::InvalidField, "there is nothing to move").in_field("moves"));
    }
    let mut commands = Vec::new();
    for (index, it) in request.moves.into_iter().enumerate() {
        let pointer = Pointer { name: it.name, scope: it.scope.unwrap_or_default(), label: it.label };
        commands.extend(it.expect.map(|version| Command::Expect {
            pointer: pointer.clone(),
            version: version.filter(|number| *number > 0),
        }));
        commands.push(match (it.version, it.split) {
            (Some(version), None) => Command::Move { pointer, version },
            (None, Some(shares)) => Command::Split { pointer, shares },
            _ => {
                return Err(Error::new(Code::InvalidField, "give either `version` or `split`")
                    .in_field(format!("moves[{index}]")));
            }
        });
    }
    Ok(Write::new(commands, request.reason))
}

fn update_prompt(request: UpdatePrompt) -> Result<Write> {
    let UpdatePrompt { name, scope, rename, archived, default_label, description, tags, reason } = request;
    if scope.as_ref().is_some_and(|scope| !matches!(scope.level(), Level::Base | Level::User)) {
        return Err(Error::new(Code::InvalidScope, "only a user's scope has prompts of its own").in_field("scope"));
    }
    if default_label.is_some() && scope.as_ref().is_some_and(|scope| !scope.is_base()) {
        return Err(Error::new(Code::InvalidField, "a personal template's default label is always `stable`")
            .in_field("default_label"));
    }
    let prompt = || PromptAddress { name: name.clone(), scope: scope.clone() };
    let commands = [
        (archived == Some(false)).then(|| Command::Restore(prompt())),
        (description.is_some() || tags.is_some()).then(|| Command::Describe { prompt: prompt(), description, tags }),
        default_label.map(|label| Command::SetDefaultLabel { name: name.clone(), label }),
        (archived == Some(true)).then(|| Command::Archive(prompt())),
        rename.map(|to| Command::Rename { prompt: prompt(), to }),
    ];
    if commands.iter().all(Option::is_none) {
        return Err(Error::new(Code::InvalidField, "the request names nothing to change"));
    }
    Ok(Write::new(commands.into_iter().flatten(), reason))
}

async fn revert(registry: Arc<Registry>, call: Call, request: Revert) -> Result<Governed<Written>> {
    if request.dry_run {
        let planned = registry.reader(&call).and_then(|_| registry.planner(&call).revert(&request))?;
        return write_or_try(registry, call, planned, true).await;
    }
    let plan = |call: Call| std::future::ready(registry.planner(&call).revert(&request).map(|write| (Some(write), ())));
    registry.transact(&call, plan).await.map(|(outcome, ())| Written::from(outcome).into())
}

async fn create_token(registry: &Registry, call: &Call, request: CreateToken) -> Result<CreatedToken> {
    let CreateToken { name, subject, expires, grants, reason } = request;
    let secret = new_secret();
    let subject = subject.unwrap_or_else(|| name.clone());
    let command = Command::CreateToken {
        name: name.clone(),
        subject: subject.clone(),
        secret: Digest::of(&secret),
        expires,
        grants,
    };
    let outcome = registry.write(call, Write::new([command], reason)).await?;
    let id = outcome.token.expect("a token was created");
    if outcome.repeated {
        let message = format!("this request created token {}, whose secret is shown only once", id.0);
        return Err(Error::new(Code::TokenAlreadyCreated, message).hint("revoke it and create another"));
    }
    Ok(CreatedToken { token: secret, id, name, subject, expires, revision: outcome.revision })
}
