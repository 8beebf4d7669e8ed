//! Which fields of a pipeline's rows come from their group's key alone, and so say what a row is about.

use super::{Aggregate, Expression, Projected, Projecting, Projection, Stage, own::GROUP_ID};
use crate::model::path::Path;

/// A bit for each part of the key.
type Parts = u64;

pub struct Keyed {
    known: Vec<(Path, Parts)>,
    /// What it takes to tell the rows apart.
    needed: Parts,
}

/// What one stage writes, by whether the key alone gives it.
#[derive(Default)]
struct Written {
    known: Vec<(Path, Parts)>,
    unknown: Vec<Path>,
}

impl Keyed {
    /// For the rows of a `$group`.
    fn new(key: &Expression) -> Self {
        let parts = if let Expression::Object(parts) = key { &parts[..] } else { &[] };
        let named =
            parts.iter().zip(0..).map(|((name, _), at)| (Path::new(format!("{GROUP_ID}.{name}")), 1 << (at % 64)));
        let mut known: Vec<_> = named.collect();
        let needed = known.iter().fold(Parts::from(!matches!(key, Expression::Constant(_))), |all, (_, it)| all | it);
        known.push((Path::new(GROUP_ID), needed));
        Keyed { known, needed }
    }

    pub fn knows(&self, path: &str) -> bool {
        self.parts_at(path).is_some()
    }

    /// Returns the part of `projection` that the key is enough for, and the paths that the rest writes.
    pub fn pass(&mut self, how: Projecting, projection: &Projection) -> (Projection, Vec<Path>) {
        let mut written = Written::default();
        let own = self.part_of(projection, "", &mut written);
        let Written { known, unknown } = written;
        let is_overwritten = |path: &Path| {
            unknown.iter().any(|other| other.overlaps(path)) || known.iter().any(|(other, _)| other.overlaps(path))
        };
        self.known.retain(|(path, _)| how != Projecting::Include && !is_overwritten(path));
        self.known.extend(known.into_iter().filter(|_| how != Projecting::Exclude));
        (own, unknown)
    }

    fn part_of(&self, projection: &Projection, prefix: &str, written: &mut Written) -> Projection {
        let part = |(key, projected): &(String, Projected)| {
            let path = Path::new(format!("{prefix}{key}"));
            match projected {
                Projected::Nested(nested) => {
                    let nested = self.part_of(nested, &format!("{}.", path.as_str()), written);
                    return (!nested.0.is_empty()).then(|| (key.clone(), Projected::Nested(nested)));
                }
                Projected::Named => {
                    written.known.extend(self.known.iter().filter(|(it, _)| path.holds(it.as_str())).cloned());
                    written.known.extend(self.parts_at(path.as_str()).map(|parts| (path, parts)));
                }
                Projected::Computed(expression) => {
                    let Some(parts) = self.parts_read_by(expression) else {
                        written.unknown.push(path);
                        return None;
                    };
                    written.known.push((path, parts));
                }
            }
            Some((key.clone(), projected.clone()))
        };
        Projection(projection.0.iter().filter_map(part).collect())
    }

    fn parts_at(&self, path: &str) -> Option<Parts> {
        let holders = self.known.iter().filter(|(known, _)| known.holds(path));
        holders.max_by_key(|(known, _)| known.as_str().len()).map(|(_, parts)| *parts)
    }

    /// `None` if it reads more than the key. A constant does not come from the key either.
    fn parts_read_by(&self, expression: &Expression) -> Option<Parts> {
        let mut read = Vec::new();
        expression.walk(&mut |part| {
            if let Expression::Field(keys) = part {
                read.push(self.parts_at(&keys.join(".")));
            }
        });
        read.into_iter().reduce(|all, next| Some(all? | next?))?
    }
}

impl Aggregate {
    /// Of its rows before the stages that run at a close.
    pub fn keyed_on_arrival(&self) -> Keyed {
        let key = self.pipeline.as_ref().and_then(|pipeline| pipeline.key.as_ref());
        key.map_or(Keyed { known: Vec::new(), needed: Parts::MAX }, Keyed::new)
    }

    /// Of its rows as they are published.
    pub fn keyed(&self) -> Keyed {
        let mut keyed = self.keyed_on_arrival();
        for stage in &self.output.stages {
            match stage {
                Stage::Group(grouping) => keyed = Keyed::new(&grouping.key),
                Stage::Project(how, projection) => drop(keyed.pass(*how, projection)),
                Stage::Unwind { .. } => keyed.needed = Parts::MAX,
                Stage::Match(_) | Stage::Sort(_) | Stage::Limit(_) => {}
            }
        }
        keyed
    }

    /// The keys that tell apart a pipeline's rows of one time, if any do. An `_id` that was made anew is trusted.
    pub fn row_tags(&self) -> Option<Vec<&str>> {
        let (keyed, mut keys) = (self.keyed(), self.row_keys());
        let has_id = keys.contains(&GROUP_ID);
        if has_id && keyed.parts_at(GROUP_ID) == Some(keyed.needed) {
            return Some(vec![GROUP_ID]);
        }
        keys.retain(|key| *key == GROUP_ID || keyed.knows(key));
        let covered = keys.iter().filter_map(|key| keyed.parts_at(key)).fold(0, |all, parts| all | parts);
        let is_grouped = self.pipeline.as_ref().is_some_and(|pipeline| pipeline.key.is_some());
        (covered == keyed.needed || is_grouped && has_id && !keyed.knows(GROUP_ID)).then_some(keys)
    }

    /// Whether each result says which group it is of, and is the only one of that group and time.
    pub fn has_series(&self) -> bool {
        self.output.nest.is_none() && (self.pipeline.is_none() || self.row_tags().is_some())
    }
}
