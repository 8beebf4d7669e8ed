//! Gets a batch to a server, and where that objects to a result, finds which by halving.

use std::ops::Range;

use super::client::{Client, Trouble};
use crate::model::item::Item;

const TOO_LARGE: u16 = 413;
const BAD_REQUEST: u16 = 400;
const UNPROCESSABLE: u16 = 422;
/// InfluxDB's words for a line at fault. A 400 may also be for a wrong address, which is no reason to drop anything.
const ABOUT_LINES: [&str; 4] = ["partial write", "unable to parse", "line_number", "type conflict"];
/// After so many refusals with nothing taken, it is not the results.
const MAX_UNPROVEN_REFUSALS: usize = 100;

#[derive(Default)]
pub struct Report {
    /// So many from the front need no sending again.
    pub settled: usize,
    /// The positions of those among them that were refused for good, in order.
    pub refused: Vec<usize>,
    pub refusal: Option<Trouble>,
    /// Why the others have to wait.
    pub trouble: Option<Trouble>,
    /// The fewest results that were too large together.
    pub too_many: Option<usize>,
}

pub async fn deliver(client: &mut Client, items: &[Item]) -> Report {
    let (mut report, mut parts) = (Report::default(), Vec::from_iter(Some(0..items.len())));
    let (mut is_proven, mut refusals) = (false, 0);
    while let Some(part @ Range { start, end }) = parts.pop() {
        let trouble = match client.post(&items[part.clone()]).await {
            Ok(()) => {
                (report.settled, is_proven) = (end, true);
                continue;
            }
            Err(trouble) => trouble,
        };
        refusals += 1;
        is_proven |= trouble.status == Some(UNPROCESSABLE)
            || trouble.status == Some(BAD_REQUEST) && ABOUT_LINES.iter().any(|words| trouble.answer.contains(words));
        let is_about_content = matches!(trouble.status, Some(TOO_LARGE | BAD_REQUEST | UNPROCESSABLE));
        if !is_about_content || !is_proven && refusals > MAX_UNPROVEN_REFUSALS {
            report.trouble = Some(trouble);
            break;
        }
        if part.len() == 1 || has_dropped(&trouble) == Some(part.len()) {
            report.refused.extend(part);
            (report.settled, report.refusal) = (end, Some(trouble));
        } else {
            report.too_many = Some(part.len()).filter(|_| trouble.status == Some(TOO_LARGE)).or(report.too_many);
            parts.extend([start.midpoint(end)..end, start..start.midpoint(end)]);
        }
    }
    if is_proven { report } else { Report { trouble: report.trouble.or(report.refusal), ..Report::default() } }
}

/// How many lines InfluxDB says that it has left out.
fn has_dropped(trouble: &Trouble) -> Option<usize> {
    let (_, after) = trouble.answer.rsplit_once(" dropped=").filter(|_| trouble.answer.contains("partial write"))?;
    after.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}
