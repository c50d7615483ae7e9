//! `urlize`, which turns addresses in text into HTML links.

use crate::model::Result;
use crate::render::jinja::fail::unsupported;
use crate::render::jinja::python::unicode::{is_decimal, is_space, is_word};
use crate::render::jinja::python::{Args, Value, access, print};

pub fn urlize(value: &Value, args: &Args) -> Result<Value> {
    let [limit, nofollow, target, rel, schemes] =
        args.bind(["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"])?;
    if schemes.given().is_some() {
        return Err(unsupported("`extra_schemes`"));
    }
    let limit = limit.given().map_or(Ok(i128::MAX), Value::int)?;
    let mut relations: Vec<_> = rel.given().map_or(Ok(""), Value::text)?.split_whitespace().collect();
    relations.extend(["noopener"].into_iter().chain(nofollow.flag()?.then_some("nofollow")));
    relations.sort_unstable();
    relations.dedup();
    let mut attributes = format!(" rel=\"{}\"", print::escaped(&relations.join(" ").into())?);
    if target.flag()? {
        attributes += &format!(" target=\"{}\"", print::escaped(target.required()?)?);
    }
    let text = print::escaped(value)?;
    let mut out = String::new();
    for piece in text.split_inclusive(is_space) {
        let (start, end) = without_punctuation(piece.trim_end_matches(is_space));
        let word = &piece[start..end];
        let address = word.strip_prefix("mailto:").unwrap_or(word);
        out += &piece[..start];
        if is_url(&word.to_lowercase()) {
            let scheme = if word.starts_with("https://") || word.starts_with("http://") { "" } else { "https://" };
            let length = word.chars().count();
            let shown = access::characters(word, 0, access::bound(limit, length));
            let cut = length as i128 > limit;
            out += &format!("<a href=\"{scheme}{word}\"{attributes}>{shown}{}</a>", if cut { "..." } else { "" });
        } else if is_email(address)
            && (address != word || !word.starts_with("www.") && !word.starts_with('@') && !word.contains(':'))
        {
            out += &format!("<a href=\"mailto:{address}\">{address}</a>");
        } else {
            out += word;
        }
        out += &piece[end..];
    }
    Ok(out.into())
}

/// The span of an escaped word without the brackets and stops around it. A bracket that it opens stays closed.
fn without_punctuation(word: &str) -> (usize, usize) {
    let mut core = word;
    while let Some(rest) = ["(", "<", "&lt;"].iter().find_map(|mark| core.strip_prefix(mark)) {
        core = rest;
    }
    let start = word.len() - core.len();
    while let Some(rest) = [")", ">", ".", ",", "&gt;"].iter().find_map(|mark| core.strip_suffix(mark)) {
        core = rest;
    }
    let mut end = start + core.len();
    for (open, close) in [("(", ")"), ("<", ">"), ("&lt;", "&gt;")] {
        let opened = word[start..end].matches(open).count();
        if opened > word[start..end].matches(close).count() {
            end += word[end..].match_indices(close).take(opened).last().map_or(0, |(at, _)| at + close.len());
        }
    }
    (start, end)
}

fn made_of(text: &str, sizes: impl std::ops::RangeBounds<usize>, test: impl Fn(char) -> bool) -> bool {
    sizes.contains(&text.chars().count()) && text.chars().all(test)
}

fn is_url(word: &str) -> bool {
    let after_scheme = word.strip_prefix("https://").or(word.strip_prefix("http://"));
    let authority = after_scheme.unwrap_or(word).split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority
        .rsplit_once(':')
        .filter(|(_, port)| made_of(port, 1..=5, is_decimal))
        .map_or(authority, |(host, _)| host);
    let labels: Vec<_> = host.split('.').collect();
    let (last, others) = labels.split_last().unwrap_or((&"", &[]));
    let in_label = |c| is_word(c) || c == '%' || c == '-';
    let top_level = made_of(last, 2..=63, |c| c.is_ascii_alphabetic())
        || last.strip_prefix("xn--").is_some_and(|code| made_of(code, 2..=59, |c| is_word(c) || c == '%'));
    let marked = after_scheme.is_some() || host.starts_with("www.");
    let well_known = ["com", "net", "int", "edu", "gov", "org", "info", "mil"].contains(last) && !others.is_empty();
    let numeric = labels.len() == 4 && labels.iter().all(|label| made_of(label, 1..=3, is_decimal))
        || host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).is_some_and(|groups| {
            (2..=8).contains(&groups.matches(':').count())
                && groups.split(':').all(|group| made_of(group, ..=4, |c| c.is_ascii_hexdigit()))
        });
    marked && top_level && others.iter().all(|label| made_of(label, 1.., in_label))
        || after_scheme.is_none() && well_known && others.iter().all(|label| made_of(label, 2..=63, in_label))
        || after_scheme.is_some() && numeric
}

fn is_email(word: &str) -> bool {
    let Some((user, (host, last))) =
        word.rsplit_once('@').and_then(|(user, host)| Some((user, host.rsplit_once('.')?)))
    else {
        return false;
    };
    !user.is_empty()
        && host.starts_with(is_word)
        && host.chars().all(|c| is_word(c) || c == '.' || c == '-')
        && made_of(last, 1.., is_word)
}
