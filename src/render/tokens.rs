//! A rough count of a model's tokens, for budgets. It needs no tokenizer and is the same for every model.

/// One token for every one and a half Chinese characters and for every four other characters, and one more.
/// Empty text has none.
pub fn estimate(text: &str) -> usize {
    if text.is_empty() {
        return 0;
    }
    let twelfths: usize = text.chars().map(|c| if ('\u{4e00}'..='\u{9fff}').contains(&c) { 8 } else { 3 }).sum();
    twelfths / 12 + 1
}
