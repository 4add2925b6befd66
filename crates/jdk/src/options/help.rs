//! Views of the table of options: names to match, the nearest name to a misspelt one, and the page of help.

use super::hotspot;
use super::table::{Action, Field, IGNORED, MISSING_SAFETY_NETS, SECTIONS, UNSUPPORTED};

const INTRODUCTION: &str = "\
# Options

Options come from `JAVA_TOOL_OPTIONS`, `JDK_JAVA_OPTIONS`, the command line and `_JAVA_OPTIONS`, in that order, and a later
one overrides an earlier one. A `-XX:` switch is shown with the sign that changes its default. A size is in bytes, or ends in
`k`, `m`, `g` or `t`, and `0x` starts a hexadecimal number. The launcher's own options, such as `-cp` and `-jar`, are those of
`java`. This page is the output of `-XX:+PrintOptions`.
";

const LOGS: &str = "
## Logs

For example, `-Xlog:gc,class+load:file=vm-%p.log:time,tags:filecount=3,filesize=8m`. `-Xlog:disable` undoes earlier ones.

| Part | Holds |
|---|---|
| Selections | `tags[*][=level]`, with commas between them. The logs are `gc`, `class+load` and `class+unload`, at the level `info`. HotSpot's other tags log nothing |
| Output | `stdout`, `stderr` or `[file=]name`. In a name, `%p`, `%t` and `%hn` stand for the process's id, the time of its start and the host |
| Decorators | `none`, or some of `time`, `utctime`, `uptime`, `timemillis`, `uptimemillis`, `timenanos`, `uptimenanos`, `hostname`, `pid`, `tid`, `level` and `tags`, or their short names. By default `uptime,level,tags` |
| Options | At the start, and on reaching `filesize` (20 MiB, or no limit with 0), a file becomes one of `filecount` (5) archives: `name.0`, `name.1` and so on. With `filecount=0` it is overwritten, and grows without limit |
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

/// Each `-XX:` flag, by its bare name.
pub fn flags() -> impl Iterator<Item = (&'static str, &'static Field)> {
    let entries = SECTIONS.iter().flat_map(|(_, entries)| *entries);
    entries.filter_map(|entry| {
        let Action::Flag(field) = &entry.action else { return None };
        Some((entry.spellings.strip_prefix("-XX:")?.trim_start_matches(['+', '-']).split('=').next()?, field))
    })
}

/// A line to add to an error, if a name is close enough.
pub fn suggest(given: &str, known: impl Iterator<Item = &'static str>) -> String {
    let scored = known.map(|name| (strsim::normalized_damerau_levenshtein(given, name), name));
    let nearest =
        scored.filter(|&(score, _)| score >= LIKENESS).reduce(|best, next| if next.0 > best.0 { next } else { best });
    nearest.map(|(_, name)| format!("\nDid you mean '{name}'?")).unwrap_or_default()
}

pub fn suggest_option(option: &str) -> String {
    suggest(option.split('=').next().unwrap_or(option), names().map(|(name, _)| name.trim_end_matches('=')))
}

pub fn suggest_flag(name: &str) -> String {
    suggest(name, flags().map(|(name, _)| name).chain(hotspot::flags().map(|flag| flag.name)))
}

/// In Markdown.
pub fn page() -> String {
    let quoted = |words: &str| words.split(' ').map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ");
    let mut page = INTRODUCTION.to_owned();
    for (title, entries) in SECTIONS {
        page += &format!("\n## {title}\n\n| Option | Effect |\n|---|---|\n");
        page.extend(entries.iter().map(|entry| format!("| {} | {} |\n", quoted(entry.spellings), entry.help)));
    }
    format!(
        "{page}{LOGS}\n## HotSpot's other options\n\n\
         Every other `-XX:` flag of HotSpot 25 or 28, on x86-64 or AArch64, is accepted and does nothing. Listings show \
         it with the value that was given, or else HotSpot's initial one. Options that start with {} do nothing either.\n\n\
         A flag that promises a missing safety net or feature prints a warning when that would have been used: \
         `HeapDumpOnOutOfMemoryError` when memory is exhausted, `ShowMessageBoxOnError` at a crash, and {} at the start. \
         With `AOTMode=create` or `PrintSharedArchiveAndExit` the VM warns that it has no archives, and exits.\n\n\
         Unless they are listed above, options that start with {} ask for something that is missing, and are refused by \
         name. Any other is refused too, with the nearest name that is known.\n",
        quoted(IGNORED),
        quoted(MISSING_SAFETY_NETS),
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
