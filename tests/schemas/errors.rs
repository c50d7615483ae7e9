//! `docs/errors.md` must be what the table of codes gives. `UPDATE_SCHEMAS=1` rewrites it too.

use std::fs;
use std::path::Path;

use promptd::model::{Code, CodeRow, Retry};

const HEAD: &str = "\
# Error codes

<!-- Generated from src/model/code.rs by `UPDATE_SCHEMAS=1 cargo test --test schemas`. -->

Every [error](api.md#errors) has a `code`, on which programs may match. The Retry column says whether to send the same
request again:

- **No:** it would fail again.
- **Yes:** nothing changed, and it may pass later.
- **After reading:** someone else wrote first. Read what they wrote, then decide.
- **Same key:** a write may have landed, so retry only with the same `Idempotency-Key`.
";

fn row(CodeRow { code, retry, meaning, .. }: &CodeRow) -> String {
    let retry = match retry {
        Retry::No => "No",
        Retry::Yes => "Yes",
        Retry::AfterReading => "After reading",
        Retry::SameKey => "Same key",
    };
    format!("| `{code}` | {} | {retry} | {meaning} |\n", code.kind().status())
}

fn generated() -> String {
    let mut page = String::from(HEAD);
    for group in Code::TABLE.chunk_by(|one, next| one.group == next.group) {
        page += &format!("\n## {}\n\n| Code | Status | Retry | Meaning |\n|---|---|---|---|\n", group[0].group);
        page.extend(group.iter().map(row));
    }
    page
}

#[test]
fn the_page_is_what_the_codes_give() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/errors.md");
    if std::env::var("UPDATE_SCHEMAS").is_ok_and(|value| value == "1") {
        fs::write(&path, generated()).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|stored| stored == generated());
    assert!(is_current, "docs/errors.md is out of date; run `UPDATE_SCHEMAS=1 cargo test --test schemas`");
}
