//! The ranking adds up and leaves out only trifles, each form keeps names as text, and a drawing has every byte once.

use super::*;

const NAME: &str = "<script>alert(\"é\")</script>&\u{1b}[2J\n";

fn class(name: &str, is_used: bool) -> ValueClass {
    let span = |offset, bytes, kind| Span { offset, bytes, kind, name: NAME.into() };
    let place = || Place { name: NAME.into(), is_flat: false, is_from_jdk: false, reason: NAME.into(), layout: None };
    ValueClass {
        name: name.into(),
        is_from_jdk: !is_used,
        is_used,
        payload_bytes: 8,
        heap_copy: Layout { bytes: 48, spans: vec![span(0, 8, SpanKind::Header), span(28, 8, SpanKind::Primitive)] },
        places: vec![place(), Place { name: "OfTheCompiler".into(), is_from_jdk: true, ..place() }],
        object_arrays: place(),
        ways_back: vec![WayBack {
            reason: NAME.into(),
            advice: NAME.into(),
            seconds: Some(1.0),
            line: Some(NAME.into()),
        }],
    }
}

fn stack(line: &str, weight: u64, frames: &[&str]) -> Stack {
    let frames = frames.iter().map(|&frame| frame.into()).collect();
    Stack { line: Some(line.into()), frames, weight, advice: NAME.into() }
}

/// Copies of 48 bytes each.
fn site(class: &str, cause: &str, count: u64, stacks: Vec<Stack>) -> Sampled {
    let copies = HeapCopies { bytes: 48 * count, count, class: class.into(), line: NAME.into(), cause: cause.into() };
    Sampled { copies, stacks }
}

fn report() -> Report {
    let stacks = vec![stack(NAME, 1, &[NAME, NAME]), stack("Other.line", 1, &[NAME])];
    Report::new(vec![class(NAME, true)], Some(vec![site(NAME, NAME, 1000, stacks)]))
}

/// A line for each count, named `line0;` and so on.
fn ranked(counts: &[u64]) -> Report {
    let site = |(index, &count)| site("Point", "stored", count, vec![stack(&format!("line{index};"), 1, &[])]);
    Report::new(vec![class("Point", true)], Some(counts.iter().enumerate().map(site).collect()))
}

fn for_people(report: &Report) -> [String; 2] {
    [Format::Text, Format::Html].map(|format| report.render(format))
}

#[test]
fn a_count_is_split_by_weight_and_none_of_it_is_lost() {
    let stacks = vec![stack("a", 1, &["rare"]), stack("b", 3, &[]), stack("a", 3, &["inner", "outer"])];
    let sites = vec![site("Point", "stored", 100, stacks), site("Point", "passed", 100, vec![stack("b", 9, &[])])];
    let Report { total, ranking, heap_copies, .. } = Report::new(Vec::new(), Some(sites));
    let lines: Vec<_> = ranking.iter().map(|it| (it.title(), it.amount.count, it.amount.bytes)).collect();
    assert_eq!(lines, [("b", 143, 143 * 48), ("a", 57, 57 * 48)]);
    assert_eq!((total.count, total.bytes, total.share), (200, 9600, 1.0));
    let causes: Vec<_> = ranking[0].findings.iter().map(|it| (it.cause.as_str(), it.amount.share)).collect();
    assert_eq!(causes, [("passed", 0.5), ("stored", 0.215)]);
    assert!(matches!(&ranking[1].findings[..], [only] if only.frames == ["inner", "outer"]));
    assert!(heap_copies.len() == 2 && heap_copies.iter().all(|it| it.count == 100 && it.line == NAME));
}

#[test]
fn the_ranking_comes_first_with_its_total_and_shares() {
    for form in for_people(&ranked(&[250, 750])) {
        let parts = ["1,000 values on the heap, 48 kB in all", "75.0%", "line1;", "25.0%", "line0;", "bytes of fields"];
        assert!(parts.map(|part| form.find(part).unwrap()).is_sorted(), "{form}");
        assert!(!form.contains("Left out"));
    }
}

#[test]
fn trifles_are_summed_up_and_stay_in_the_json() {
    let report = ranked(&[970, 20, 6, 4]);
    for form in for_people(&report) {
        assert!(form.contains("line1;") && !form.contains("line2;") && !form.contains("line3;"));
        assert!(form.contains("Left out: 2 smaller causes with 480 bytes (1.0%)."));
    }
    assert!(report.render(Format::Json).contains("line3;"));
}

#[test]
fn neighbours_share_their_advice() {
    let sites = ["stored", "passed"].map(|cause| site("Point", cause, 1, vec![stack("a", 1, &[])]));
    let class = ValueClass { ways_back: Vec::new(), ..class("Point", true) };
    for form in for_people(&Report::new(vec![class], Some(sites.into()))) {
        assert_eq!((form.matches("50.0%").count(), form.matches("Fix: ").count()), (2, 1));
    }
}

#[test]
fn a_small_line_keeps_its_largest_cause() {
    let sites = [("a", "big", 985), ("b", "first", 8), ("b", "second", 4), ("b", "third", 3)];
    let sites = sites.map(|(line, cause, count)| site("Point", cause, count, vec![stack(line, 1, &[])]));
    let report = Report::new(Vec::new(), Some(sites.into()));
    assert_eq!(report.ranking[1].findings.iter().map(|it| it.is_trifle).collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn many_small_lines_are_not_all_trifles() {
    assert_eq!(ranked(&[1; 205]).shown_lines().count(), 185);
}

#[test]
fn only_the_json_has_what_the_application_does_not_use() {
    let sites =
        [("Copied", 1000), ("Rare", 1)].map(|(name, count)| site(name, "stored", count, vec![stack("a", 1, &[])]));
    let report = Report::new(["Copied", "Rare", "Idle"].map(|name| class(name, false)).into(), Some(sites.into()));
    assert_eq!(report.classes.iter().map(|it| it.is_used).collect::<Vec<_>>(), [true, false, false]);
    for name in ["Rare", "Idle", "OfTheCompiler"] {
        assert!(report.render(Format::Json).contains(name) && !for_people(&report).concat().contains(name));
    }
}

#[test]
fn text_keeps_both_ends_of_a_long_stack() {
    let sites = vec![site("Point", "stored", 1, vec![stack("line", 1, &["f0", "f1", "f2", "f3", "f4", "f5"])])];
    let [text, page] = for_people(&Report::new(vec![class("Point", true)], Some(sites)));
    let frames: Vec<_> = text.lines().map(str::trim).skip(4).take(4).collect();
    assert_eq!(frames, ["at f0", "at f1", "... 3 more", "at f5"]);
    assert!(page.contains("<code>f3</code>"));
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
    assert_eq!(parsed["ranking"][0]["line"], NAME);
    assert_eq!(parsed["ranking"][0]["share"], 0.5);
    assert_eq!(parsed["ranking"][0]["findings"][0]["frames"][1], NAME);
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
