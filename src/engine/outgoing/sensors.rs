//! Which sensors Home Assistant has been told of. An announcement leaves as a result does, ahead of its first value.

use std::{collections::BTreeMap, io};

use super::entity::{self, Entity};
use crate::{
    engine::sink::Sink,
    model::{
        form::{Form, leaves},
        json::Json,
        message::{Finding, Kind, Qos},
        time::Timestamp,
    },
    plan::{Aggregate, own},
    snapshot::{Loader, Saver, Sensor},
};

/// In one aggregate. Further ones are not announced.
const MAX_SENSORS: usize = 5_000;
const MAX_TOPIC_BYTES: usize = 1024;

#[derive(Default)]
pub struct Sensors(BTreeMap<u64, Sensor>);

impl Sensors {
    pub fn notice(&mut self, plan: &Aggregate, form: &Form, result: Finding<'_>, sink: &mut dyn Sink) {
        let tags: Vec<_> =
            form.tags_of(result.whole.unwrap_or(result.body)).filter(|tag| tag.0 != own::SHIFT).collect();
        let is_short = |(_, tag): &(_, &Json<'_>)| tag.weight() <= MAX_TOPIC_BYTES as u64;
        if result.topic.len() > MAX_TOPIC_BYTES || !tags.iter().all(is_short) {
            return;
        }
        for (key, field) in form.fields_of(result.body) {
            leaves(field, &mut vec![key], &mut |keys, value| {
                let id = entity::id(&plan.name, tags.iter().copied(), keys.iter().copied());
                let known = self.0.get(&id);
                if known.map_or(self.0.len() < MAX_SENSORS, |known| known.topic != result.topic)
                    && entity::is_shown(plan, keys, value)
                {
                    let tags = tags.iter().map(|(key, tag)| (key.to_string(), tag.owned())).collect();
                    let sensor =
                        Sensor { topic: result.topic.into(), tags, keys: keys.iter().map(|&it| it.into()).collect() };
                    Entity::of(plan, &sensor).iter().for_each(|it| send(plan, it, result.time, sink));
                    self.0.insert(id, sensor);
                }
            });
        }
    }

    /// For a broker that may have lost what it retained, or a plan that may have changed.
    pub fn announce_all(&self, plan: &Aggregate, time: Timestamp, sink: &mut dyn Sink) {
        self.0.values().filter_map(|sensor| Entity::of(plan, sensor)).for_each(|it| send(plan, &it, time, sink));
    }

    pub fn withdraw(&mut self, plan: &Aggregate, next: Option<&Aggregate>, time: Timestamp, sink: &mut dyn Sink) {
        let next = next.filter(|next| next.form().tags == plan.form().tags && next.output.labels == plan.output.labels);
        self.0.retain(|_, sensor| {
            let Some(Entity { topic, .. }) = Entity::of(plan, sensor) else { return false };
            let stays = next.and_then(|next| Entity::of(next, sensor)).is_some_and(|later| later.topic == topic);
            if !stays {
                send(plan, &Entity { topic, config: Json::Null }, time, sink);
            }
            stays
        });
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put(&(self.0.len() as u64))?;
        self.0.iter().try_for_each(|entry| saver.put_compact(&entry))
    }

    pub fn load(&mut self, loader: &mut dyn Loader) -> io::Result<()> {
        self.0 = (0..loader.take::<u64>()?).map(|_| loader.take()).collect::<io::Result<_>>()?;
        Ok(())
    }
}

fn send(plan: &Aggregate, Entity { topic, config }: &Entity, time: Timestamp, sink: &mut dyn Sink) {
    sink.result(Finding {
        aggregate: &plan.name,
        kind: Kind::Announcement,
        group: None,
        field: None,
        time,
        body: config,
        whole: None,
        topic,
        qos: Qos::AtLeastOnce,
        retain: true,
    });
}
