//! Draws the README's chart from the table of value benchmarks in `docs/performance.md`, so that the figures stand once.

use anyhow::{Context, Result};
use std::fs;

const PAGE: &str = "docs/performance.md";
const SECTION: &str = "## Programs with value classes";
const PICTURE: &str = "docs/speed.svg";

/// The measures of the picture, in pixels.
const WIDTH: f64 = 640.0;
const BARS_LEFT: f64 = 110.0;
const LONGEST_BAR: f64 = 470.0;
const BARS_TOP: f64 = 56.0;
const ROW_HEIGHT: f64 = 22.0;

pub fn run() -> Result<()> {
    fs::write(xtask::workspace().join(PICTURE), picture()?).context(PICTURE)
}

fn picture() -> Result<String> {
    let page = fs::read_to_string(xtask::workspace().join(PAGE)).context(PAGE)?;
    draw(speeds(&page)).with_context(|| format!("{PAGE} has no speeds under {SECTION:?}"))
}

/// The name and the speed of each row whose speed is a plain number, which the mean's is not.
fn speeds(page: &str) -> Vec<(&str, f64)> {
    let section = page.lines().skip_while(|&line| line != SECTION).skip(1).take_while(|line| !line.starts_with('#'));
    let mut rows =
        section.filter_map(|line| Some(line.strip_prefix('|')?.split('|').map(str::trim).collect::<Vec<_>>()));
    let column = rows.next().and_then(|heading| heading.iter().position(|&title| title == "Speed"));
    rows.filter_map(|row| Some((row[0], row.get(column?)?.parse().ok()?))).collect()
}

fn draw(mut speeds: Vec<(&str, f64)>) -> Option<String> {
    speeds.sort_by(|a, b| b.1.total_cmp(&a.1));
    let unit = LONGEST_BAR / speeds.first()?.1.max(1.0);
    let bottom = BARS_TOP + ROW_HEIGHT * speeds.len() as f64;
    let (height, even) = (bottom + 12.0, BARS_LEFT + unit);
    let mut lines = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">"#),
        r#"<rect width="100%" height="100%" rx="6" fill="white"/>"#.to_owned(),
        r#"<text x="16" y="24" font-weight="bold">Programs with value classes: speed as a multiple of HotSpot's</text>"#.to_owned(),
    ];
    for (row, (name, speed)) in speeds.into_iter().enumerate() {
        let (top, length) = (BARS_TOP + ROW_HEIGHT * row as f64, speed * unit);
        let (baseline, end) = (top + 13.0, even.max(BARS_LEFT + length) + 6.0);
        lines.extend([
            format!(r#"<text x="{}" y="{baseline}" text-anchor="end">{name}</text>"#, BARS_LEFT - 8.0),
            format!(r#"<rect x="{BARS_LEFT}" y="{top}" width="{length:.1}" height="17" fill="peru"/>"#),
            format!(r#"<text x="{end:.1}" y="{baseline}">{speed:.2}</text>"#),
        ]);
    }
    lines.extend([
        format!(r#"<path d="M{even:.1} {}V{bottom}" stroke="black" stroke-dasharray="4 3"/>"#, BARS_TOP - 6.0),
        format!(r#"<text x="{even:.1}" y="{}" text-anchor="middle">HotSpot</text>"#, BARS_TOP - 10.0),
        "</svg>\n".to_owned(),
    ]);
    Some(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_benchmarks_of_the_section_are_read() {
        let table = "| Benchmark | ms | Speed | MiB |\n|---|--:|--:|--:|\n| Fft | 6.77 | 4.24 | 90 |\n| **Mean** | | **1.96** | |";
        let page = format!("| Before | 1.0 |\n{SECTION}\n\n{table}\n\n## Next\n| After | 2.0 |\n");
        assert_eq!(speeds(&page), [("Fft", 4.24)]);
    }

    #[test]
    fn the_picture_shows_the_table() {
        let stored = fs::read_to_string(xtask::workspace().join(PICTURE)).unwrap();
        assert!(stored.lines().eq(picture().unwrap().lines()), "run `cargo xtask chart`");
    }
}
