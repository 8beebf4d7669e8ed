//! Which of a result's fields is its main one, which the page and `watch` draw.

use super::{Aggregate, Field, own};
use crate::model::path::Path;

impl Aggregate {
    /// The field that gives the value at `path` of a result.
    pub fn field_at(&self, path: &str) -> Option<&Field> {
        self.calculation.fields.iter().find(|field| Path::new(field.name.join(".")).holds(path))
    }

    /// Of the number at `path`. The first with the lowest is the main one.
    pub fn rank_of(&self, path: &str) -> u8 {
        let field = self.field_at(path);
        // A pipeline counts with a sum.
        match field.filter(|_| path != "count").map_or(path, |field| field.statistic.name) {
            "count" => 5,
            own::SECONDS if self.episodes().is_some() => 4,
            "min" => 3,
            "max" => 2,
            "average" | "avg" | "time_weighted_average" => 0,
            _ if field.is_some_and(Field::is_amount) && self.adds_up() => 0,
            _ => 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn an_average_or_an_amount_is_the_main_number_whatever_its_name_and_a_count_comes_last() {
        for (settings, paths, main) in [
            ("", &["min", "max", "average", "count"][..], "average"),
            ("calculate = { low = { min = 'a' }, mean = { average = 'a' } }", &["low", "mean"], "mean"),
            ("statistics = ['last', 'increase']", &["last", "increase"], "increase"),
            ("statistics = ['count', 'min', 'max']", &["count", "min", "max"], "max"),
            (
                r#"pipeline = '[{"$group": {"_id": null, "count": {"$sum": 1}, "top": {"$max": "$a"}}}]'"#,
                &["count", "top"],
                "top",
            ),
        ] {
            let config = Config::parse_foreign(&format!("[[aggregate]]\n{settings}")).unwrap();
            assert_eq!(paths.iter().min_by_key(|path| config.plan.aggregates[0].rank_of(path)), Some(&main));
        }
    }
}
