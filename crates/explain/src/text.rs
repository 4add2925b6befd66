//! The report for a terminal, which must not take a character of a name for a command or for the end of a line.

use std::fmt::{Display, Formatter, Result, Write};

use crate::ranking::Row;
use crate::{Finding, NO_CLASSES, RankedLine, Report, ValueClass, in_bytes, percent};

/// Of more library frames than this, the innermost and the outermost are printed.
const MOST_FRAMES: usize = 4;

pub struct Text<'a>(pub &'a Report);

struct Printable<'a>(&'a str);

impl Display for Printable<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        self.0
            .chars()
            .try_for_each(|it| if it.is_control() { it.escape_default().fmt(out) } else { out.write_char(it) })
    }
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let report = self.0;
        if report.classes.is_empty() {
            return writeln!(out, "{NO_CLASSES}");
        }
        writeln!(out, "{}", report.summary())?;
        report.shown_lines().try_for_each(|line| ranked_line(out, line))?;
        if let Some(trifles) = report.trifles() {
            writeln!(out, "\n{trifles}")?;
        }
        if report.shown_classes().next().is_some() {
            writeln!(out, "\nValue classes")?;
        }
        report.shown_classes().try_for_each(|class| value_class(out, class))
    }
}

fn ranked_line(out: &mut Formatter, line: &RankedLine) -> Result {
    let (share, bytes) = (percent(line.amount.share), in_bytes(line.amount.bytes));
    writeln!(out, "\n{share:>6}  {bytes}  {}", Printable(line.title()))?;
    for Row { finding: Finding { amount, class, cause, frames, .. }, share, advice } in line.rows() {
        writeln!(out, "{share:>13}  {} x {}: {}", amount.count, Printable(class), Printable(cause))?;
        let omitted = if frames.len() > MOST_FRAMES { MOST_FRAMES - 2..frames.len() - 1 } else { 0..0 };
        for (depth, frame) in frames.iter().enumerate() {
            if !omitted.contains(&depth) {
                writeln!(out, "{:17}at {}", "", Printable(frame))?;
            } else if depth == omitted.start {
                writeln!(out, "{:17}... {} more", "", omitted.len())?;
            }
        }
        advice.iter().try_for_each(|advice| writeln!(out, "{:15}Fix: {}", "", Printable(advice)))?;
    }
    Ok(())
}

fn value_class(out: &mut Formatter, class: &ValueClass) -> Result {
    writeln!(out, "\n  {}: {}", Printable(&class.name), class.sizes())?;
    for place in class.shown_places() {
        writeln!(out, "    {:8}  {}: {}", place.verdict(), Printable(&place.name), Printable(&place.reason))?;
    }
    for way in &class.ways_back {
        let line = Printable(way.line.as_deref().unwrap_or_default());
        writeln!(out, "    way back  {}{}{line}", Printable(&way.reason), way.when())?;
        writeln!(out, "{:14}Fix: {}", "", Printable(&way.advice))?;
    }
    Ok(())
}
