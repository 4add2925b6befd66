//! A command's parameters, and reading them from a line in the syntax of `jcmd`.
//!
//! Words are separated by spaces, and quotes keep spaces and `=` in a word. An *option* is given by its name, as `name` or
//! `name=value`. Any other word is the next *argument*.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use crate::options::parse_size;
use crate::private_files::with_process_id;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Int,
    Text,
    /// `%p` stands for the process's id.
    File,
    Size,
    Time,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub ty: Type,
    pub description: &'static str,
    pub default: Option<&'static str>,
    pub is_option: bool,
    pub is_mandatory: bool,
}

pub const fn option(name: &'static str, ty: Type, description: &'static str) -> Parameter {
    Parameter { name, ty, description, default: None, is_option: true, is_mandatory: false }
}

/// An option that is off unless it is given.
pub const fn switch(name: &'static str, description: &'static str) -> Parameter {
    option(name, Type::Boolean, description).or("false")
}

pub const fn argument(name: &'static str, ty: Type, description: &'static str) -> Parameter {
    Parameter { is_option: false, is_mandatory: true, ..option(name, ty, description) }
}

impl Parameter {
    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn optional(self) -> Self {
        Self { is_mandatory: false, ..self }
    }
}

impl Type {
    /// As tools know it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Int => "INT",
            Self::Text => "STRING",
            Self::File => "FILE",
            Self::Size => "MEMORY SIZE",
            Self::Time => "NANOTIME",
        }
    }

    /// What it expects, unless the text is that.
    fn objection(self, text: &str) -> Option<&'static str> {
        match self {
            Self::Boolean => parse_boolean(text).is_none().then_some("true or false"),
            Self::Int => text.parse::<i64>().is_err().then_some("an integer"),
            Self::Text => None,
            Self::File => text.is_empty().then_some("the name of a file"),
            Self::Size => parse_size(text.as_bytes()).is_none().then_some("a size, such as 64k or 10m"),
            Self::Time => parse_time(text).is_none().then_some("a time with its unit, such as 500ms or 10s"),
        }
    }
}

fn parse_boolean(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

fn parse_time(text: &str) -> Option<Duration> {
    const SECOND: u64 = 1_000_000_000;
    const UNITS: [(&str, u64); 7] = [
        ("ns", 1),
        ("us", 1000),
        ("ms", 1_000_000),
        ("s", SECOND),
        ("m", 60 * SECOND),
        ("h", 3600 * SECOND),
        ("d", 86_400 * SECOND),
    ];
    let in_unit = |(unit, nanos)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(nanos);
    UNITS.into_iter().find_map(in_unit).or((text == "0").then_some(0)).map(Duration::from_nanos)
}

#[derive(Default)]
struct Word {
    /// Without its quotes.
    text: String,
    /// Where the first `=` outside quotes is.
    equals: Option<usize>,
    starts_quoted: bool,
}

/// A quote counts at the start of a word or of a value, so a name such as `o'brien.hprof` needs none.
fn words(line: &str) -> Result<Vec<Word>, String> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() {
        let mut word = Word { starts_quoted: rest.starts_with(['"', '\'']), ..Word::default() };
        while let Some(next) = rest.chars().next().filter(|next| !next.is_ascii_whitespace()) {
            rest = &rest[next.len_utf8()..];
            if matches!(next, '"' | '\'') && word.text.len() == word.equals.map_or(0, |at| at + 1) {
                let quoted;
                (quoted, rest) = rest.split_once(next).ok_or_else(|| format!("The quote {next} is not closed"))?;
                word.text += quoted;
            } else {
                word.equals = word.equals.or((next == '=').then_some(word.text.len()));
                word.text.push(next);
            }
        }
        words.push(word);
        rest = rest.trim_ascii_start();
    }
    Ok(words)
}

/// What a line gives a command's parameters. Each value is of its parameter's type.
#[derive(Default)]
pub struct Values {
    parameters: &'static [Parameter],
    given: Vec<Option<String>>,
}

impl Values {
    pub fn parse(parameters: &'static [Parameter], line: &str) -> Result<Self, String> {
        let mut given = vec![None; parameters.len()];
        for Word { text, equals, starts_quoted } in words(line)? {
            let (name, value) = equals.map_or((&*text, None), |at| (&text[..at], Some(&text[at + 1..])));
            let is_named = |it: &Parameter| it.name == name && !starts_quoted && (it.is_option || value.is_some());
            // A misspelt option must not become the name of a file.
            let is_like_option =
                !starts_quoted && name.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_alphabetic));
            let next_argument =
                || (0..given.len()).find(|&index| !parameters[index].is_option && given[index].is_none());
            let (index, value) = match parameters.iter().position(is_named) {
                Some(index) if given[index].is_some() => {
                    return Err(format!("Duplicate argument '{name}' in diagnostic command."));
                }
                Some(index) => (index, value.or((parameters[index].ty == Type::Boolean).then_some("true"))),
                None => {
                    let index = next_argument().filter(|_| !is_like_option);
                    (index.ok_or_else(|| format!("Unknown argument '{name}' in diagnostic command."))?, Some(&*text))
                }
            };
            let Parameter { name, ty, .. } = parameters[index];
            let value = value.ok_or_else(|| format!("The option '{name}' needs a value."))?;
            if let Some(expected) = ty.objection(value) {
                return Err(format!("The value of '{name}' must be {expected}, not '{value}'."));
            }
            given[index] = Some(value.to_owned());
        }
        match parameters.iter().zip(&given).find(|(parameter, value)| parameter.is_mandatory && value.is_none()) {
            Some((Parameter { name, .. }, _)) => Err(format!("The argument '{name}' is mandatory.")),
            None => Ok(Self { parameters, given }),
        }
    }

    /// The names and values that the line has.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.parameters
            .iter()
            .zip(&self.given)
            .filter_map(|(parameter, value)| Some((parameter.name, value.as_deref()?)))
    }

    /// The value, or else the default.
    ///
    /// # Panics
    /// If the command has no such parameter.
    pub fn text(&self, name: &str) -> Option<&str> {
        let index = self.parameters.iter().position(|it| it.name == name).expect("the command has the parameter");
        self.given[index].as_deref().or(self.parameters[index].default)
    }

    pub fn boolean(&self, name: &str) -> Option<bool> {
        parse_boolean(self.text(name)?)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.boolean(name) == Some(true)
    }

    pub fn size(&self, name: &str) -> Option<usize> {
        parse_size(self.text(name)?.as_bytes())
    }

    pub fn time(&self, name: &str) -> Option<Duration> {
        parse_time(self.text(name)?)
    }

    pub fn file(&self, name: &str) -> Option<PathBuf> {
        Some(with_process_id(self.text(name)?.as_bytes()).into())
    }
}

/// The part of a command's help that says how to call it.
pub fn usage(command: &str, parameters: &[Parameter]) -> String {
    let (options, arguments): (Vec<&Parameter>, Vec<_>) = parameters.iter().partition(|it| it.is_option);
    let mut text = format!("Syntax : {command}{}", if options.is_empty() { "" } else { " [options]" });
    for Parameter { name, is_mandatory, .. } in &arguments {
        _ = if *is_mandatory { write!(text, " <{name}>") } else { write!(text, " [<{name}>]") };
    }
    for (heading, listed) in [("Arguments:", arguments), ("Options: (each as <key> or <key>=<value>)", options)] {
        if !listed.is_empty() {
            _ = write!(text, "\n\n{heading}");
        }
        for &Parameter { name, ty, description, default, is_mandatory, .. } in listed {
            let (optional, default) =
                (if is_mandatory { "" } else { "[optional] " }, default.unwrap_or("no default value"));
            _ = write!(text, "\n\t{name} : {optional}{description} ({}, {default})", ty.name());
        }
    }
    text + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARAMETERS: &[Parameter] = &[
        argument("file", Type::File, ""),
        argument("more", Type::Text, "").optional(),
        switch("-all", ""),
        option("-gz", Type::Int, ""),
        option("wait", Type::Time, "").or("2m"),
    ];

    #[test]
    fn words_go_to_their_parameters() {
        for (line, expected) in [
            ("a", "file=a"),
            ("  -all  -gz=3 a   -7 ", "file=a more=-7 -all=true -gz=3"),
            ("\"é b.hprof\" x=y,z", "file=é b.hprof more=x=y,z"),
            ("more='a \"b\"' o'brien -all=FALSE", "file=o'brien more=a \"b\" -all=FALSE"),
            ("file=a '-all'", "file=a more=-all"),
            ("file \u{a0}", "file=file more=\u{a0}"),
        ] {
            let values = Values::parse(PARAMETERS, line).unwrap();
            assert_eq!(
                values.given().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "),
                expected
            );
        }
        let time = |line| Values::parse(PARAMETERS, line).unwrap().time("wait").unwrap().as_millis();
        assert_eq!(["a", "a wait=5ms", "a wait=3s", "a wait=0"].map(time), [120_000, 5, 3000, 0]);
    }

    #[test]
    fn a_bad_word_is_named() {
        for (line, message) in [
            ("-all", "The argument 'file' is mandatory."),
            ("-al a", "Unknown argument '-al' in diagnostic command."),
            ("a b c", "Unknown argument 'c' in diagnostic command."),
            ("a -all -all", "Duplicate argument '-all' in diagnostic command."),
            ("a -gz", "The option '-gz' needs a value."),
            ("a -gz=x", "The value of '-gz' must be an integer, not 'x'."),
            (
                "a wait=99999999999d",
                "The value of 'wait' must be a time with its unit, such as 500ms or 10s, not '99999999999d'.",
            ),
            ("''", "The value of 'file' must be the name of a file, not ''."),
            ("\"a", "The quote \" is not closed"),
        ] {
            assert_eq!(Values::parse(PARAMETERS, line).err().as_deref(), Some(message));
        }
    }
}
