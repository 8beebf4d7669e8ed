//! What the keys of an aggregate's results mean. A result that waits keeps this, whatever becomes of its aggregate.

use serde::{Deserialize, Serialize};

use super::json::Json;

/// It is stored as it is here.
#[derive(Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct Form {
    pub aggregate: String,
    /// The keys that lead to the result's own fields.
    pub target: Vec<String>,
    /// The keys that say what it is about.
    pub tags: Vec<String>,
    /// The keys of its other own fields.
    pub fields: Vec<String>,
    /// So many of the tags, at their end, are labels.
    #[serde(default)]
    pub labels: usize,
}

impl Form {
    pub fn tags_of<'r, 'a>(&'r self, result: &'r Json<'a>) -> impl Iterator<Item = (&'r str, &'r Json<'a>)> {
        self.pick(&self.tags, result)
    }

    /// The tags that are no labels.
    pub fn group_of<'r, 'a>(&'r self, result: &'r Json<'a>) -> impl Iterator<Item = (&'r str, &'r Json<'a>)> {
        self.pick(&self.tags[..self.tags.len().saturating_sub(self.labels)], result)
    }

    pub fn fields_of<'r, 'a>(&'r self, result: &'r Json<'a>) -> impl Iterator<Item = (&'r str, &'r Json<'a>)> {
        self.pick(&self.fields, result)
    }

    fn pick<'r, 'a>(&self, keys: &'r [String], result: &'r Json<'a>) -> impl Iterator<Item = (&'r str, &'r Json<'a>)> {
        let own = result.nested(&self.target);
        keys.iter().filter_map(move |key| Some((key.as_str(), own?.member(key)?)))
    }
}

/// Gives `visit` each value in `json` that is no object, with the keys that lead to it after those in `keys`.
pub fn leaves<'r, 'a>(json: &'r Json<'a>, keys: &mut Vec<&'r str>, visit: &mut dyn FnMut(&[&'r str], &'r Json<'a>)) {
    let Json::Object(entries) = json else { return visit(keys, json) };
    for (key, value) in entries {
        keys.push(key);
        leaves(value, keys, visit);
        keys.pop();
    }
}
