//! The routes that read the status and the history.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::StatusCode;
use serde_json::{Value, json};

use super::{
    about::{self, Number},
    answers::{self, Answer, Refusal},
    query::{Query, spell_id},
    site::Site,
};
use crate::{
    history::{Chart, Question, Reader},
    model::{
        path::Path,
        time::{Timestamp, Zone},
    },
};

const OVERVIEW_LASTS: Duration = Duration::from_millis(900);
const MAX_SILENT: usize = 20;
const CURVE_POINTS: usize = 40;

pub async fn overview(site: Arc<Site>) -> Answer {
    let mut latest = site.overview.lock().await;
    if let Some((_, overview)) = latest.as_ref().filter(|(at, _)| at.elapsed() < OVERVIEW_LASTS) {
        return Ok(answers::json(overview));
    }
    let status = site.asker.ask().await.ok_or_else(|| Refusal::unavailable("the service is stopping"))?;
    let now = chrono::DateTime::parse_from_rfc3339(&status.time).map_or(0, |time| time.timestamp_millis());
    // The status matters most when the history is in trouble, and says so itself.
    let stored = site.clone().read(Box::new(move |site, reader| survey(site, reader, now))).await;
    let mut overview = stored.unwrap_or_else(|_| json!({ "silent": { "count": 0, "groups": [] }, "aggregates": [] }));
    (overview["illness"], overview["status"]) = (json!(status.illness()), json!(status));
    Ok(answers::json(&latest.insert((Instant::now(), overview)).1))
}

fn survey(site: &Site, reader: &Reader, now: Timestamp) -> Result<Value, Refusal> {
    let (stored, mut aggregates) = (reader.aggregates()?, Vec::new());
    let only_stored = stored.iter().map(|(name, _)| name).filter(|name| site.plan(name).is_none());
    for name in site.plans.iter().map(|plan| &plan.name).chain(only_stored) {
        let (plan, utc) = (site.plan(name), Zone::UTC);
        let zone = plan.map_or(&utc, |plan| &plan.output.zone);
        aggregates.push(json!({
            "name": name,
            "mode": plan.map(about::mode),
            "zone": zone.name(),
            "offset": zone.offset(now),
            "groups": stored.iter().find(|(own, _)| own == name).map_or(0, |(_, count)| *count),
            "fields": about::numbers(plan, reader.fields(name)?).iter().map(Number::describe).collect::<Value>(),
        }));
    }
    let (latest, mut count, mut silent) = (reader.latest_times()?, 0, Vec::new());
    reader.visit_series(None, &mut |series| {
        let Some((plan, &time)) = site.plan(&series.aggregate).zip(latest.get(&series.id)) else { return };
        if about::is_silent(plan, &series, now - time) {
            count += 1;
            let group = || json!({ "id": spell_id(series.id), "aggregate": series.aggregate, "name": series.label(), "time": time });
            silent.extend((count <= MAX_SILENT).then(group));
        }
    })?;
    Ok(json!({ "silent": { "count": count, "groups": silent }, "aggregates": aggregates }))
}

pub async fn groups(site: Arc<Site>, query: Query) -> Answer {
    Ok(answers::json(&site.read(Box::new(move |site, reader| list(site, reader, &query))).await?))
}

fn list(site: &Site, reader: &Reader, query: &Query) -> Result<Value, Refusal> {
    let aggregate = query.text("aggregate").ok_or_else(|| Refusal::bad("give aggregate"))?;
    let (offset, limit) = (query.number("offset", 0_usize)?, query.number("limit", 50_usize)?.min(200));
    let (search, mut total, mut shown) = (query.text("search").map(str::to_lowercase), 0, Vec::new());
    reader.visit_series(Some(aggregate), &mut |series| {
        if search.as_ref().is_none_or(|search| series.label().to_lowercase().contains(search)) {
            total += 1;
            shown.extend((total > offset && shown.len() < limit).then_some(series));
        }
    })?;
    let main =
        about::numbers(site.plan(aggregate), reader.fields(aggregate)?).into_iter().next().map(|it| Path::new(it.path));
    let latest = reader.latest(&shown.iter().map(|series| series.id).collect::<Vec<_>>(), CURVE_POINTS)?;
    let parsed = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
    let groups = shown.iter().zip(latest).filter_map(|(series, entries)| {
        Some(json!({
            "id": spell_id(series.id),
            "name": series.label(),
            "tags": parsed(&series.tags),
            "time": entries.last()?.time,
            "latest": parsed(&entries.last()?.result),
            "curve": entries.iter().map(|entry| main.as_ref()?.get(&entry.json())?.as_f64()).collect::<Value>(),
        }))
    });
    Ok(json!({ "total": total, "groups": groups.collect::<Value>() }))
}

pub async fn chart(site: Arc<Site>, query: Query) -> Answer {
    Ok(answers::json(&site.read(Box::new(move |site, reader| draw(site, reader, &query))).await?))
}

fn draw(site: &Site, reader: &Reader, query: &Query) -> Result<Value, Refusal> {
    let id = *query.ids()?.first().ok_or_else(|| Refusal::bad("give id"))?;
    let series = reader.series(id)?.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "history has no such group"))?;
    let plan = site.plan(&series.aggregate);
    let numbers = about::numbers(plan, reader.fields(&series.aggregate)?);
    let number = numbers.iter().find(|number| query.text("field").is_none_or(|path| path == number.path));
    let number = number.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "its results have no such number"))?;
    let ((from, to), step) = (query.range()?, plan.and_then(|plan| about::step(plan, &series)));
    let paths = [&number.path, &number.band[0], &number.band[1]].map(Path::new);
    let points = query.number("points", 600_usize)?.clamp(1, 2000);
    let Chart { width, time, start, value, low, high, marks, episodes } =
        reader.chart(&Question { series: id, paths, reduction: number.reduction, from, to, points, step })?;
    Ok(json!({
        "aggregate": series.aggregate, "name": series.label(), "field": number.describe(), "step": step, "width": width,
        "time": time, "start": start, "value": value, "low": low, "high": high, "marks": marks, "episodes": episodes,
    }))
}
