//! Refuses results that would come round to the aggregate that made them, directly or by way of others.

use super::{error::Fault, table::Table};
use crate::{
    model::{template::Template, text::Quoted},
    plan::Aggregate,
};

/// An aggregate's results `come_back` if they go to the broker that messages come from.
pub fn check(
    aggregates: &[Aggregate],
    tables: &[Table<'_>],
    come_back: &dyn Fn(&Aggregate) -> bool,
) -> Result<(), Fault> {
    let readers_of = |writer: &Aggregate| {
        let topics: Vec<_> = writer.output.topics().filter(|_| come_back(writer)).map(Template::specimen).collect();
        (0..aggregates.len())
            .filter(|&reader| topics.iter().any(|topic| aggregates[reader].route.takes(topic)))
            .collect()
    };
    let readers: Vec<Vec<usize>> = aggregates.iter().map(readers_of).collect();
    let Some(looped) = (0..aggregates.len()).find(|&index| comes_round(index, &readers)) else { return Ok(()) };
    let aggregate = &aggregates[looped];
    let route = if readers[looped].contains(&looped) { "" } else { ", by way of another" };
    let problem = format!(
        "results on {} would come round to the aggregate {} again{route}",
        Quoted(aggregate.output.topic.as_str()),
        Quoted(&aggregate.name),
    );
    let specimen = aggregate.output.topic.specimen();
    let fixed_levels: Vec<_> = specimen.split('/').take_while(|level| !level.contains('\0')).collect();
    let fix = match fixed_levels[..] {
        [] => "begin publish with a fixed level, and narrow subscribe or exclude that level".into(),
        _ => format!("narrow subscribe, change publish, or add exclude = {}", Quoted(&(fixed_levels.join("/") + "/#"))),
    };
    let key = if tables[looped].get("publish").is_some() { "publish" } else { "subscribe" };
    Err(tables[looped].fault(key, &problem, &fix))
}

fn comes_round(start: usize, readers: &[Vec<usize>]) -> bool {
    let mut reached = vec![false; readers.len()];
    let mut pending = readers[start].clone();
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut reached[index], true) {
            pending.extend(&readers[index]);
        }
    }
    reached[start]
}
