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
    /// The aggregates whose results it gets. `None` is all.
    forms: Option<BTreeMap<String, Arc<Form>>>,
    kinds: Vec<Kind>,
    /// `None` for a broker that gets each by itself.
    packing: Option<Packing>,
}

#[derive(Clone, Copy)]
enum Packing {
    Body(BodyFormat),
    Bundle,
}

impl View {
    pub fn of(config: &Config, name: Option<&str>) -> Result<Self, String> {
        let Some(name) = name else {
            return Ok(View { forms: None, kinds: vec![Kind::Result, Kind::Progress], packing: None });
        };
        let destination = config.destinations.iter().find(|it| it.name == name).ok_or_else(|| {
            let names = quoted_list(config.destinations.iter().map(|it| &it.name));
            format!("--to: the config has no destination {}\n  fix: choose from {names}", Quoted(name))
        })?;
        let taken = config.plan.aggregates.iter().filter(|aggregate| destination.takes(aggregate));
        let kinds = [(Kind::Result, true), (Kind::Progress, destination.is_broker), (Kind::Announcement, true)];
        let bundling = config.uplink.as_ref().and_then(|uplink| uplink.bundling.as_ref()).filter(|_| name == UPLINK);
        let body = config.https.iter().find(|http| http.name == name).map(|http| Packing::Body(http.format));
        let is_taken = |&(kind, is_taken): &(_, bool)| {
            is_taken && (kind != Kind::Announcement || config.announced_on() == Some(name))
        };
        Ok(View {
            forms: Some(taken.map(|aggregate| (aggregate.name.clone(), Arc::new(aggregate.form()))).collect()),
            kinds: kinds.into_iter().filter(is_taken).map(|(kind, _)| kind).collect(),
            packing: body.or(bundling.map(|_| Packing::Bundle)),
        })
    }

    pub fn takes(&self, result: Finding<'_>) -> bool {
        self.kinds.contains(&result.kind)
            && self.forms.as_ref().is_none_or(|forms| forms.contains_key(result.aggregate))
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
            form: self.forms.as_ref()?.get(result.aggregate).cloned(),
        }];
        let mut batch =
            if let Packing::Body(format) = packing { post::body(format, &item) } else { post::bundle(&item) };
        batch.extend(batch.ends_with(b"]").then_some(b'\n'));
        Some(batch)
    }
}
