//! `--to`: a replay's results as one destination gets them.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    config::{BodyFormat, Config, UPLINK},
    model::{
        form::Form,
        item::Item,
        json::Json,
        message::{Finding, Kind},
        text::{Quoted, quoted_list},
    },
    post,
};

pub struct View {
    /// By aggregate. `None` is all but announcements.
    taken: Option<BTreeMap<String, Taken>>,
    /// `None` for a broker that gets each by itself.
    packing: Option<Packing>,
}

struct Taken {
    kinds: Vec<Kind>,
    form: Arc<Form>,
}

#[derive(Clone, Copy)]
enum Packing {
    Body(BodyFormat),
    Bundle,
}

impl View {
    pub fn of(config: &Config, name: Option<&str>) -> Result<Self, String> {
        let Some(name) = name else {
            return Ok(View { taken: None, packing: None });
        };
        let destination = config.destinations.iter().find(|it| it.name == name).ok_or_else(|| {
            let names = quoted_list(config.destinations.iter().map(|it| &it.name));
            format!("--to: the config has no destination {}\n  fix: choose from {names}", Quoted(name))
        })?;
        let taken = config.plan.aggregates.iter().map(|aggregate| {
            let kinds = Kind::ALL.into_iter().filter(|&kind| config.sends(aggregate, kind, destination));
            (aggregate.name.clone(), Taken { kinds: kinds.collect(), form: Arc::new(aggregate.form()) })
        });
        let bundling = config.uplink.as_ref().and_then(|uplink| uplink.bundling.as_ref()).filter(|_| name == UPLINK);
        let body = config.https.iter().find(|http| http.name == name).map(|http| Packing::Body(http.format));
        Ok(View { taken: Some(taken.collect()), packing: body.or(bundling.map(|_| Packing::Bundle)) })
    }

    pub fn takes(&self, result: Finding<'_>) -> bool {
        let Some(taken) = &self.taken else { return result.kind != Kind::Announcement };
        taken.get(result.aggregate).is_some_and(|it| it.kinds.contains(&result.kind))
    }

    /// The result as a batch of its own, in whole lines. `None` if it goes as it is.
    pub fn pack(&self, result: Finding<'_>) -> Option<Vec<u8>> {
        let packing = self.packing?;
        let item = [Item {
            sequence: 0,
            topic: result.topic.into(),
            payload: result.render(&mut Vec::new()).payload.into(),
            whole: result.whole.map(Json::to_string).unwrap_or_default().into(),
            time: result.time,
            form: self.taken.as_ref()?.get(result.aggregate).map(|it| it.form.clone()),
        }];
        let mut batch =
            if let Packing::Body(format) = packing { post::body(format, &item) } else { post::bundle(&item) };
        batch.extend(batch.ends_with(b"]").then_some(b'\n'));
        Some(batch)
    }
}
