//! What `-XX:+ExplainValues` reports, and its three forms. The field names here are those of the JSON.
//!
//! Names come from class files and may hold any character, so each form escapes them. The crate never knows the VM: the
//! runtime fills in the report.

#![forbid(unsafe_code)]

mod html;
mod ranking;
#[cfg(test)]
mod tests;
mod text;

use std::path::Path;

pub use ranking::{Amount, Finding, RankedLine, Sampled, Stack};
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    /// Of all heap copies.
    pub total: Amount,
    /// The heap copies by line of the application, the most bytes first.
    pub ranking: Vec<RankedLine>,
    /// The program's first, then the JDK's.
    pub classes: Vec<ValueClass>,
    /// Whether compiled code counted its heap copies.
    pub counts_heap_copies: bool,
    /// The same copies by the line whose compiled code made them, the most bytes first.
    pub heap_copies: Vec<HeapCopies>,
}

#[derive(Serialize)]
pub struct ValueClass {
    pub name: String,
    pub is_from_jdk: bool,
    /// Whether the application defines it or names it as a type, or it has heap copies that are no trifle.
    pub is_used: bool,
    /// The bytes of its fields, with those of the flat values in it.
    pub payload_bytes: u32,
    pub heap_copy: Layout,
    /// Its arrays, then each field of its type.
    pub places: Vec<Place>,
    /// The `Object[]`s that hold it. They count as flat if any has been.
    pub object_arrays: Place,
    pub ways_back: Vec<WayBack>,
}

/// Storage that could be flat, and got references for one reason.
#[derive(Serialize)]
pub struct WayBack {
    /// What got references, and why.
    pub reason: String,
    pub advice: String,
    /// When the first flat array was converted, since the start of the VM, if that was seen.
    pub seconds: Option<f64>,
    /// The line of the application that brought it about, if one did.
    pub line: Option<String>,
}

/// Somewhere that values of a class are stored.
#[derive(Serialize)]
pub struct Place {
    pub name: String,
    pub is_flat: bool,
    /// Whether it is a field in one of the JDK's tools, such as the compiler of a source program. Only the JSON has those.
    pub is_from_jdk: bool,
    /// How it is accessed, or why it is not flat.
    pub reason: String,
    /// If it is flat, that of one element or of the field's holder.
    pub layout: Option<Layout>,
}

#[derive(Serialize, PartialEq)]
pub struct Layout {
    pub bytes: u32,
    /// Ascending. What they leave out is padding.
    pub spans: Vec<Span>,
}

#[derive(Serialize, PartialEq)]
pub struct Span {
    pub offset: u32,
    pub bytes: u32,
    pub kind: SpanKind,
    pub name: String,
}

#[derive(Serialize, Clone, Copy, PartialEq, Eq, Debug)]
#[serde(rename_all = "lowercase")]
pub enum SpanKind {
    Header,
    Primitive,
    Reference,
    /// Says whether a flat value is null.
    Marker,
    Owner,
}

/// The values of one class that compiled code for one source line has put on the heap, for one cause.
#[derive(Serialize)]
pub struct HeapCopies {
    pub bytes: u64,
    pub count: u64,
    pub class: String,
    /// As in a stack trace.
    pub line: String,
    pub cause: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Format {
    Text,
    Json,
    Html,
}

impl Format {
    /// The one that a file's extension asks for.
    pub fn of_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "txt" => Some(Self::Text),
            "json" => Some(Self::Json),
            "html" | "htm" => Some(Self::Html),
            _ => None,
        }
    }
}

impl Report {
    /// `sites` is `None` if heap copies were not counted.
    pub fn new(mut classes: Vec<ValueClass>, sites: Option<Vec<Sampled>>) -> Self {
        let (counts_heap_copies, sites) = (sites.is_some(), sites.unwrap_or_default());
        let (total, ranking) = ranking::rank(&sites);
        let shown = ranking.iter().flat_map(|line| &line.findings).filter(|finding| !finding.is_trifle);
        for class in &mut classes {
            class.is_used |= shown.clone().any(|finding| finding.class == class.name);
        }
        let mut heap_copies: Vec<_> = sites.into_iter().map(|site| site.copies).collect();
        heap_copies.sort_by_key(|copies| std::cmp::Reverse(copies.bytes));
        Self { total, ranking, classes, counts_heap_copies, heap_copies }
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::Text(self).to_string(),
            Format::Json => serde_json::to_string_pretty(self).expect("the report is plain data") + "\n",
            Format::Html => html::page(self),
        }
    }

    /// The sentence above the ranking.
    fn summary(&self) -> String {
        match (self.counts_heap_copies, self.total) {
            (false, _) => NOT_COUNTED.into(),
            (true, Amount { count: 0, .. }) => NO_COPIES.into(),
            (true, Amount { bytes, count, .. }) => {
                format!("Compiled code put {} on the heap, {} in all.", several(count, "value"), in_bytes(bytes))
            }
        }
    }

    /// The sentence below the ranking, if that leaves anything out.
    fn trifles(&self) -> Option<String> {
        let findings = self.ranking.iter().flat_map(|line| &line.findings);
        let trifles: Vec<_> = findings.filter(|it| it.is_trifle).map(|it| it.amount).collect();
        let Amount { bytes, share, .. } = trifles.iter().copied().sum();
        let number = several(trifles.len() as u64, "smaller cause");
        (bytes > 0).then(|| format!("Left out: {number} with {} ({}).", in_bytes(bytes), percent(share)))
    }

    fn shown_lines(&self) -> impl Iterator<Item = &RankedLine> {
        self.ranking.iter().filter(|line| !line.rows().is_empty())
    }

    fn shown_classes(&self) -> impl Iterator<Item = &ValueClass> {
        self.classes.iter().filter(|class| class.is_used)
    }
}

const NO_CLASSES: &str = "No value class was used. They need --enable-preview.";
const NO_COPIES: &str = "Compiled code put no value on the heap.";
const NOT_COUNTED: &str =
    "The values that compiled code puts on the heap were not counted. Add -duration=10s to count them.";

impl ValueClass {
    /// Its arrays, its `Object[]`s, then its fields.
    fn shown_places(&self) -> Vec<&Place> {
        let mut places: Vec<_> = self.places.iter().filter(|place| !place.is_from_jdk).collect();
        places.insert(places.len().min(1), &self.object_arrays);
        places
    }

    fn sizes(&self) -> String {
        format!(
            "{} of fields, {} on the heap",
            in_bytes(self.payload_bytes.into()),
            in_bytes(self.heap_copy.bytes.into())
        )
    }
}

impl WayBack {
    /// The words that lead up to its line, or that end the sentence if it has none.
    fn when(&self) -> String {
        let at = if self.line.is_some() { ", at " } else { "" };
        self.seconds.map_or(String::new(), |seconds| format!(". The first was after {seconds:.2} s{at}"))
    }
}

impl Place {
    fn verdict(&self) -> &'static str {
        if self.is_flat { "flat" } else { "not flat" }
    }
}

fn in_bytes(bytes: u64) -> String {
    match bytes {
        1 => "1 byte".into(),
        0 | 2..10_000 => format!("{bytes} bytes"),
        10_000..1_000_000 => format!("{} kB", bytes / 1000),
        1_000_000..10_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        10_000_000..10_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{} GB", bytes / 1_000_000_000),
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A number and a noun, in the plural if need be.
pub fn several(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(count), if count == 1 { "" } else { "s" })
}

fn with_commas(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", with_commas(count / 1000), count % 1000) }
}
