//! The report for a terminal, which must not take a character of a name for a command or for the end of a line.

use std::fmt::{Display, Formatter, Result, Write};

use crate::{NO_CLASSES, Report, in_bytes};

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
        let Report { classes, heap_copies, .. } = self.0;
        if classes.is_empty() {
            return writeln!(out, "{NO_CLASSES}");
        }
        writeln!(out, "Value classes")?;
        for class in classes {
            writeln!(out, "\n  {}: {}", Printable(&class.name), class.sizes())?;
            for place in &class.places {
                writeln!(out, "    {:8}  {}: {}", place.verdict(), Printable(&place.name), Printable(&place.reason))?;
            }
        }
        if heap_copies.is_empty() {
            return writeln!(out, "\n{}", self.0.without_copies());
        }
        writeln!(out, "\nValues that compiled code put on the heap\n")?;
        for copies in heap_copies {
            writeln!(out, "  {:>10}  {}", in_bytes(copies.bytes), Printable(&copies.line))?;
            writeln!(out, "{:14}{} x {}: {}", "", copies.count, Printable(&copies.class), Printable(&copies.cause))?;
        }
        Ok(())
    }
}
