//! Wording that the engine and its binaries share.

use std::fmt::Write;

/// `1 commit`, `2 commits`, `2 stashes`.
pub fn count(n: usize, noun: &str) -> String {
    let ending = match n {
        1 => "",
        _ if noun.ends_with(['s', 'h', 'x']) => "es",
        _ => "s",
    };
    format!("{n} {noun}{ending}")
}

/// The first few of `items`, and how many were left out.
pub fn some_of<T: ToString>(items: &[T]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = items.iter().take(SHOWN).map(T::to_string).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The one of `choices` that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    let near = choices.into_iter().filter(|choice| choice.len().abs_diff(word.len()) <= 3);
    let scored = near.map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice));
    scored.filter(|(distance, choice)| *distance <= (choice.len() / 3).max(1)).min().map(|(_, choice)| choice)
}

/// One line in which nothing can steer a terminal: control characters, and those that reorder
/// text, are spelled out.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // Writing to a `String` cannot fail.
        let _ = match c {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => write!(shown, "{}", c.escape_unicode()),
            c if c.is_control() => write!(shown, "\\x{:02x}", u32::from(c)),
            c => shown.write_char(c),
        };
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(visible("é\x1b[2J\n\u{9b}\u{202e}"), r"é\x1b[2J\x0a\x9b\u{202e}");
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(&[1, 2]), "1, 2");
        assert_eq!(some_of(&[1, 2, 3, 4, 5, 6, 7]), "1, 2, 3, 4, 5 and 2 more");
    }
}
