//! What is left of a row that is gone: the fields that came from its group's key alone.

use super::projection::project;
use crate::{
    model::{
        json::Json,
        path::{self, Path},
    },
    plan::{Expression, Projected, Projecting, Projection, Stage, own::GROUP_ID},
};

/// `stages` are those after `$group`. It has an `_id` even if they drop that.
pub fn fields_of_key(id: Json<'_>, stages: &[Stage]) -> Json<'static> {
    let key = Json::Object(vec![(GROUP_ID.into(), id.owned())]);
    let (mut row, mut known) = (key.clone(), vec![Path::new(GROUP_ID)]);
    for stage in stages {
        let Stage::Project(how, projection) = stage else { continue };
        let mut sorting = Sorting { before: &known, known: Vec::new(), unknown: Vec::new() };
        let own = sorting.part_of(projection, "");
        let Sorting { known: gained, unknown, .. } = sorting;
        row = project(*how, &own, &row).map_or_else(|_| Json::object(), |row| row.owned());
        unknown.iter().for_each(|path| path::remove(&mut row, path.as_str()));
        known.retain(|path| *how != Projecting::Include && !unknown.iter().any(|other| other.overlaps(path)));
        known.extend(gained);
    }
    Json::with_entries([key.entries(), row.entries()].map(Option::unwrap_or_default).concat())
}

/// Of the paths that one stage writes, by whether the key alone gives them.
struct Sorting<'k> {
    before: &'k [Path],
    known: Vec<Path>,
    unknown: Vec<Path>,
}

impl Sorting<'_> {
    /// Without what needs more than the key.
    fn part_of(&mut self, projection: &Projection, prefix: &str) -> Projection {
        let part = |(key, projected): &(String, Projected)| {
            let path = Path::new(format!("{prefix}{key}"));
            match projected {
                Projected::Nested(nested) => {
                    let nested = self.part_of(nested, &format!("{}.", path.as_str()));
                    return (!nested.0.is_empty()).then(|| (key.clone(), Projected::Nested(nested)));
                }
                Projected::Named if self.is_known(path.as_str()) => self.known.push(path),
                Projected::Named => self.known.extend(self.before.iter().filter(|it| path.holds(it.as_str())).cloned()),
                Projected::Computed(expression) if self.reads_only_known(expression) => self.known.push(path),
                Projected::Computed(_) => {
                    self.unknown.push(path);
                    return None;
                }
            }
            Some((key.clone(), projected.clone()))
        };
        Projection(projection.0.iter().filter_map(part).collect())
    }

    fn is_known(&self, path: &str) -> bool {
        self.before.iter().any(|known| known.holds(path))
    }

    /// A constant does not come from the key.
    fn reads_only_known(&self, expression: &Expression) -> bool {
        let mut verdict = None;
        expression.walk(&mut |part| {
            if let Expression::Field(keys) = part {
                verdict = Some(verdict != Some(false) && self.is_known(&keys.join(".")));
            }
        });
        verdict == Some(true)
    }
}
