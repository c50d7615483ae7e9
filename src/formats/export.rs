//! Prompts as files. A form is used only if reading the file back gives exactly the prompt.

use std::collections::HashMap;

use super::sectioned::{self, AGENTS, TEMPLATES};
use super::{Prompt, csv, has_format, is_ignored, native, read};
use crate::model::{Code, Content, Details, Digest, Error, Label, Object, Place, Result, Warning, encode, limits};

/// Leaves room for an extension within the 255 bytes that file systems allow.
const FILE_NAME_BYTES: usize = 200;
/// Windows takes these for devices, with any extension.
const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];

#[derive(Debug, Default)]
pub struct Export {
    /// Each path is relative, and holds no `..`.
    pub files: Vec<(String, String)>,
    pub warnings: Vec<Warning>,
}

/// A form that holds many prompts in one file.
struct Bundle {
    stem: &'static str,
    extension: &'static str,
    prefix: &'static str,
    write: fn(&[&Prompt]) -> String,
}

const BUNDLES: [Bundle; 2] = [
    Bundle {
        stem: "prompts_config",
        extension: "json",
        prefix: TEMPLATES,
        write: |prompts| entries(prompts, TEMPLATES, sectioned::template_to_json),
    },
    Bundle {
        stem: "agents_config",
        extension: "json",
        prefix: AGENTS,
        write: |prompts| entries(prompts, AGENTS, sectioned::agent_to_json),
    },
];
const SPREADSHEET: Bundle = Bundle { stem: "prompts", extension: "csv", prefix: "", write: csv::write };

fn entries(prompts: &[&Prompt], prefix: &str, entry: fn(&Content, &Details) -> Object) -> String {
    let entry = |prompt: &&Prompt| (prompt.name[prefix.len()..].into(), entry(&prompt.content, &prompt.details).into());
    let file = serde_json::json!({"version": "1.0", sectioned::ENTRIES: prompts.iter().map(entry).collect::<Object>()});
    format!("{file:#}\n")
}

/// The files for `prompts`, to be pushed with `label`. With `spreadsheet`, those that fit a row go to a CSV file.
pub fn export(prompts: &[Prompt], label: &Label, spreadsheet: bool) -> Result<Export> {
    let mut folder = Folder { label, export: Export::default(), taken: HashMap::new() };
    let mut rest: Vec<&Prompt> = prompts.iter().collect();
    for bundle in BUNDLES.iter().chain(spreadsheet.then_some(&SPREADSHEET)) {
        let path = format!("{}.{}", bundle.stem, bundle.extension);
        let fits = |prompt: &mut &Prompt| {
            prompt.name.starts_with(bundle.prefix) && reads_back(&path, &(bundle.write)(&[prompt]), label, &[prompt])
        };
        let members: Vec<&Prompt> = rest.extract_if(.., fits).collect();
        folder.add_bundle(bundle, &members, &mut 0);
    }
    rest.into_iter().try_for_each(|prompt| folder.add(prompt))?;
    Ok(folder.export)
}

fn reads_back(path: &str, text: &str, label: &Label, prompts: &[&Prompt]) -> bool {
    // `==` on content ignores the order of keys, which a version keeps.
    let identity = |prompt: &Prompt| encode(&(&prompt.name, &prompt.scope, &prompt.content, &prompt.details));
    let expected = prompts.iter().copied().map(identity);
    read(path, text.as_bytes(), label, &|_| None).is_ok_and(|parsed| parsed.prompts.iter().map(identity).eq(expected))
}

struct Folder<'a> {
    label: &'a Label,
    export: Export,
    /// Each folder (with a final `/`) and each file (without its extension) in lower case, to its own spelling.
    taken: HashMap<String, String>,
}

impl Folder<'_> {
    /// Halves a bundle that is too large for one file, or whose members do not go together.
    fn add_bundle(&mut self, bundle: &Bundle, members: &[&Prompt], written: &mut usize) {
        if members.is_empty() {
            return;
        }
        let stem = if *written == 0 { bundle.stem.into() } else { format!("{}.{}", bundle.stem, *written + 1) };
        let path = format!("{stem}.{}", bundle.extension);
        let text = (bundle.write)(members);
        if members.len() == 1 || text.len() <= limits::REQUEST_BYTES && reads_back(&path, &text, self.label, members) {
            *written += 1;
            self.taken.insert(stem.clone(), stem);
            return self.export.files.push((path, text));
        }
        let (first, second) = members.split_at(members.len() / 2);
        self.add_bundle(bundle, first, written);
        self.add_bundle(bundle, second, written);
    }

    fn add(&mut self, prompt: &Prompt) -> Result<()> {
        let stem = self.stem(prompt);
        let mut forms = native::forms(prompt, &stem).map(|(extension, text)| (format!("{stem}.{extension}"), text));
        let file = forms.find(|(path, text)| reads_back(path, text, self.label, &[prompt]));
        let unfit = || Error::new(Code::NotExportable, "no file form can hold this version").in_prompt(&prompt.name);
        self.export.files.push(file.ok_or_else(unfit)?);
        Ok(())
    }

    /// The prompt's name as a path or, where some disk would refuse or confuse that, a made-up one.
    fn stem(&mut self, Prompt { name, scope, .. }: &Prompt) -> String {
        let wanted = if scope.is_base() { name.to_string() } else { format!("{name}@{}", slug(scope)) };
        let folders: Vec<&str> = wanted.match_indices('/').map(|(end, _)| &wanted[..=end]).collect();
        let taken = |path: &str| self.taken.get(&path.to_lowercase());
        let respelled = folders.iter().find_map(|folder| taken(folder).filter(|other| other != folder));
        let why = if let Some(other) = respelled.or_else(|| taken(&wanted)) {
            format!("its path collides with `{other}` on a disk that ignores case")
        } else if !wanted.split('/').all(is_portable) || folders.iter().any(|f| has_format(f.trim_end_matches('/'))) {
            "its name is not a safe path on every system".into()
        } else {
            self.taken.extend(folders.iter().chain([&&*wanted]).map(|path| (path.to_lowercase(), (*path).into())));
            return wanted;
        };
        // No name holds `@`, and no scope starts with a digit, so this is no other prompt's path.
        let stem = format!("{}@0{:.12}", slug(name), Digest::of(format!("{name}@{scope}")));
        let place = Place { prompt: Some(name.to_string()), ..Place::default() };
        self.export.warnings.push(Warning::new("moved_file", format!("{why}, so its file is `{stem}`"), place));
        stem
    }
}

fn slug(text: &str) -> String {
    text[..text.floor_char_boundary(FILE_NAME_BYTES / 2)].replace(|c: char| !c.is_alphanumeric(), "-")
}

fn is_portable(segment: &str) -> bool {
    let base = segment.split('.').next().unwrap_or_default().to_lowercase();
    let is_port = matches!(base.as_bytes(), [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']);
    !(segment.len() > FILE_NAME_BYTES
        || segment.contains(['\\', ':', '*', '?', '"', '<', '>'])
        || segment.ends_with('.')
        || is_ignored(segment)
        || is_port
        || DEVICES.contains(&base.as_str()))
}
