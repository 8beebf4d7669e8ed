//! Names, numbers and trends, made to fit a column.

use super::board::Row;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Names differ at both ends, so the middle goes.
pub fn shortened(text: &str, width: usize) -> String {
    let length = text.chars().count();
    if length <= width || width < 3 {
        return text.into();
    }
    let head = (width - 1) / 2;
    text.chars().take(head).chain(['…']).chain(text.chars().skip(length - (width - 1 - head))).collect()
}

/// A number is never cut to fit.
pub fn spelt(value: Option<f64>, width: usize) -> String {
    let Some(value) = value else { return "-".into() };
    let is_tiny = value != 0.0 && value.abs() < 0.01;
    let plain = [2, 1, 0].map(|decimals| format!("{value:.decimals$}"));
    let plain = plain.into_iter().filter(|_| !is_tiny).map(|text| text.strip_suffix(".00").unwrap_or(&text).to_owned());
    let mut forms = plain.chain([2, 1, 0].map(|decimals| format!("{value:.decimals$e}")));
    forms.find(|text| text.len() <= width).unwrap_or_else(|| "…".into())
}

pub fn sparkline(row: &Row, width: usize) -> String {
    let values = row.history.iter().skip(row.history.len().saturating_sub(width));
    // In halves, so that no difference overflows.
    let halves = || values.clone().flatten().map(|value| value / 2.0);
    let (low, high) = (halves().fold(f64::MAX, f64::min), halves().fold(f64::MIN, f64::max));
    let height = |value: f64| if high > low { ((value / 2.0 - low) / (high - low) * 7.0).round() as usize } else { 3 };
    values.clone().map(|value| value.map_or(' ', |value| BARS[height(value)])).collect()
}
