//! The report as one page that needs no other file and no script. The template escapes every name.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::ranking::Row;
use crate::{Finding, Layout, NO_CLASSES, RankedLine, Report, SpanKind, ValueClass, in_bytes, percent, with_commas};

/// A drawing has so many bytes in a row, as `page.css` has columns.
const ROW_BYTES: u32 = 32;
/// A span with fewer bytes has no room for its name, which then shows only as a tooltip.
const LABELLED_BYTES: u32 = 2;

const KINDS: [(SpanKind, &str, &str); 5] = [
    (SpanKind::Header, "header", "header"),
    (SpanKind::Primitive, "primitive", "primitive"),
    (SpanKind::Reference, "reference", "reference"),
    (SpanKind::Marker, "marker", "null marker"),
    (SpanKind::Owner, "owner", "owning thread"),
];

pub fn page(report: &Report) -> String {
    let (of_jdk, of_program): (Vec<_>, Vec<_>) = report.shown_classes().partition(|class| class.is_from_jdk);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Values in this run" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Values in this run" }
                @if report.classes.is_empty() {
                    p { (NO_CLASSES) }
                } @else {
                    p { (report.summary()) }
                    @for line in report.shown_lines() { (ranked_line(line)) }
                    @if let Some(trifles) = report.trifles() { p.trifles { (trifles) } }
                }
                @if report.shown_classes().next().is_some() {
                    h2 { "Layouts" }
                    p.legend {
                        "One box is one byte."
                        @for (_, style, name) in KINDS { span class=(style) { (name) } }
                        span.padding { "padding" }
                    }
                    @for class in of_program { (value_class(class)) }
                    @if !of_jdk.is_empty() {
                        details {
                            summary { "The JDK's value classes in use (" (of_jdk.len()) ")" }
                            @for class in of_jdk { (value_class(class)) }
                        }
                    }
                }
            }
        }
    };
    page.into_string()
}

fn ranked_line(line: &RankedLine) -> Markup {
    let share = percent(line.amount.share);
    html! {
        section.line {
            h3 { span.share { (share) } code { (line.title()) } small { (in_bytes(line.amount.bytes)) } }
            div.bar style={ "width:" (share) } {}
            @for row in line.rows() { (finding(row)) }
        }
    }
}

fn finding(Row { finding: Finding { amount, class, cause, frames, .. }, share, advice }: Row) -> Markup {
    html! {
        div.finding {
            span.share { (share) }
            div {
                p { (with_commas(amount.count)) " × " code { (class) } ": " (cause) }
                @match &frames[..] {
                    [] => {}
                    [only] => div.frames { code { (only) } }
                    [innermost, outer @ ..] => details.frames {
                        summary { code { (innermost) } " and " (outer.len()) " more" }
                        @for frame in outer { div { code { (frame) } } }
                    }
                }
                @if let Some(advice) = advice { p.fix { b { "Fix: " } (advice) } }
            }
        }
    }
}

fn value_class(class: &ValueClass) -> Markup {
    let places = class.shown_places();
    html! {
        section {
            h3 { code { (class.name) } small { (class.sizes()) } }
            p.place { span.verdict { "heap" } span { "A copy that is held by reference" } }
            (drawing(&class.heap_copy))
            @for (index, place) in places.iter().enumerate() {
                p.place {
                    span.verdict.flat[place.is_flat] { (place.verdict()) }
                    span { code { (place.name) } ": " (place.reason) }
                }
                // Fields of one holder share a drawing.
                @let next = places.get(index + 1).and_then(|next| next.layout.as_ref());
                @if let Some(layout) = place.layout.as_ref().filter(|&layout| Some(layout) != next) { (drawing(layout)) }
            }
            @for way in &class.ways_back {
                p.place {
                    span.verdict.back { "way back" }
                    span {
                        (way.reason) (way.when()) @if let Some(line) = &way.line { code { (line) } }
                        span.fix { b { "Fix: " } (way.advice) }
                    }
                }
            }
        }
    }
}

fn drawing(layout: &Layout) -> Markup {
    let (mut pieces, mut end) = (Vec::new(), 0);
    for span in &layout.spans {
        let style = KINDS.iter().find(|kind| kind.0 == span.kind).map_or("", |kind| kind.1);
        pieces.push(stretch(end, span.offset, "padding", ""));
        end = span.offset + span.bytes;
        pieces.push(stretch(span.offset, end, style, &span.name));
    }
    pieces.push(stretch(end, layout.bytes, "padding", ""));
    html! { div.bytes { @for piece in pieces { (piece) } } }
}

/// The bytes from `start` to `end`, in one box for each row that they reach.
fn stretch(start: u32, end: u32, style: &str, name: &str) -> Markup {
    let starts = (start..end).filter(|&byte| byte == start || byte % ROW_BYTES == 0);
    html! {
        @for first in starts {
            @let bytes = (first + 1).next_multiple_of(ROW_BYTES).min(end) - first;
            @let title = if name.is_empty() { style } else { name };
            div class=(style) style={ "--bytes:" (bytes) } title={ (title) ", at " (start) } {
                @if bytes >= LABELLED_BYTES { (name) }
            }
        }
    }
}
