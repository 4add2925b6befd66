//! Ranks heap copies by the line of the application that they are charged to.
//!
//! A site's count is exact, and is split among its sampled stacks by their weights. No copy is lost or made up in that, so
//! the findings add up to their line, and the lines to the total.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::Sum;

use serde::Serialize;

use crate::{HeapCopies, percent};

/// With less than this share of all bytes, an entry may be a trifle.
const TRIFLE_SHARE: f64 = 0.01;
/// Trifles that are no trifle together may have this share of the list that they end. So many small entries are not all left out.
const ALL_TRIFLES_SHARE: f64 = 0.1;

/// The copies of one site, with the stacks that were seen there.
pub struct Sampled {
    pub copies: HeapCopies,
    /// At least one.
    pub stacks: Vec<Stack>,
}

pub struct Stack {
    /// The nearest line of the application, if the stack has one.
    pub line: Option<String>,
    /// The library's frames beneath that line, the innermost first.
    pub frames: Vec<String>,
    /// About how many copies it stands for. Not zero.
    pub weight: u64,
    pub advice: String,
}

#[derive(Serialize, Clone, Copy, Default)]
pub struct Amount {
    pub bytes: u64,
    pub count: u64,
    /// Of the bytes of all heap copies, from 0 to 1.
    pub share: f64,
}

#[derive(Serialize)]
pub struct RankedLine {
    /// `None` for stacks with no frame of the application.
    pub line: Option<String>,
    #[serde(flatten)]
    pub amount: Amount,
    /// The most bytes first.
    pub findings: Vec<Finding>,
}

/// The copies of one class that a line is charged with for one cause.
#[derive(Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub amount: Amount,
    pub class: String,
    pub cause: String,
    /// What would remove them.
    pub advice: String,
    /// Those of its commonest stack.
    pub frames: Vec<String>,
    /// Whether the text and the page leave it out.
    pub is_trifle: bool,
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            bytes: a.bytes + b.bytes,
            count: a.count + b.count,
            share: a.share + b.share,
        })
    }
}

impl RankedLine {
    pub(crate) fn title(&self) -> &str {
        self.line.as_deref().unwrap_or("The JDK, with no line of the application on the stack")
    }

    pub(crate) fn rows(&self) -> Vec<Row<'_>> {
        let shown: Vec<_> = self.findings.iter().filter(|finding| !finding.is_trifle).collect();
        let rows = shown.iter().enumerate().map(|(index, &finding)| Row {
            finding,
            share: if shown.len() > 1 { percent(finding.amount.share) } else { String::new() },
            advice: Some(&finding.advice).filter(|&it| shown.get(index + 1).is_none_or(|next| next.advice != *it)),
        });
        rows.collect()
    }
}

/// A finding as it is shown beneath its line.
pub(crate) struct Row<'a> {
    pub finding: &'a Finding,
    /// Empty for the only row of a line.
    pub share: String,
    /// `None` if the next row has the same.
    pub advice: Option<&'a String>,
}

/// A stack's part of the copies of its site.
type Part<'a> = (Amount, &'a Stack);

/// The total, and the lines.
pub(crate) fn rank(sites: &[Sampled]) -> (Amount, Vec<RankedLine>) {
    let all_bytes: u64 = sites.iter().map(|site| site.copies.bytes).sum();
    let amount = |bytes, count| Amount { bytes, count, share: bytes as f64 / all_bytes.max(1) as f64 };
    let mut lines = BTreeMap::<_, BTreeMap<_, Vec<Part>>>::new();
    for site @ Sampled { copies, .. } in sites {
        for (count, stack) in split(site).filter(|part| part.0 > 0) {
            let finding = lines.entry(&stack.line).or_default().entry((&copies.class, &copies.cause, &stack.advice));
            finding.or_default().push((amount(count * (copies.bytes / copies.count), count), stack));
        }
    }
    let finding = |((class, cause, advice), parts): ((&String, &String, &String), Vec<Part>)| Finding {
        amount: parts.iter().map(|part| part.0).sum(),
        class: class.clone(),
        cause: cause.clone(),
        advice: advice.clone(),
        frames: parts.iter().max_by_key(|part| part.0.count).map_or(Vec::new(), |part| part.1.frames.clone()),
        is_trifle: true,
    };
    let mut ranking = Vec::new();
    for (line, findings) in lines {
        let mut findings: Vec<_> = findings.into_iter().map(finding).collect();
        findings.sort_by_key(|finding| Reverse(finding.amount.bytes));
        ranking.push(RankedLine { line: line.clone(), amount: findings.iter().map(|it| it.amount).sum(), findings });
    }
    ranking.sort_by_key(|line| Reverse(line.amount.bytes));
    let shown = prominent(ranking.iter().map(|line| line.amount.share));
    for line in &mut ranking[..shown] {
        let shown = prominent(line.findings.iter().map(|finding| finding.amount.share));
        line.findings[..shown].iter_mut().for_each(|finding| finding.is_trifle = false);
    }
    (amount(all_bytes, sites.iter().map(|site| site.copies.count).sum()), ranking)
}

/// Each stack's part of the count. Rounding the running sums, not the parts, keeps the total.
fn split(Sampled { copies, stacks }: &Sampled) -> impl Iterator<Item = (u64, &Stack)> {
    let all: u128 = stacks.iter().map(|stack| u128::from(stack.weight)).sum();
    stacks.iter().scan((0, 0), move |(weight, given), stack| {
        *weight += u128::from(stack.weight);
        let so_far = (u128::from(copies.count) * *weight / all) as u64;
        Some((so_far - std::mem::replace(given, so_far), stack))
    })
}

/// How many of these descending shares come before the trifles. The first always does.
fn prominent(shares: impl DoubleEndedIterator<Item = f64> + ExactSizeIterator + Clone) -> usize {
    let mut allowance = TRIFLE_SHARE.max(ALL_TRIFLES_SHARE * shares.clone().sum::<f64>());
    let is_trifle = |share: &f64| {
        allowance -= share;
        *share < TRIFLE_SHARE && allowance >= 0.0
    };
    shares.len() - shares.skip(1).rev().take_while(is_trifle).count()
}
