//! What commands read: JSON arguments, and prompt files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::layout::joined;
use crate::cli::Session;
use crate::cli::analyser::Analyser;
use crate::formats::{self, Prompt};
use crate::model::{Code, Content, Details, Error, ErrorKind, Label, Name, Result, Scope, json, limits};
use crate::server::watch::folder;

/// How many of a file's prompts an error lists.
const NAMED: usize = 10;

#[derive(clap::Args)]
pub struct Reason {
    /// Why, for the log
    #[arg(long, short = 'm', value_name = "TEXT")]
    pub reason: Option<String>,
}

/// Parses one of the words that the API has for a `T`.
pub fn word<T: DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    let word: StrDeserializer<_> = text.into_deserializer();
    T::deserialize(word)
}

/// A file, or standard input for `-`.
fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| {
        Error::new(Code::UnreadableFile, format!("cannot read {}: {error}", path.display()))
            .with_kind(ErrorKind::NotFound)
    };
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let mut bytes = Vec::new();
    source.take(limits::REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > limits::REQUEST_BYTES {
        let limit = limits::Size(limits::REQUEST_BYTES);
        return Err(Error::too_large(format!("the file is over the limit of {limit}")).in_file(path.display()));
    }
    Ok(bytes)
}

/// As `read`, byte for byte, if it is UTF-8.
pub fn read_text(path: &Path) -> Result<String> {
    let not_text = |_| Error::new(Code::InvalidEncoding, "the file is not UTF-8 text").in_file(path.display());
    String::from_utf8(read(path)?).map_err(not_text)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    json::parse(without_mark(&read(path)?)).map_err(|error| error.in_file(path.display()))
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The value of `flag`: JSON, `@FILE`, or `@-` for standard input.
pub fn json_argument<T: DeserializeOwned>(flag: &str, argument: &str) -> Result<T> {
    match argument.strip_prefix('@') {
        Some(path) => read_json(path.as_ref()),
        None => json::parse(argument.as_bytes()).map_err(|error| error.in_file(flag)),
    }
}

/// One version, from a file.
pub struct Loaded {
    pub prompt: Prompt,
    /// The file, as errors name it.
    pub file: String,
    /// The version that the file is a copy of, if `show --json` wrote it.
    pub shown: Option<u32>,
}

/// The keys by which the output of `show --json` is known.
#[derive(Deserialize)]
struct Shown<C> {
    name: Name,
    scope: Scope,
    version: u32,
    content: C,
}

/// Reads the prompt in a file, in the format that `extension` or else its own names. Of a file with several,
/// it takes the one called `name`. `scope` overrides the file's own.
pub async fn load(
    session: &Session,
    path: &Path,
    extension: Option<&str>,
    name: Option<&Name>,
    scope: Option<&Scope>,
    label: &Label,
) -> Result<Loaded> {
    let bytes = read(path)?;
    let mut named =
        PathBuf::from(if path == "-" { "stdin.json".as_ref() } else { path.file_name().unwrap_or_default() });
    if let Some(extension) = extension {
        named.as_mut_os_string().push(format!(".{extension}"));
    }
    // The file's name is the prompt's until the caller replaces it, so it has to be a valid one.
    let mut named = named.to_string_lossy().trim().replace(Name::refuses, "-");
    let is_json = named.to_lowercase().ends_with(".json");
    // A layer takes its base's syntax, and `.j2` is the text form that does not imply one.
    if scope.is_some_and(|it| !it.is_base()) && [".md", ".txt"].iter().any(|end| named.to_lowercase().ends_with(end)) {
        named += ".j2";
    }

    let file = if path == "-" { "standard input".into() } else { path.display().to_string() };
    let text = without_mark(&bytes);
    let (mut prompt, shown) = if is_json && json::parse::<Shown<serde::de::IgnoredAny>>(text).is_ok() {
        let Shown { name, scope, version, content } = json::parse(text).map_err(|error| error.in_file(&file))?;
        (Prompt { scope, ..Prompt::new(name, content, Details::default()) }, Some(version))
    } else {
        let parsed = formats::read(&named, &bytes, label, &|below| {
            folder::neighbour(Some(path).filter(|it| *it != "-")?, below)
        });
        let mut parsed = parsed.map_err(|error| match error.code {
            Code::InvalidJson if path == "-" => {
                in_file(&error, &file).hint("for another format, add --as md or the like")
            }
            _ => in_file(&error, &file),
        })?;
        if parsed.prompts.is_empty() && is_json {
            // Content with only settings or tools has nothing that marks it as a prompt in a folder.
            let content: Content = json::parse(text).map_err(|error| error.in_file(&file))?;
            (Prompt::new(named.parse()?, content, Details::default()), None)
        } else {
            parsed.warnings.iter_mut().for_each(|warning| warning.place.file = Some(file.clone()));
            session.warn(&parsed.warnings);
            (choose(parsed.prompts, name).map_err(|error| error.in_file(&file))?, None)
        }
    };
    let is_same = name.is_none_or(|name| *name == prompt.name) && scope.is_none_or(|scope| *scope == prompt.scope);
    prompt.name = name.unwrap_or(&prompt.name).clone();
    prompt.scope = scope.unwrap_or(&prompt.scope).clone();
    if prompt.declare_missing {
        let findings = Analyser::default().analyse(&prompt.content).await;
        let uses = findings.map_err(|error| prompt.locate(&file, &error))?.uses;
        session.warn(&prompt.declare(&file, &uses));
    }
    Ok(Loaded { prompt, file, shown: shown.filter(|_| is_same) })
}

impl Loaded {
    /// Points the daemon's error into the file, if it is about a line of a template.
    pub fn locate(&self, error: Error) -> Error {
        if error.place.line.is_none() || self.prompt.line.is_none() {
            return error;
        }
        // The daemon has a name of its own for a draft that was sent without one.
        let unnamed = error.place.prompt.as_deref().filter(|name| *name == "(draft)").and_then(|it| it.parse().ok());
        Prompt { name: unnamed.unwrap_or(self.prompt.name.clone()), ..self.prompt.clone() }.locate(&self.file, &error)
    }
}

/// `error`, naming the file as the user did.
fn in_file(error: &Error, file: &str) -> Error {
    let renamed = Error::new(error.code.clone(), &error.message).with_kind(error.kind).at(&error.place).in_file(file);
    error.hint.iter().fold(renamed, Error::hint)
}

fn choose(mut prompts: Vec<Prompt>, name: Option<&Name>) -> Result<Prompt> {
    let found = prompts.iter().position(|prompt| prompts.len() == 1 || Some(&prompt.name) == name);
    found.map(|index| prompts.swap_remove(index)).ok_or_else(|| match prompts.len() {
        0 => Error::new(Code::NoPrompt, "the file holds no prompt").hint("--as names a format, such as md or j2"),
        count => {
            let names = joined(prompts.iter().take(NAMED).map(|prompt| &prompt.name), ", ");
            Error::new(Code::SeveralPrompts, format!("the file holds {count} prompts, such as {names}"))
                .hint("name one of them, or use `promptd push` for all")
        }
    })
}
