//! What a result looks like, and where it goes.

use super::{Derived, Expression, Stage, own};
use crate::model::{
    json::Json,
    message::Qos,
    path::Path,
    template::Template,
    time::{Millis, Zone},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub topic: Template,
    /// Takes the place of `topic` for a roll-up's results that have a `field`.
    pub field_topic: Option<Template>,
    pub qos: Qos,
    pub retain: bool,
    /// `None` is the root.
    pub target: Option<Path>,
    pub keep: Keep,
    pub include_start: bool,
    pub mergeable: bool,
    /// Whether its results may reach the aggregate itself, by way of the broker.
    pub may_return: bool,
    pub zone: Zone,
    /// Run over the results that close together.
    pub stages: Vec<Stage>,
    pub nest: Option<Nest>,
    pub derive: Vec<Derived>,
    pub publish_when: Option<Expression>,
    pub omit: Vec<Path>,
    /// The names of its destinations. `None` is the usual ones.
    pub to: Option<Vec<String>>,
    /// Constant fields.
    pub labels: Vec<(String, Json<'static>)>,
    pub deadband: Option<Deadband>,
    /// If its results are announced to Home Assistant.
    pub discovery: Option<Discovery>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Deadband {
    /// By how much each field must move.
    pub bands: Vec<(Path, f64)>,
    pub heartbeat: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Discovery {
    pub prefix: String,
    pub status_topic: String,
}

impl Discovery {
    /// The level that all our announcements have in their topics, after the kind of entity.
    pub const NODE: &str = "windrow";

    pub fn is_own_topic(&self, topic: &str) -> bool {
        let rest = topic.strip_prefix(&self.prefix).and_then(|rest| rest.strip_prefix('/'));
        rest.is_some_and(|rest| rest.split('/').nth(1) == Some(Self::NODE) && rest.ends_with("/config"))
    }
}

impl Output {
    pub fn is_published(&self) -> bool {
        self.to.as_ref().is_none_or(|names| !names.is_empty())
    }

    pub fn has_formulas(&self) -> bool {
        !self.derive.is_empty() || self.publish_when.is_some()
    }

    pub fn topics(&self) -> impl Iterator<Item = &Template> {
        self.field_topic.iter().chain([&self.topic]).filter(|_| self.is_published())
    }

    pub fn topic_for(&self, has_field: bool) -> &Template {
        self.field_topic.as_ref().filter(|_| has_field).unwrap_or(&self.topic)
    }

    pub fn own_fields<'j, 'a>(&self, result: &'j Json<'a>) -> Option<&'j Json<'a>> {
        self.target.as_ref().map_or(Some(result), |target| result.nested(target.as_str().split('.')))
    }

    pub fn own_fields_mut<'j, 'a>(&'a self, result: &'j mut Json<'a>) -> &'j mut Json<'a> {
        match &self.target {
            Some(target) => target.slot(result),
            None => result,
        }
    }

    /// What `path` names in a result, for `publish`, `sort` and `nest`. It may leave out `target_property`.
    pub fn property<'j, 'a>(&self, result: &'j Json<'a>, path: &Path) -> Option<&'j Json<'a>> {
        path.get(if self.is_own_property(result, path) { self.own_fields(result)? } else { result })
    }

    /// Kept properties go before those under the target, except for the group's own `name` and `field`.
    pub fn is_own_property(&self, result: &Json<'_>, path: &Path) -> bool {
        self.target.is_some()
            && (matches!(path.as_str(), own::NAME | own::FIELD) || path.get(result).is_none())
            && self.own_fields(result).is_some_and(|own| path.get(own).is_some())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Keep {
    Nothing,
    Everything,
    Only(Vec<Path>),
}

impl Keep {
    pub fn paths(&self) -> &[Path] {
        if let Keep::Only(paths) = self { paths } else { &[] }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Nest {
    /// At least one, outermost first.
    pub levels: Vec<Level>,
    pub max_lines: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Level {
    pub group_by: Vec<Path>,
    pub into: Path,
    /// They move up too, without telling items apart.
    pub header: Vec<Path>,
}

impl Level {
    pub fn moved_up(&self) -> impl Iterator<Item = &Path> {
        self.group_by.iter().chain(&self.header)
    }
}
