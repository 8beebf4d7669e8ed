//! Devices whose topics and messages are known, and the traffic that is known to hold no readings.

use std::{collections::BTreeSet, sync::LazyLock};

use super::{
    documents,
    draft::{Draft, setting},
    properties,
    survey::Topic,
};
use crate::model::topic::Filter;

/// Each good number or boolean of each data set, as `value`. A macro, so that it can be part of a constant.
macro_rules! opc_ua {
    () => {
        r#"unwind = ["Messages", "Messages.Payload.*"]
derive.set = "Messages"
derive.writer = "coalesce(set.DataSetWriterId, set.DataSetWriterName)"
derive.variable = "set.Payload.key"
derive.item = "set.Payload.value"
derive.type = "coalesce(item.UaType, item.Type, item.Value.Type, 0)"
derive.status = "coalesce(item.Status.Code, item.Status + 0, item.StatusCode.Code, item.StatusCode + 0, 0)"
derive.set_status = "coalesce(set.Status.Code, set.Status + 0, 0)"
derive.body = "coalesce(item.Value.Body, item.Value, item.Body, item)"
derive.value = "coalesce(body + 0, body)"
match = "type <= 11 and max(status, set_status) < 1073741824 and coalesce(value.0, value) + 0 != null"
"#
    };
}
pub const OPC_UA: &str = opc_ua!();

type FindValues = fn(&[&Topic]) -> Vec<String>;

struct Family {
    name: &'static str,
    title: &'static str,
    subscribe: &'static [&'static str],
    exclude: &'static [&'static str],
    settings: &'static str,
    conditions: &'static [&'static str],
    /// Finds `value_property`, where `settings` cannot fix it.
    values: Option<FindValues>,
    /// Where its messages may have their time.
    time: Option<&'static str>,
    /// How many levels of a group's name stand for the device, if not all.
    device_levels: Option<usize>,
    /// Where it says the same again, or nothing of interest.
    also_sends: &'static [&'static str],
}

const PLAIN: Family = Family {
    name: "",
    title: "",
    subscribe: &[],
    exclude: &[],
    settings: "",
    conditions: &[],
    values: None,
    time: None,
    device_levels: None,
    also_sends: &[],
};

const FAMILIES: &[Family] = &[
    Family {
        name: "tasmota",
        title: "Tasmota",
        subscribe: &["tele/{name}/SENSOR", "{name}/tele/SENSOR"],
        settings: r#"value_property = "*""#,
        time: Some("Time"),
        ..PLAIN
    },
    Family {
        name: "zigbee",
        title: "Zigbee2MQTT",
        subscribe: &["zigbee2mqtt/{name#}"],
        exclude: &[
            "zigbee2mqtt/bridge/#",
            "zigbee2mqtt/+/set/#",
            "zigbee2mqtt/+/get/#",
            "zigbee2mqtt/+/availability",
            "zigbee2mqtt/+/action",
        ],
        settings: r#"value_property = ["*", "contact", "occupancy", "water_leak"]"#,
        ..PLAIN
    },
    Family {
        name: "esphome",
        title: "ESPHome",
        subscribe: &["{node}/sensor/{sensor}/state", "{node}/binary_sensor/{sensor}/state"],
        settings: r#"source_property = ["node", "sensor"]"#,
        device_levels: Some(1),
        also_sends: &["+/switch/+/state", "+/light/+/state", "+/number/+/state"],
        ..PLAIN
    },
    Family {
        name: "shelly",
        title: "Shelly",
        subscribe: &["+/events/rpc"],
        settings: r#"unwind = "params.*"
source_property = ["src", "params.key"]
"#,
        conditions: &[r#""params.key" = { regex = ":" }"#],
        values: Some(shelly_values),
        device_levels: Some(1),
        ..PLAIN
    },
    Family {
        name: "shelly-gen1",
        title: "Shelly, first generation",
        subscribe: &["shellies/{device}/{reading#}"],
        exclude: &[
            "shellies/announce",
            "shellies/command",
            "shellies/+/online",
            "shellies/+/announce",
            "shellies/+/info",
        ],
        settings: r#"source_property = ["device", "reading"]"#,
        device_levels: Some(1),
        ..PLAIN
    },
    Family {
        name: "rtl_433",
        title: "rtl_433",
        subscribe: &["rtl_433/+/events", "rtl_433/events"],
        settings: r#"source_property = ["model", "channel", "id"]
value_property = "*""#,
        time: Some("time"),
        also_sends: &["rtl_433/#"],
        ..PLAIN
    },
    Family {
        name: "things",
        title: "The Things Stack",
        subscribe: &["v3/+/devices/{name}/up"],
        settings: r#"unwind = "uplink_message.decoded_payload"
value_property = "uplink_message.decoded_payload.*""#,
        time: Some("received_at"),
        also_sends: &["v3/+/devices/#"],
        ..PLAIN
    },
    Family {
        name: "chirpstack",
        title: "ChirpStack",
        subscribe: &["application/+/device/{name}/event/up"],
        settings: r#"unwind = "object"
value_property = "object.*""#,
        time: Some("time"),
        also_sends: &["application/+/device/#", "+/gateway/+/event/+", "+/gateway/+/state/+", "gateway/+/event/+"],
        ..PLAIN
    },
    Family {
        name: "opcua",
        title: "OPC UA PubSub",
        subscribe: &["opcua/json/data/{publisher}/#"],
        settings: concat!(
            opc_ua!(),
            r#"source_property = ["publisher", "writer", "variable"]
value_property = "value.*""#
        ),
        device_levels: Some(1),
        ..PLAIN
    },
    Family {
        name: "sparkplug",
        title: "Sparkplug B",
        subscribe: &["spBv1.0/#"],
        settings: r#"format = "sparkplug""#,
        ..PLAIN
    },
];

/// A draft for each family that is there. Their topics are taken out of `unclaimed`.
pub fn claim<'a>(unclaimed: &mut Vec<&'a Topic>) -> Vec<Draft<'a>> {
    FAMILIES.iter().filter_map(|family| family.claim(unclaimed)).collect()
}

impl Family {
    fn claim<'a>(&self, unclaimed: &mut Vec<&'a Topic>) -> Option<Draft<'a>> {
        let texts = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
        let mut draft = Draft {
            name: self.name.into(),
            title: self.title.into(),
            subscribe: texts(self.subscribe),
            exclude: texts(self.exclude),
            settings: self.settings.into(),
            conditions: texts(self.conditions),
            device_levels: self.device_levels,
            ..Draft::default()
        };
        let route = draft.route().expect("each family's settings are valid");
        let is_binary = draft.awaits_births();
        draft.topics = unclaimed.iter().copied().filter(|topic| route.takes(&topic.name)).collect();
        draft.topics.retain(|topic| is_binary || !is_chatter(&topic.name) && !properties::holds_only_words(topic));
        let mut is_in_use = route.filters().map(|it| draft.topics.iter().any(|topic| it.matches(&topic.name)));
        // A node's binary sensors may have been silent, but a site has only one layout of topics.
        draft.subscribe.retain(|_| is_in_use.next() == Some(true) || self.device_levels.is_some());
        draft.settings.extend(self.values.map(|find| setting("value_property", &find(&draft.topics))));
        draft.time = self.time.and_then(|path| properties::time_at(path, &documents::of(&draft.topics)));
        // Something else may use the same topics.
        draft.try_out().filter(|trial| trial.example.is_some() || is_binary && !draft.topics.is_empty())?;
        let claimed: Vec<_> = route.filters().cloned().chain(filters(self.also_sends)).collect();
        unclaimed.retain(|topic| !claimed.iter().any(|filter| filter.matches(&topic.name)));
        Some(draft)
    }
}

/// Each kind of component has readings of its own. It reports only what has changed, so the usual ones are always in.
fn shelly_values(topics: &[&Topic]) -> Vec<String> {
    const MAX_HEARD: usize = 40;
    let documents = documents::of(topics);
    let heard = properties::readings(&documents, &[]).into_keys();
    let heard = heard.filter_map(|path| Some(path.strip_prefix("params.")?.split_once(':')?.1.split_once('.')?.1));
    let heard: BTreeSet<_> = heard.filter(|key| !key.contains("by_minute")).collect();
    let usual = ["apower", "aenergy.total", "voltage", "current", "output"];
    let keys: BTreeSet<_> = heard.into_iter().take(MAX_HEARD).chain(usual).collect();
    keys.iter().map(|key| format!("params.value.{key}")).filter(|path| documents::is_path(path)).collect()
}

fn filters(texts: &[&str]) -> Vec<Filter> {
    texts.iter().map(|text| Filter::parse(text).expect("the filter is valid")).collect()
}

/// Devices describing themselves to other programs. There can be a great deal of it.
pub fn is_announcement(topic: &str) -> bool {
    static ANNOUNCEMENTS: LazyLock<Vec<Filter>> = LazyLock::new(|| {
        filters(&["tasmota/discovery/#", "esphome/discover/#", "+/bridge/#", "+/json/metadata/#", "+/json/status/#"])
    });
    ANNOUNCEMENTS.iter().any(|filter| filter.matches(topic))
        || topic.ends_with("/config")
        || topic.split('/').any(|level| level.starts_with('$'))
}

/// Commands, presence, logs, and devices' reports on themselves.
pub fn is_chatter(topic: &str) -> bool {
    const LAST_LEVELS: &[&str] =
        &["availability", "available", "online", "connected", "lwt", "will", "debug", "log", "announce", "rpc_reply"];
    const ANY_LEVEL: &[&str] = &["set", "get", "cmd", "cmnd", "command", "commands"];
    const OF_TASMOTA: &[&str] = &["STATE", "INFO1", "INFO2", "INFO3", "RESULT", "UPTIME", "HASS_STATE"];
    let is_among = |words: &[&str], level: &str| words.iter().any(|word| word.eq_ignore_ascii_case(level));
    let (levels, last) = (|| topic.split('/'), topic.rsplit('/').next().unwrap_or_default());
    is_among(LAST_LEVELS, last)
        || levels().any(|level| is_among(ANY_LEVEL, level))
        || levels().any(|level| level == "tele") && OF_TASMOTA.contains(&last)
        || levels().any(|level| level == "stat") && !last.contains(char::is_lowercase)
}
