//! Prompt files in and out, and the three-way merge. The watcher, `push` and `lint` all read through `read`.

mod csv;
mod document;
mod export;
mod merge;
mod native;
mod prompty;
pub mod sectioned;

use schemars::{Schema, schema_for};

use crate::model::{
    Code, Content, Details, Error, Label, Name, Packed, Place, Result, Scope, Syntax, Variable, VariableType, Warning,
    json, limits,
};
use crate::render::Use;
use document::Document;

pub use crate::api::sources::Prompt;
pub use csv::{CSV_MARK, csv_row};
pub use export::{Export, export};
pub use merge::{HOW_TO_SETTLE, merge, merge_details, merge_forced};

impl Prompt {
    pub fn new(name: Name, content: Content, details: Details) -> Self {
        Self { name, scope: Scope::default(), content, details, line: None, text_line: None, declare_missing: false }
    }

    fn validate(&self) -> Result<()> {
        self.content.validate()?;
        self.details.validate()?;
        Packed::new(&self.content).map(drop)
    }

    /// Declares each of `uses` that the file leaves out, if its format allows that, with a warning for each.
    pub fn declare(&mut self, file: &str, uses: &[Use]) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for found in uses {
            if self.declare_missing
                && !self.content.knows(&found.name)
                && let Some(variables) = &mut self.content.variables
            {
                variables.insert(found.name.clone(), Variable::default());
                let message = format!("`{}` is not among the inputs, so it is declared for you", found.name);
                warnings.push(Warning::new("undeclared_variable", message, self.place(file, &found.place)));
            }
        }
        warnings
    }

    /// The place in `file` of something found in this prompt, whose line counts from the start of a template.
    pub fn place(&self, file: &str, found: &Place) -> Place {
        let own = found.prompt.as_deref().is_none_or(|prompt| prompt == &*self.name);
        let in_text = own && found.field.as_deref().is_none_or(|field| field == "body");
        let line = match (self.text_line, found.line) {
            (Some(start), Some(line)) if in_text => Some(start + line - 1),
            _ => self.line,
        };
        let prompt = found.prompt.clone().or_else(|| Some(self.name.to_string()));
        Place { file: Some(file.into()), prompt, line, ..found.clone() }
    }

    /// `error`, pointing into `file`.
    pub fn locate(&self, file: &str, error: &Error) -> Error {
        error.clone().map_parts(|error| self.locate_one(file, &error))
    }

    fn locate_one(&self, file: &str, error: &Error) -> Error {
        let place = self.place(file, &error.place);
        let message = match error.place.line {
            Some(line) if place.line == self.line && self.text_line != self.line => {
                format!("on line {line} of its text: {}", error.message)
            }
            _ => error.message.clone(),
        };
        let located = error.with_message(message).at(&place).in_file(file);
        error.hint.iter().fold(located, Error::hint)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Parsed {
    pub prompts: Vec<Prompt>,
    pub warnings: Vec<Warning>,
}

impl Parsed {
    fn skipped(why: &str) -> Self {
        let warning = Warning::new("skipped_file", format!("skipped: {why}"), Place::default());
        Self { prompts: Vec::new(), warnings: vec![warning] }
    }
}

/// Reads a file by its path below the folder of the file that names it. The path holds no `..`.
pub type Neighbour<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text(Syntax),
    Prompty,
    Json,
    Yaml,
    Csv,
}

const EXTENSIONS: [(&str, Format); 10] = [
    ("md", Format::Text(Syntax::Plain)),
    ("txt", Format::Text(Syntax::Plain)),
    ("j2", Format::Text(Syntax::Jinja)),
    ("jinja", Format::Text(Syntax::Jinja)),
    ("jinja2", Format::Text(Syntax::Jinja)),
    ("prompty", Format::Prompty),
    ("json", Format::Json),
    ("yaml", Format::Yaml),
    ("yml", Format::Yaml),
    ("csv", Format::Csv),
];

/// The path without its extension, and the format that the extension names.
fn split(path: &str) -> Option<(&str, Format)> {
    let (stem, extension) = path.rsplit_once('.')?;
    EXTENSIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(extension)).map(|(_, format)| (stem, *format))
}

/// Whether `read` looks at the bytes of this file at all.
pub fn has_format(path: &str) -> bool {
    split(path).is_some()
}

/// Whether a file or folder of this name is hidden, or is an editor's temporary file.
pub fn is_ignored(file_name: &str) -> bool {
    const ENDINGS: [&str; 9] = ["~", ".swp", ".swx", ".tmp", ".bak", ".orig", ".part", "___jb_tmp___", "___jb_old___"];
    file_name.starts_with('.')
        || file_name.starts_with("~$")
        || file_name.starts_with('#') && file_name.ends_with('#')
        || ENDINGS.iter().any(|ending| file_name.ends_with(ending))
}

/// The prompts in one file. `path` is below the source's folder, with `/` between its parts, and `label` is the
/// one that the source moves. A file that holds no prompt gives a warning that says why.
pub fn read(path: &str, bytes: &[u8], label: &Label, neighbour: Neighbour) -> Result<Parsed> {
    let mut parsed = parse(path, bytes, label, neighbour).map_err(|error| error.in_file(path))?;
    for warning in &mut parsed.warnings {
        warning.place.file = Some(path.into());
    }
    Ok(parsed)
}

fn parse(path: &str, bytes: &[u8], label: &Label, neighbour: Neighbour) -> Result<Parsed> {
    let Some((stem, format)) = split(path) else {
        let known = EXTENSIONS.map(|(extension, _)| format!(".{extension}"));
        return Ok(Parsed::skipped(&format!("a prompt file ends in {}", known.join(", "))));
    };
    let text = decode(bytes)?;
    if text.trim().is_empty() {
        return Err(Error::new(Code::EmptyFile, "the file is empty"));
    }
    match format {
        Format::Text(syntax) => native::read_text(stem, &text, syntax),
        Format::Prompty => prompty::read(stem, &text, neighbour),
        Format::Csv => csv::read(&text),
        Format::Yaml => native::read(stem, &Document::yaml(&text, 1)?),
        Format::Json => match Document::json(&text, 1)? {
            document if document.value.get(sectioned::ENTRIES).is_some() && !native::is_prompt(&document.value) => {
                sectioned::read(&document, label)
            }
            document => native::read(stem, &document),
        },
    }
}

/// The text without a byte-order mark and with `\n` ending each line, so that every editor gives the same version.
fn decode(bytes: &[u8]) -> Result<String> {
    limits::check_size("the file", bytes.len(), limits::REQUEST_BYTES)?;
    let not_text = |offset| {
        let error = Error::new(Code::InvalidEncoding, "the file is not UTF-8 text");
        error.on_line(json::line_at(bytes, offset)).hint("save it as UTF-8")
    };
    let text = str::from_utf8(bytes).map_err(|error| not_text(error.valid_up_to()))?;
    if let Some(offset) = text.find('\0') {
        return Err(not_text(offset));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Tags written as one text.
fn split_tags(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(Into::into).collect()
}

/// A variable's type by any of its usual names.
fn type_named(name: &str) -> Option<VariableType> {
    Some(match name {
        "string" | "str" => VariableType::Str,
        "integer" | "int" => VariableType::Int,
        "float" | "number" | "double" => VariableType::Float,
        "boolean" | "bool" => VariableType::Bool,
        "array" | "list" => VariableType::List,
        "object" => VariableType::Object,
        _ => return None,
    })
}

/// The JSON Schema of each file form, by the name of its schema file.
pub fn schemas() -> Vec<(&'static str, Schema)> {
    vec![
        ("prompt-file", native::schema()),
        ("sectioned-templates", schema_for!(sectioned::File<sectioned::Template>)),
        ("agent-definitions", schema_for!(sectioned::File<sectioned::Agent>)),
    ]
}
