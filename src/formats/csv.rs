//! A spreadsheet with one `plain` prompt to a row.

use std::collections::HashMap;

use ::csv::{Reader, ReaderBuilder, StringRecord, Writer};
use indexmap::{IndexMap, IndexSet};

use super::{Parsed, Prompt, split_tags};
use crate::model::json::line_at;
use crate::model::name::quoted;
use crate::model::{Code, Content, Details, Error, Name, Place, Result, Syntax, Warning, limits};

/// Headings, most telling first.
const NAME: [&str; 5] = ["name", "prompt name", "act", "title", "key"];
const TEXT: [&str; 6] = ["prompt", "text", "prompt text", "content", "template", "system"];
/// Spreadsheets pick one by their language, and people put a title above the headings.
const DELIMITERS: [u8; 4] = *b",;\t|";
const ROWS_ABOVE_HEADINGS: usize = 10;

struct Table<'a> {
    rows: Reader<&'a [u8]>,
    headings: Vec<String>,
    name: usize,
    text: usize,
    /// What the author types after each delimiter.
    padding: &'static str,
}

fn column(headings: &[String], known: &[&str]) -> Option<usize> {
    let position = |known| headings.iter().position(|own| own.replace('_', " ").eq_ignore_ascii_case(known));
    known.iter().copied().find_map(position)
}

fn table(text: &str, delimiter: u8) -> Option<Table<'_>> {
    let mut rows =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let (headings, name, text, padding) = rows.records().take(ROWS_ABOVE_HEADINGS + 1).find_map(|row| {
        let row = row.ok()?;
        let headings: Vec<String> = row.iter().map(|cell| unguard(cell.trim()).into()).collect();
        let name = column(&headings, &NAME)?;
        let text = column(&headings, &TEXT)?;
        Some((headings, name, text, if row[text].starts_with(' ') { " " } else { "" }))
    })?;
    Some(Table { rows, headings, name, text, padding })
}

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidCsv, message)
}

pub fn read(text: &str) -> Result<Parsed> {
    let Some(mut table) = DELIMITERS.into_iter().find_map(|delimiter| table(text, delimiter)) else {
        let name = NAME.join(", ");
        let text = TEXT.join(", ");
        return Err(invalid(format!("no row of headings has a name column ({name}) and a text column ({text})")));
    };
    for (index, heading) in table.headings.iter().enumerate() {
        limits::check_size(&format!("the heading of column {}", index + 1), heading.len(), limits::HEADING_BYTES)?;
    }
    let mut seen = IndexSet::new();
    if let Some(twice) = table.headings.iter().find(|own| !own.is_empty() && !seen.insert(own.to_lowercase())) {
        return Err(invalid(format!("two columns have the heading {}", quoted(twice))));
    }
    let mut parsed = Parsed::default();
    let mut errors = Vec::new();
    let mut lines = HashMap::new();
    let offset = |rows: &Reader<&[u8]>| rows.position().byte() as usize;
    let mut start = offset(&table.rows);
    let mut next_line = line_at(text.as_bytes(), start);
    let mut row = StringRecord::new();
    while table.rows.read_record(&mut row).map_err(invalid)? {
        let written = &text[start..offset(&table.rows)];
        let line = next_line + written.len() - written.trim_start_matches('\n').len();
        next_line += written.matches('\n').count();
        start += written.len();
        if row.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        let prompt = check_quotes(&row, written).and_then(|()| table.prompt(&row)).and_then(|prompt| {
            match lines.insert(prompt.name.clone(), line) {
                Some(first) => Err(invalid(format!("the name `{}` is also on line {first}", prompt.name))),
                None => Ok(prompt),
            }
        });
        match prompt {
            Ok(prompt) => {
                let given = unguard(&row[table.name]);
                if given != &*prompt.name {
                    let message = format!("the name {} is read as `{}`", quoted(given), prompt.name);
                    parsed.warnings.push(Warning::new(
                        "renamed",
                        message,
                        Place { line: Some(line), ..Place::default() },
                    ));
                }
                parsed.prompts.push(Prompt { line: Some(line), ..prompt });
            }
            Err(error) => errors.push(error.on_line(line)),
        }
    }
    Error::all(errors).map(|()| parsed)
}

/// The reader forgives a stray quote, and then takes the rows that follow for part of one cell. It also takes a
/// quote that follows a space for text, and then splits the cell at each delimiter.
fn check_quotes(row: &StringRecord, written: &str) -> Result<()> {
    let well_quoted = |cell: &str| written.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    if row.iter().filter(|cell| cell.contains('\n') || cell.starts_with(" \"")).all(well_quoted) {
        return Ok(());
    }
    Err(invalid("a quote is out of place").hint("put nothing around a quoted cell, and write each `\"` in it twice"))
}

impl Table<'_> {
    fn prompt(&self, row: &StringRecord) -> Result<Prompt> {
        let mut content = Content { syntax: Some(Syntax::Plain), ..Content::default() };
        let mut details = Details::default();
        for (index, cell) in row.iter().map(unguard).enumerate().filter(|(_, cell)| !cell.trim().is_empty()) {
            let heading = self.headings.get(index).map_or("", String::as_str);
            match heading.to_lowercase().as_str() {
                _ if index == self.name => {}
                _ if index == self.text => content.system = cell.strip_prefix(self.padding).unwrap_or(cell).into(),
                "description" => details.description = cell.trim().into(),
                "tags" => details.tags = split_tags(cell),
                "model" => content.model = Some(cell.trim().into()),
                // Data frames write their row numbers first, under no heading.
                "" if index == 0 => {}
                "" => {
                    let message = format!("cell {} has no heading", index + 1);
                    return Err(invalid(message).hint("put quotes around a text that holds the delimiter"));
                }
                _ => drop(content.extra.insert(heading.into(), cell.trim().into())),
            }
        }
        // The order of the columns is no part of a version.
        content.extra.sort_keys();
        let name = unguard(row.get(self.name).unwrap_or_default()).trim();
        if name.is_empty() || content.system.is_empty() {
            let empty = if name.is_empty() { self.name } else { self.text };
            return Err(invalid("the cell is empty").in_field(&self.headings[empty]));
        }
        let prompt = Prompt::new(usable_name(name)?, content, details);
        prompt.validate().map(|()| prompt)
    }
}

fn usable_name(given: &str) -> Result<Name> {
    let segment = |segment: &str| match segment.trim() {
        "" | "." | ".." => "-".into(),
        segment => segment.replace(Name::refuses, "-"),
    };
    given.split('/').map(segment).collect::<Vec<String>>().join("/").parse()
}

/// Whether a spreadsheet would run this cell, were it not for the apostrophes before it.
fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

fn guard(cell: &str) -> String {
    if is_formula(cell) { format!("'{cell}") } else { cell.into() }
}

fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// Leaves out what a row cannot hold.
pub fn write(prompts: &[&Prompt]) -> String {
    let cells = |Prompt { name, content, details, .. }: &Prompt| {
        let own = [
            ("name", name.to_string()),
            ("prompt", content.system.as_bare().unwrap_or_default().into()),
            ("description", details.description.clone()),
            ("tags", details.tags.join(", ")),
            ("model", content.model.clone().unwrap_or_default()),
        ];
        let extra = content.extra.iter().map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default().into()));
        let filled = own.into_iter().chain(extra).filter(|(_, cell)| !cell.is_empty());
        filled.map(|(heading, cell)| (heading.to_owned(), cell)).collect::<IndexMap<String, String>>()
    };
    let rows: Vec<_> = prompts.iter().copied().map(cells).collect();
    let headings: IndexSet<&String> = rows.iter().flat_map(IndexMap::keys).collect();
    let row = |row: &IndexMap<String, String>| {
        csv_row(headings.iter().map(|heading| row.get(*heading).map_or("", String::as_str)))
    };
    format!("{CSV_MARK}{}{}", csv_row(&headings), rows.iter().map(row).collect::<String>())
}

/// Without the byte-order mark, Excel reads UTF-8 as its local encoding.
pub const CSV_MARK: char = '\u{feff}';

/// One line, in which a spreadsheet finds no formula.
pub fn csv_row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    // Quoting all keeps a spreadsheet that splits at `;` from finding a formula inside a text.
    let mut writer: Writer<Vec<u8>> =
        ::csv::WriterBuilder::new().quote_style(::csv::QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(|cell| guard(cell.as_ref()))).expect("one row, to memory");
    String::from_utf8_lossy(&writer.into_inner().expect("written to memory")).into()
}
