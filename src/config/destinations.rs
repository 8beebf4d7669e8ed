//! Where results can go, and where each aggregate's do.

use super::{
    broker::Broker,
    error::Fault,
    http::{BodyFormat, Http},
    setting::Setting,
    table::Table,
};
use crate::{
    model::{
        spelling::{closest, did_you_mean},
        text::Quoted,
    },
    plan::Aggregate,
};

pub const MQTT: &str = "mqtt";
pub const UPLINK: &str = "uplink";
pub const HISTORY: &str = "history";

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
pub fn all(mqtt: &Broker, uplink: Option<&Broker>, https: &[Http], has_history: bool) -> Vec<Destination> {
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
    let history = Destination { name: HISTORY.into(), address: "history.db".into(), is_broker: false, is_usual: true };
    brokers.into_iter().flatten().chain(https.iter().map(of_http)).chain(has_history.then_some(history)).collect()
}

pub fn check(aggregate: &Aggregate, table: &Table<'_>, all: &[Destination], https: &[Http]) -> Result<(), Fault> {
    let names = || all.iter().map(|destination| destination.name.as_str());
    let check = |setting: Setting<'_>| match setting.text()? {
        name if names().any(|other| other == name) => Ok(()),
        HISTORY => Err(setting.fault("the file has no [history]", "add a line [history]")),
        UPLINK => Err(setting.fault("the file has no [uplink]", "add [uplink], with url = \"mqtt://HOST\"")),
        name => {
            let likely = did_you_mean(closest(name, names()).map(Quoted));
            let fix = format!("{likely}add [[http]], with name = {} and url = \"http://HOST/PATH\"", Quoted(name));
            Err(setting.fault("no destination has this name", &fix))
        }
    };
    table.read("to", |names| names.list(check))?;
    let is_influx =
        |it: &&Destination| https.iter().any(|http| http.name == it.name && http.format != BodyFormat::Json);
    let influx = all.iter().filter(is_influx).find(|destination| destination.takes(aggregate));
    influx.filter(|_| !aggregate.has_series()).map_or(Ok(()), |influx| {
        let problem = format!(
            "{} needs one result for each group and time, which nest, and rows without their group's key, are not",
            Quoted(&influx.name)
        );
        Err(table.fault("to", &problem, "name the other destinations in to"))
    })
}
