//! Each form keeps names as text, and a drawing has every byte once.

use super::*;

const NAME: &str = "<script>alert(\"é\")</script>&\u{1b}[2J\n";

fn report() -> Report {
    let span = |offset, bytes, kind| Span { offset, bytes, kind, name: NAME.into() };
    let layout = || Layout { bytes: 48, spans: vec![span(0, 8, SpanKind::Header), span(28, 8, SpanKind::Primitive)] };
    let place = Place { name: NAME.into(), is_flat: false, reason: NAME.into(), layout: None };
    let class = ValueClass {
        name: NAME.into(),
        is_from_jdk: false,
        payload_bytes: 8,
        heap_copy: layout(),
        places: vec![place],
    };
    let copies = HeapCopies { bytes: 48_000, count: 1000, class: NAME.into(), line: NAME.into(), cause: NAME.into() };
    Report { classes: vec![class], counts_heap_copies: true, heap_copies: vec![copies] }
}

#[test]
fn html_has_no_markup_from_names() {
    let page = report().render(Format::Html);
    assert!(!page.contains("<script") && !page.contains("alert(\""));
    assert!(page.contains("&lt;script&gt;alert(&quot;é&quot;)"));
}

#[test]
fn html_draws_each_byte_once_and_breaks_rows() {
    let page = report().render(Format::Html);
    let widths = page.split("style=\"--bytes:").skip(1).map(|rest| rest.split('"').next().unwrap().parse().unwrap());
    assert_eq!(widths.collect::<Vec<u32>>(), [8, 20, 4, 4, 12]);
}

#[test]
fn json_gives_names_back() {
    let parsed: serde_json::Value = serde_json::from_str(&report().render(Format::Json)).unwrap();
    assert_eq!(parsed["classes"][0]["name"], NAME);
    assert_eq!(parsed["classes"][0]["heap_copy"]["spans"][1]["kind"], "primitive");
    assert_eq!(parsed["heap_copies"][0]["bytes"], 48_000);
}

#[test]
fn text_has_no_control_characters_from_names() {
    let text = report().render(Format::Text);
    assert!(text.contains(r#"("é")</script>&\u{1b}[2J\n: 8 bytes of fields, 48 bytes on the heap"#));
    assert!(!text.contains('\u{1b}') && text.contains("48 kB"));
}

#[test]
fn the_extension_picks_the_format() {
    let formats = ["a b/é.HTML", "x.json", "x.txt", "x.pdf", "html"].map(|name| Format::of_file(Path::new(name)));
    assert_eq!(formats, [Some(Format::Html), Some(Format::Json), Some(Format::Text), None, None]);
}
