//! Where results can go, and where each aggregate's do.

use super::{
    broker::Broker,
    error::Fault,
    http::{BodyFormat, Http},
    setting::Setting,
    table::Table,
};
use crate::{
    model::{spelling::closest, text::Quoted},
    plan::{Aggregate, Discovery, Rhythm, own},
};

pub const MQTT: &str = "mqtt";
pub const UPLINK: &str = "uplink";

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub name: String,
    /// It holds no secret.
    pub address: String,
    pub is_broker: bool,
    /// Whether it gets the results of an aggregate that has no `to`.
    pub is_usual: bool,
}

impl Destination {
    pub fn takes(&self, aggregate: &Aggregate) -> bool {
        aggregate.output.to.as_ref().map_or(self.is_usual, |names| names.contains(&self.name))
    }
}

/// The brokers come first.
pub fn all(mqtt: &Broker, uplink: Option<&Broker>, https: &[Http]) -> Vec<Destination> {
    let of_broker = |name: &str, broker: &Broker, is_usual| Destination {
        name: name.into(),
        address: broker.address.to_string(),
        is_broker: true,
        is_usual,
    };
    let of_http = |http: &Http| Destination {
        name: http.name.clone(),
        address: http.url.to_string(),
        is_broker: false,
        is_usual: true,
    };
    let brokers = [Some(of_broker(MQTT, mqtt, uplink.is_none())), uplink.map(|uplink| of_broker(UPLINK, uplink, true))];
    brokers.into_iter().flatten().chain(https.iter().map(of_http)).collect()
}

pub fn check(aggregate: &Aggregate, table: &Table<'_>, all: &[Destination], https: &[Http]) -> Result<(), Fault> {
    let names = || all.iter().map(|destination| destination.name.as_str());
    let check = |setting: Setting<'_>| match setting.text()? {
        name if names().any(|other| other == name) => Ok(()),
        UPLINK => Err(setting.fault("the file has no [uplink]", "add [uplink], with url = \"mqtt://HOST\"")),
        name => {
            let likely =
                closest(name, names()).map(|name| format!("did you mean {}? ", Quoted(name))).unwrap_or_default();
            let fix = format!("{likely}add [[http]], with name = {} and url = \"http://HOST/PATH\"", Quoted(name));
            Err(setting.fault("no destination has this name", &fix))
        }
    };
    table.read("to", |names| names.list(check))?;
    let is_influx =
        |it: &&Destination| https.iter().any(|http| http.name == it.name && http.format != BodyFormat::Json);
    let influx = all.iter().filter(is_influx).find(|destination| destination.takes(aggregate));
    influx.filter(|_| !has_series(aggregate)).map_or(Ok(()), |influx| {
        let problem = format!(
            "{} needs one result for each group and time, which nest, and rows with no _id, are not",
            Quoted(&influx.name)
        );
        Err(table.fault("to", &problem, "name the other destinations in to"))
    })
}

/// Whether each result says which group it is of.
fn has_series(aggregate: &Aggregate) -> bool {
    let has_ids =
        aggregate.pipeline.as_ref().is_none_or(|it| it.key.is_some() && aggregate.row_keys().contains(&own::GROUP_ID));
    aggregate.output.nest.is_none() && has_ids
}

/// The broker that Home Assistant is taken to be on: the first that gets any results.
pub fn of_discovery<'d>(all: &'d [Destination], aggregates: &[Aggregate]) -> Option<&'d Destination> {
    all.iter().find(|it| it.is_broker && aggregates.iter().any(|aggregate| it.takes(aggregate)))
}

/// Home Assistant subscribes only after the announcement, and may be away. So it needs the latest result retained.
pub fn announce(aggregate: &mut Aggregate, table: &Table<'_>, discovery: &Discovery) {
    if aggregate.pipeline.is_none() && aggregate.output.nest.is_none() {
        let has_progress = aggregate.windows().is_some_and(|windows| matches!(windows.rhythm, Rhythm::Progress(_)));
        let output = &mut aggregate.output;
        output.discovery = Some(discovery.clone());
        output.retain |= table.get("retain").is_none();
        output.include_start |= has_progress;
    }
}
