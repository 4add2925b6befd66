//! What `-XX:+ExplainValues` reports, and its three forms. The field names here are those of the JSON.
//!
//! Names come from class files and may hold any character, so each form escapes them. The crate never knows the VM: the
//! runtime fills in the report.

#![forbid(unsafe_code)]

mod html;
#[cfg(test)]
mod tests;
mod text;

use std::path::Path;

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    /// The program's first, then the JDK's.
    pub classes: Vec<ValueClass>,
    /// Whether compiled code counted its heap copies.
    pub counts_heap_copies: bool,
    /// The most bytes first.
    pub heap_copies: Vec<HeapCopies>,
}

#[derive(Serialize)]
pub struct ValueClass {
    pub name: String,
    pub is_from_jdk: bool,
    /// The bytes of its fields, with those of the flat values in it.
    pub payload_bytes: u32,
    pub heap_copy: Layout,
    /// Its arrays, then each field of its type.
    pub places: Vec<Place>,
}

/// Somewhere that values of a class are stored.
#[derive(Serialize)]
pub struct Place {
    pub name: String,
    pub is_flat: bool,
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
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::Text(self).to_string(),
            Format::Json => serde_json::to_string_pretty(self).expect("the report is plain data") + "\n",
            Format::Html => html::page(self),
        }
    }

    /// What it means that no heap copies are listed.
    fn without_copies(&self) -> &'static str {
        if self.counts_heap_copies { NO_COPIES } else { NOT_COUNTED }
    }
}

const NO_CLASSES: &str = "No value class was used. They need --enable-preview.";
const NO_COPIES: &str = "Compiled code put no value on the heap.";
const NOT_COUNTED: &str =
    "The values that compiled code puts on the heap were not counted. Add -duration=10s to count them.";

impl ValueClass {
    fn sizes(&self) -> String {
        format!(
            "{} of fields, {} on the heap",
            in_bytes(self.payload_bytes.into()),
            in_bytes(self.heap_copy.bytes.into())
        )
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
        10_000..10_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{} MB", bytes / 1_000_000),
    }
}
