//! The paths that an aggregate's settings name, so that a misspelt one can be pointed out.

use super::{
    Aggregate, Derived, Expression, Format, Mode, Operand, Order, Projected, Projection, Selector, Stage, Values,
    derives,
};
use crate::model::path::Path;

/// Each with the setting that names it.
#[derive(Default)]
pub struct Named(pub Vec<(&'static str, Path)>);

impl Named {
    /// Without those that are `derived`, and therefore always there.
    fn add(&mut self, setting: &'static str, paths: impl IntoIterator<Item = Path>, derived: &[Derived]) {
        self.0.extend(paths.into_iter().filter(|path| !derives(derived, path)).map(|path| (setting, path)));
    }

    fn add_formulas(&mut self, setting: &'static str, derived: &[Derived]) {
        for (index, (_, formula)) in derived.iter().enumerate() {
            self.add(setting, formula.paths(), &derived[..index]);
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.iter().any(|(_, own)| own.as_str() == path)
    }
}

impl Aggregate {
    /// What it looks for in its messages, before `derive`.
    pub fn message_paths(&self) -> Named {
        let (reading, mut named) = (&self.reading, Named::default());
        named.add("zip", reading.zip.clone(), &[]);
        named.add("unwind", reading.unwind.iter().filter_map(|step| step.path.clone()), &[]);
        named.add("pivot", reading.pivot.clone(), &[]);
        named.add("carry", reading.carry.clone(), &[]);
        named.add_formulas("derive", &reading.derive);
        let mut add = |setting, paths: Vec<Path>| named.add(setting, paths, &reading.derive);
        add("match", self.filter.iter().flat_map(Expression::paths).collect());
        if reading.format == Format::Mergeable {
            return named;
        }
        add("source_property", reading.sources.paths().to_vec());
        add("time_property", reading.time.iter().filter(|_| !self.is_reader()).map(|time| time.path.clone()).collect());
        add("value_property", reading.values.paths());
        add("keep_properties", self.output.keep.paths().to_vec());
        if let Mode::Continuous(mode) = &self.mode {
            add("record_key", mode.record_key.clone());
            add("delete_when", mode.delete_when.iter().flat_map(Expression::paths).collect());
        }
        if let Mode::Episode(mode) = &self.mode {
            add("start_when", mode.start_when.iter().flat_map(Expression::paths).collect());
            add("end_when", mode.end_when.iter().flat_map(Expression::paths).collect());
            add("end_on_change", mode.end_on_change.iter().cloned().collect());
        }
        match &self.pipeline {
            Some(_) => add("pipeline", self.pipeline_paths()),
            None => add("calculate", self.calculated_paths()),
        }
        named
    }

    /// What it looks for in its results, before `derive_result`. Windrow's own fields are not among them.
    pub fn result_paths(&self) -> Named {
        let (output, mut named) = (&self.output, Named::default());
        named.add_formulas("derive_result", &output.derive);
        named.add("publish_when", output.publish_when.iter().flat_map(Expression::paths), &output.derive);
        if output.nest.is_none() {
            named.add("omit", output.omit.clone(), &output.derive);
        }
        if self.pipeline.is_none() {
            let sorted = |stage: &Stage| if let Stage::Sort(sort) = stage { sort.paths.clone() } else { Vec::new() };
            named.add("sort", output.stages.iter().flat_map(sorted), &output.derive);
            match &output.nest {
                Some(nest) => {
                    named.add("nest", nest.levels.iter().flat_map(|it| it.moved_up().cloned()), &output.derive)
                }
                None => named.add("publish", output.topic.placeholders().cloned(), &output.derive),
            }
        }
        let target = output.target.as_ref().map(|target| format!("{}.", target.as_str())).unwrap_or_default();
        named.0.retain(|(_, path)| !self.owns(path.as_str().strip_prefix(&target).unwrap_or(path.as_str())));
        named
    }

    fn calculated_paths(&self) -> Vec<Path> {
        let mut paths = Vec::new();
        for field in &self.calculation.fields {
            match &field.operand {
                Operand::Value | Operand::Message => {}
                Operand::Property(path) => paths.push(path.clone()),
                Operand::Properties(all) => paths.extend_from_slice(all),
                Operand::Expression(expression) => paths.extend(expression.paths()),
            }
            paths.extend(if let Order::Property(path) = &field.order { Some(path.clone()) } else { None });
            paths.extend(field.options.gate.paths().into_iter().chain(field.options.weight.clone()));
        }
        paths
    }

    /// As far as the documents are still the messages.
    fn pipeline_paths(&self) -> Vec<Path> {
        let mut paths = Vec::new();
        for stage in self.pipeline.iter().flat_map(|pipeline| &pipeline.stages) {
            match stage {
                Stage::Match(condition) => paths.extend(condition.paths()),
                Stage::Sort(sort) => paths.extend_from_slice(&sort.paths),
                Stage::Unwind { keys, index_as: None, .. } => paths.push(Path::new(keys.join("."))),
                Stage::Limit(_) => {}
                Stage::Project(_, projection) => return [paths, computed_from(projection)].concat(),
                Stage::Unwind { .. } | Stage::Group(_) => return paths,
            }
        }
        paths.extend(self.pipeline.iter().flat_map(|pipeline| &pipeline.key).flat_map(Expression::paths));
        [paths, self.calculated_paths()].concat()
    }
}

fn computed_from(projection: &Projection) -> Vec<Path> {
    let paths = |(_, projected): &(String, Projected)| match projected {
        Projected::Named => Vec::new(),
        Projected::Computed(expression) => expression.paths(),
        Projected::Nested(nested) => computed_from(nested),
    };
    projection.0.iter().flat_map(paths).collect()
}

impl Values {
    fn paths(&self) -> Vec<Path> {
        let path = |selector: &Selector| match selector {
            Selector::Exact(path) => Some(path.clone()),
            Selector::Below(place) => place.clone(),
        };
        match self {
            Values::Message => Vec::new(),
            Values::One(path) => vec![path.clone()],
            Values::Many(selectors) => selectors.iter().filter_map(path).collect(),
        }
    }
}
