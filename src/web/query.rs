//! The parameters of a request.

use std::str::FromStr;

use super::answers::Refusal;
use crate::{history::SeriesId, model::time::Timestamp};

pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(text: &str) -> Self {
        Query(form_urlencoded::parse(text.as_bytes()).into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    pub fn number<T: FromStr>(&self, key: &str, default: T) -> Result<T, Refusal> {
        self.text(key)
            .map_or(Ok(default), |text| text.parse().map_err(|_| Refusal::bad(format!("{key} must be a whole number"))))
    }

    pub fn range(&self) -> Result<(Timestamp, Timestamp), Refusal> {
        Ok((self.number("from", Timestamp::MIN)?, self.number("to", Timestamp::MAX)?))
    }

    pub fn ids(&self) -> Result<Vec<SeriesId>, Refusal> {
        let texts = self.0.iter().filter(|(key, _)| key == "id").map(|(_, text)| u64::from_str_radix(text, 16));
        texts.map(|id| id.map(|id| id as SeriesId).map_err(|_| Refusal::bad("id is not that of a group"))).collect()
    }
}

pub fn spell_id(id: SeriesId) -> String {
    format!("{id:016x}")
}
