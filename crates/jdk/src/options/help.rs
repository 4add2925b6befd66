//! Views of the table of options: names to match, the nearest name to a misspelt one, and the page of help.

use super::table::{Action, IGNORED, IGNORED_FLAGS, SECTIONS, UNSUPPORTED};

const INTRODUCTION: &str = "\
# Options

Options come from `JAVA_TOOL_OPTIONS`, `JDK_JAVA_OPTIONS`, the command line and `_JAVA_OPTIONS`, in that order, and a later
one overrides an earlier one. A `-XX:` switch is shown with the sign that changes its default. The launcher's own options,
such as `-cp` and `-jar`, are those of `java`. This page is the output of `-XX:+PrintOptions`.
";

/// How alike a name must be to be suggested, from 0 to 1.
const LIKENESS: f64 = 0.7;

/// Each spelling, up to its value.
pub fn names() -> impl Iterator<Item = (&'static str, &'static Action)> {
    let entries = SECTIONS.iter().flat_map(|(_, entries)| *entries);
    entries.flat_map(|entry| {
        entry
            .spellings
            .split(' ')
            .filter_map(|spelling| spelling.split(['<', '[']).next())
            .map(|name| (name, &entry.action))
    })
}

/// The bare name of each `-XX:` flag.
pub fn flags() -> impl Iterator<Item = (&'static str, &'static Action)> {
    names().filter_map(|(name, action)| Some((name.strip_prefix("-XX:")?.trim_matches(['+', '-', '=']), action)))
}

/// A line to add to an error, if a name is close enough.
fn suggest(given: &str, known: impl Iterator<Item = &'static str>) -> String {
    let scored = known.map(|name| (strsim::normalized_damerau_levenshtein(given, name), name));
    let nearest =
        scored.filter(|&(score, _)| score >= LIKENESS).reduce(|best, next| if next.0 > best.0 { next } else { best });
    nearest.map(|(_, name)| format!("\nDid you mean '{name}'?")).unwrap_or_default()
}

pub fn suggest_option(option: &str) -> String {
    suggest(option.split('=').next().unwrap_or(option), names().map(|(name, _)| name.trim_end_matches('=')))
}

pub fn suggest_flag(name: &str) -> String {
    suggest(name, flags().map(|(name, _)| name).chain(IGNORED_FLAGS.split(' ')))
}

/// In Markdown.
pub fn page() -> String {
    let quoted = |words: &str| words.split(' ').map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ");
    let mut page = INTRODUCTION.to_owned();
    for (title, entries) in SECTIONS {
        page += &format!("\n## {title}\n\n| Option | Effect |\n|---|---|\n");
        page.extend(entries.iter().map(|entry| format!("| {} | {} |\n", quoted(entry.spellings), entry.help)));
    }
    page + &format!(
        "\n## HotSpot's other options\n\nThese are accepted, and do nothing: {}, and the `-XX:` flags {}.\n\n\
         Unless they are listed above, those that start with {} ask for something that is missing, and are refused by \
         name. Any other is refused too, with the nearest name that is known.\n",
        quoted(IGNORED),
        quoted(IGNORED_FLAGS),
        quoted(UNSUPPORTED)
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_has_the_current_page() {
        let in_manual = include_str!("../../../../docs/options.md");
        assert!(in_manual == super::page(), "run: java -XX:+PrintOptions -version > docs/options.md");
    }
}
