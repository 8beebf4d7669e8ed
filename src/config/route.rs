//! `subscribe` and `exclude`.

use super::{chain::Sources, error::Fault, setting::Setting, table::Table};
use crate::{
    model::{
        text::Quoted,
        topic::{self, Filter},
    },
    plan::{Route, Subscription},
};

const FIX: &str = "write a topic filter, such as \"sensors/#\", \"home/+/temperature\" or \"tele/{name}/SENSOR\"";

pub fn read(table: &Table<'_>, from: &Sources<'_>) -> Result<Route, Fault> {
    if !from.0.is_empty() {
        return Ok(Route { from: from.0.iter().map(|source| source.name.clone()).collect(), ..Route::default() });
    }
    let parse = |setting: Setting<'_>| setting.parsed(FIX, subscription);
    let excluded = |setting: Setting<'_>| match parse(setting)? {
        Subscription { share: None, filter, .. } => Ok(filter),
        _ => Err(setting.fault("messages come on their own topic, without $share", "leave out $share/GROUP/")),
    };
    let subscribe = table.read("subscribe", |list| list.filled_list(parse))?;
    let subscribe = subscribe.unwrap_or_else(|| subscription("sensors/#").into_iter().collect());
    let exclude = table.read("exclude", |list| list.list(excluded))?.unwrap_or_default();
    let route = Route { subscribe, exclude, from: Vec::new() };
    if route.filters().all(|wanted| route.exclude.iter().any(|excluded| excluded.covers(wanted))) {
        return Err(table.fault("exclude", "it leaves nothing of subscribe", "exclude less"));
    }
    Ok(route)
}

fn subscription(text: &str) -> Result<Subscription, &'static str> {
    let (share, text) = match text.strip_prefix("$share/").map(|rest| rest.split_once('/')) {
        None => (None, text),
        Some(Some((group, filter))) if topic::check_text(group).is_ok() && !group.contains(['+', '#', '{', '}']) => {
            (Some(group.to_owned()), filter)
        }
        Some(_) => return Err("a shared subscription is $share/GROUP/FILTER, with a plain name for the group"),
    };
    let (mut levels, mut captures) = (Vec::new(), Vec::new());
    for (position, level) in text.split('/').enumerate() {
        if !level.contains(['{', '}']) {
            levels.push(level);
            continue;
        }
        let inside =
            level.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).ok_or("a capture must be a whole level")?;
        let (name, wildcard) = inside.strip_suffix('#').map_or((inside, "+"), |name| (name, "#"));
        if name.is_empty() || name.contains(['{', '}', '+', '#']) {
            return Err("a capture needs a plain name");
        }
        if captures.iter().any(|(_, earlier)| earlier == name) {
            return Err("two captures have the same name");
        }
        levels.push(wildcard);
        captures.push((position, name.to_owned()));
    }
    Ok(Subscription { filter: Filter::parse(&levels.join("/"))?, share, captures })
}

/// Sparkplug data cannot be read without the births that declare its aliases and types.
pub fn require_births(route: &Route, table: &Table<'_>) -> Result<(), Fault> {
    const FIX: &str = "subscribe to \"spBv1.0/#\" or \"spBv1.0/GROUP/+/NODE/#\", and do not exclude the births";
    let mut takes_any = false;
    for filter in route.filters() {
        let text = filter.to_string();
        // Only a wildcard matches NUL, so it stands for any id.
        let id = |position| text.split('/').nth(position).filter(|level| !["+", "#"].contains(level)).unwrap_or("\0");
        for (kind, device) in [("N", String::new()), ("D", format!("/{}", id(4)))] {
            let takes = |what: &str| route.takes(&format!("spBv1.0/{}/{kind}{what}/{}{device}", id(1), id(3)));
            if takes("DATA") && !takes("BIRTH") {
                let problem =
                    format!("{} receives Sparkplug's {kind}DATA, but not its births ({kind}BIRTH)", Quoted(&text));
                return Err(table.fault("subscribe", &problem, FIX));
            }
            takes_any |= takes("BIRTH");
        }
    }
    if takes_any {
        Ok(())
    } else {
        Err(table.fault("subscribe", "it receives no Sparkplug births (NBIRTH, DBIRTH)", FIX))
    }
}
