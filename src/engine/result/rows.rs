//! Stages over all the results that close together. Rows are held as text, which is a fifth the size of a tree.

use std::{collections::BTreeMap, ops::ControlFlow};

use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Cell, Inputs, Subject},
        group::GroupId,
        query::{Document, Flow, key_parts, stream},
    },
    expr::{Conventions, Scope},
    model::{
        json::Json,
        order::{compare_keys, identity},
        outcome::Rejection,
    },
    plan::{Grouping, Output, Sort, Stage, own},
};

pub struct Held {
    text: Box<str>,
    /// The group that it came from, where that matters.
    pub group: Option<GroupId>,
    /// A list in it stopped short.
    pub truncated: bool,
    /// Its group has a `field`. A kept property of that name is none.
    pub has_field: bool,
    /// It is a header for `nest`, and no item.
    pub is_lineless: bool,
}

impl Held {
    pub fn new(row: &Json<'_>, group: Option<GroupId>, truncated: bool) -> Self {
        Held { text: row.to_string().into(), group, truncated, has_field: false, is_lineless: false }
    }

    /// What a stage has made of it.
    fn changed_to(&self, row: &Json<'_>) -> Self {
        Held { text: row.to_string().into(), ..*self }
    }

    pub fn json(&self) -> Json<'_> {
        Json::parse_own(&self.text)
    }
}

/// The row that `$group` gives for one key.
pub fn group_row<'a>(id: Json<'a>, calculator: &'a Calculator, cell: &Cell) -> Json<'a> {
    let mut row = Json::Object(vec![(own::GROUP_ID.into(), id)]);
    calculator.write(cell, 0, &mut row);
    calculator.round(&mut row);
    row
}

pub struct Rows {
    pub held: Vec<Held>,
    /// Some rows were left out for want of room.
    pub truncated: bool,
    pub rejections: Vec<Rejection>,
    max_rows: u64,
    /// Rows live only for one close, and may take as much again as the engine's state.
    room: Budget,
}

impl Rows {
    pub fn new(max_rows: u64, max_bytes: u64) -> Self {
        Rows { held: Vec::new(), truncated: false, rejections: Vec::new(), max_rows, room: Budget::new(max_bytes) }
    }

    pub fn push(&mut self, row: Held) -> ControlFlow<()> {
        if self.held.len() as u64 >= self.max_rows || self.room.require(row.text.len() as u64, "a row").is_err() {
            self.truncated = true;
            return ControlFlow::Break(());
        }
        self.held.push(row);
        ControlFlow::Continue(())
    }

    pub fn run(&mut self, output: &Output) {
        for stage in &output.stages {
            let rows = std::mem::take(&mut self.held);
            self.room = Budget::new(self.room.limit());
            match stage {
                Stage::Sort(sort) => self.sort(rows, sort, output),
                Stage::Group(grouping) => self.group(&rows, grouping),
                _ => self.each(rows, stage),
            }
        }
    }

    fn each(&mut self, rows: Vec<Held>, stage: &Stage) {
        let mut passed = [0];
        let _ = rows.into_iter().try_for_each(|row| {
            let document = Document { json: &row.json(), sort_key: &[] };
            stream(std::slice::from_ref(stage), &mut passed, document, &mut |flow| match flow {
                Flow::Passed(document) => self.push(row.changed_to(document.json)),
                Flow::Filtered(_) => ControlFlow::Continue(()),
                Flow::Failed(rejection) => {
                    self.rejections.push(rejection);
                    ControlFlow::Continue(())
                }
            })
        });
    }

    fn sort(&mut self, rows: Vec<Held>, sort: &Sort, output: &Output) {
        let mut keyed = Vec::with_capacity(rows.len());
        for row in rows {
            let json = row.json();
            let key = key_parts(sort, &json, |path| output.property(&json, path));
            drop(json);
            match key {
                Ok(key) => keyed.push((Json::Array(key), row)),
                Err(rejection) => self.rejections.push(rejection),
            }
        }
        keyed.sort_by(|a, b| compare_keys(&a.0, &b.0, &sort.descending));
        self.held = keyed.into_iter().map(|(_, row)| row).collect();
    }

    fn group(&mut self, rows: &[Held], grouping: &Grouping) {
        let calculator = Calculator::new(&grouping.calculation, Conventions::plain().clone(), &[]);
        let mut groups: BTreeMap<String, (Json<'static>, Cell, bool)> = BTreeMap::new();
        let mut room = Budget::new(self.room.limit());
        for row in rows {
            let json = row.json();
            let mut add = || {
                let id = grouping.key.evaluate(&Scope::mongo(&json))?.unwrap_or_default();
                let mut inputs = Inputs::new();
                calculator.read_inputs(Subject::message(&json), &mut inputs)?;
                let (_, cell, truncated) =
                    groups.entry(identity(&id)).or_insert_with(|| (id.owned(), calculator.empty().clone(), false));
                calculator.add(cell, &inputs, &mut room);
                *truncated |= row.truncated;
                Ok(())
            };
            self.rejections.extend(add().err());
        }
        let _ = groups.into_values().try_for_each(|(id, cell, truncated)| {
            self.push(Held::new(&group_row(id, &calculator, &cell), None, truncated || cell.is_truncated()))
        });
    }
}
