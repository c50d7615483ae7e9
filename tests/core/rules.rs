//! Runs the scripts in `tests/rules`, whose `README.md` lists the commands.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use goldenscript::{ArgumentConsumer, Context};
use promptd::decide::{Command, Outcome, Pointer, PromptAddress};
use promptd::model::{Caller, Digest, Evaluation, Grant, Name, Scopes, Share, Verdict};
use promptd::state::NOW;
use serde_json::{Value, json};

use crate::world::{World, save};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[test]
fn the_scripts_give_their_output() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rules");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "txt")).collect();
    assert!(!scripts.is_empty());
    for script in scripts {
        goldenscript::run(&mut Runner::default(), script).unwrap();
    }
}

#[derive(Default)]
struct Runner {
    world: World,
    /// By subject.
    grants: BTreeMap<String, Vec<Grant>>,
    /// The commands since `begin`.
    pending: Option<Vec<Command>>,
}

impl goldenscript::Runner for Runner {
    type Command = goldenscript::Command;

    fn run(&mut self, command: &Self::Command, context: &Context) -> Result<String> {
        let mut arguments = Arguments(command.consume_args());
        let commands = match command.name.as_str() {
            "render" => return self.render(arguments),
            "begin" => {
                self.pending = Some(Vec::new());
                return Ok(String::new());
            }
            "commit" => self.pending.take().ok_or("`commit` needs `begin`")?,
            "grant" => vec![self.grant(&mut arguments)?],
            verb => vec![parse_command(verb, &mut arguments)?],
        };
        arguments.0.reject_next()?;
        if let Some(pending) = &mut self.pending {
            pending.extend(commands);
            return Ok(String::new());
        }
        match self.world.write_as(&*self.caller(context.prefix.as_deref())?, &commands) {
            Ok(decision) => Ok(describe(&decision.outcome)),
            // A step that only sets the scene must not fail unseen.
            Err(error) if context.silent => Err(error.into()),
            Err(error) => Ok(format!("{}: {}", error.code, error.message)),
        }
    }
}

impl Runner {
    fn secret(&self, subject: &str) -> Digest {
        Digest::of(format!("{subject} {}", self.grants.get(subject).map_or(0, Vec::len)))
    }

    fn caller(&self, subject: Option<&str>) -> Result<Arc<Caller>> {
        let Some(subject) = subject else { return Ok(Caller::system().into()) };
        Ok(self
            .world
            .state
            .token_by_secret(&self.secret(subject))
            .ok_or("no `grant` names the subject")?
            .caller
            .clone())
    }

    /// A token cannot change, so each grant makes a new one, which has the subject's earlier grants too.
    fn grant(&mut self, arguments: &mut Arguments) -> Result<Command> {
        let subject = arguments.next()?;
        let permissions: Vec<String> = arguments.rest().iter().map(|verb| format!("prompt:{verb}")).collect();
        let mut grant = json!({"permissions": permissions, "names": "**"});
        for field in ["names", "labels", "scopes"] {
            if let Some(pattern) = arguments.0.take_key(field) {
                grant[field] = pattern.into();
            }
        }
        self.grants.entry(subject.into()).or_default().push(serde_json::from_value(grant)?);
        let grants = self.grants[subject].clone();
        let secret = self.secret(subject);
        Ok(Command::CreateToken { name: subject.into(), subject: subject.into(), secret, expires: None, grants })
    }

    fn render(&self, mut arguments: Arguments) -> Result<String> {
        let reference = arguments.next()?;
        let mut scopes = Scopes::default();
        let mut heading = reference.to_owned();
        for scope in arguments.rest() {
            scopes.add(&scope.parse()?);
            heading += &format!(" {scope}");
        }
        arguments.0.reject_next()?;
        let text = self.world.render(reference, &scopes, NOW).map_or_else(|it| it.code.to_string(), |it| it.system);
        Ok(format!("{heading} → {text}"))
    }
}

struct Arguments<'a>(ArgumentConsumer<'a>);

impl<'a> Arguments<'a> {
    fn next(&mut self) -> Result<&'a str> {
        Ok(self.0.next_pos().ok_or("an argument is missing")?)
    }

    fn rest(&mut self) -> Vec<&'a str> {
        std::iter::from_fn(|| self.0.next_pos()).collect()
    }

    fn scope(&mut self) -> &'a str {
        self.0.take_key("scope").unwrap_or("base")
    }

    fn prompt(&mut self) -> Result<PromptAddress> {
        let name = self.next()?.parse()?;
        Ok(PromptAddress { name, scope: self.0.take_key("scope").map(str::parse).transpose()? })
    }

    fn pointer(&mut self) -> Result<Pointer> {
        Ok(Pointer { name: self.next()?.parse()?, label: self.next()?.parse()?, scope: self.scope().parse()? })
    }
}

fn parse_command(verb: &str, arguments: &mut Arguments) -> Result<Command> {
    Ok(match verb {
        "save" => {
            let name = arguments.next()?;
            let scope = arguments.scope();
            let content = content(arguments.next()?, scope);
            save(name, scope, content, &arguments.rest())
        }
        "promote" => Command::Move { pointer: arguments.pointer()?, version: Some(arguments.next()?.parse()?) },
        "unlabel" => Command::Move { pointer: arguments.pointer()?, version: None },
        "rollback" => Command::Rollback(arguments.pointer()?),
        "split" => {
            let pointer = arguments.pointer()?;
            let mut shares = Vec::new();
            while let Some((version, percent)) = arguments.0.next_key() {
                shares.push(Share { version: version.parse()?, percent: percent.parse()? });
            }
            Command::Split { pointer, shares }
        }
        "withdraw" => Command::Withdraw { name: arguments.next()?.parse()?, version: arguments.next()?.parse()? },
        "default" => Command::SetDefaultLabel { name: arguments.next()?.parse()?, label: arguments.next()?.parse()? },
        "rename" => Command::Rename { prompt: arguments.prompt()?, to: arguments.next()?.parse()? },
        "archive" => Command::Archive(arguments.prompt()?),
        "restore" => Command::Restore(arguments.prompt()?),
        "approve" => Command::Approve(arguments.next()?.parse()?),
        "reject" => Command::Reject(arguments.next()?.parse()?),
        "pass" => {
            let name: Name = arguments.next()?.parse()?;
            let evaluation = Evaluation { verdict: Verdict::Pass, metrics: Vec::new(), summary: String::new() };
            Command::Evaluate {
                name,
                version: arguments.next()?.parse()?,
                scope: arguments.scope().parse()?,
                evaluation,
            }
        }
        "policy" => {
            let id = arguments.next()?.into();
            let policy = json!({"names": arguments.next()?, "labels": arguments.next()?, "rules": arguments.rest()});
            Command::SetPolicy { id, policy: Some(serde_json::from_value(policy)?) }
        }
        _ => return Err(format!("there is no command `{verb}`").into()),
    })
}

/// One section, which a base opens to every level.
fn content(text: &str, scope: &str) -> Value {
    let mut section = json!({"name": "main", "content": text});
    if scope == "base" {
        section["overridable"] = json!(["server", "project", "agent", "tool", "user"]);
    }
    json!({"syntax": "plain", "system": [section]})
}

fn describe(outcome: &Outcome) -> String {
    let result = match outcome.proposal {
        Some(proposal) => format!("proposal {proposal}"),
        None if outcome.changed => "done".into(),
        None => "no change".into(),
    };
    outcome.warnings.iter().fold(result, |text, warning| format!("{text}\nwarning: {}", warning.code))
}
