//! `timezone`. Named zones come from the system's database, so that they follow its updates.

use std::{env, fs, sync::Arc};

use tz::TimeZone;

use super::{error::Fault, setting::Setting};
use crate::model::spelling::closest;
use crate::model::{
    calendar_text,
    time::{SECOND, Zone},
};

const ZONE_LIST: &str = "/usr/share/zoneinfo/tzdata.zi";
const FIX: &str = "write a name such as \"Europe/Oslo\", \"local\", or an offset such as \"-02:30\"";

pub fn read(setting: Setting<'_>) -> Result<Zone, Fault> {
    named(setting.text()?).map_err(|(problem, fix)| setting.fault(problem, &fix))
}

/// An error is the problem and its fix.
pub fn named(text: &str) -> Result<Zone, (&'static str, String)> {
    let text = text.trim();
    let named = |name: &str, rules| Zone::Named { name: name.into(), rules: Arc::new(rules) };
    match text.to_lowercase().as_str() {
        "utc" | "z" => Ok(Zone::UTC),
        "local" => Ok(named("local", local())),
        _ if text.starts_with(['+', '-']) => calendar_text::offset(text)
            .map(|offset| Zone::Fixed((offset / SECOND) as i32))
            .ok_or_else(|| ("it is not an offset", FIX.into())),
        _ => {
            let names = installed_names();
            let name = names.iter().find(|name| name.eq_ignore_ascii_case(text)).map_or(text, String::as_str);
            load(name).map(|rules| named(name, rules)).ok_or_else(|| {
                let fix = match closest(text, names.iter().map(String::as_str)) {
                    Some(likely) if !text.contains(['+', '-']) => format!("did you mean \"{likely}\"?"),
                    _ if names.is_empty() => format!("install the tzdata package, and {FIX}"),
                    _ => FIX.into(),
                };
                ("there is no such time zone", fix)
            })
        }
    }
}

/// As the C library has it: `TZ`, else the system's zone, else UTC.
fn local() -> TimeZone {
    env::var("TZ")
        .map_or_else(|_| TimeZone::local(), |name| TimeZone::from_posix_tz(&name))
        .unwrap_or_else(|_| TimeZone::utc())
}

fn load(name: &str) -> Option<TimeZone> {
    // The colon asks for a file only. Without it "UTC+2" would be read the POSIX way, as two hours behind UTC.
    let is_name = !name.starts_with('/') && !name.contains('.');
    is_name.then(|| TimeZone::from_posix_tz(&format!(":{name}")).ok())?
}

fn installed_names() -> Vec<String> {
    let name = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        ["Z", name, ..] | ["L", _, name] => Some(name.to_owned()),
        _ => None,
    };
    fs::read_to_string(ZONE_LIST).unwrap_or_default().lines().filter_map(name).collect()
}
