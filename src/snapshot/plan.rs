//! The plan as it was resolved, with every default and the rules of its zone. Reading it asks nothing of the config's
//! checks or of the system, so the journal is replayed under the very plan that it was written under.

use std::io;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{
    stored::{Stored, damage, stored_as},
    zone::Zone,
};
use crate::{
    expr,
    model::{self, json::Json, message, numbers, schedule, template, time_text, topic},
    plan, statistics,
};

/// Declares stored structs, and their conversions.
macro_rules! structs {
    ($($(#[$outer:meta])* $name:ident for $live:ty {
        $($(#[$attribute:meta])* $field:ident: $form:ty),* $(,)?
    })*) => {$(
        $(#[$outer])*
        #[derive(Serialize, Deserialize)]
        pub struct $name { $($(#[$attribute])* pub $field: $form),* }
        stored_as!($live => struct $name { $($field),* });
    )*};
}

/// Declares stored enums, and their conversions. Each item of a variant has a name here, which is not stored.
macro_rules! enums {
    ($($name:ident for $live:ty {
        $($variant:ident $(($($item:ident: $form:ty),*))? $({ $($field:ident: $field_form:ty),* })?),* $(,)?
    })*) => {$(
        #[derive(Serialize, Deserialize)]
        pub enum $name { $($variant $(($($form),*))? $({ $($field: $field_form),* })?),* }
        stored_as!($live => enum $name { $($variant $(($($item),*))? $({ $($field),* })?),* });
    )*};
}

/// Converts a type that is stored as one plain value.
macro_rules! values {
    ($($live:ty => $form:ty, $store:expr, $restore:expr;)*) => {$(
        impl Stored for $live {
            type Form = $form;

            fn store(&self) -> $form {
                let store: fn(&Self) -> $form = $store;
                store(self)
            }

            fn restore(form: $form) -> io::Result<Self> {
                let restore: fn($form) -> io::Result<Self> = $restore;
                restore(form)
            }
        }
    )*};
}

type Path = String;
type Filter = Vec<TopicLevel>;
type Projection = Vec<(String, Projected)>;
/// Its name and its argument.
type Statistic = (String, Option<f64>);

values! {
    model::path::Path => Path, |path| path.as_str().into(), |text| Ok(Self::new(text));
    topic::Filter => Filter, |filter| filter.0.store(), |levels| Stored::restore(levels).map(Self);
    plan::Projection => Projection, |entries| entries.0.store(), |entries| Stored::restore(entries).map(Self);
    expr::DateZone => Zone, |zone| zone.0.store(), |zone| Stored::restore(zone).map(Self);
    expr::Pattern => String, |regex| regex.0.as_str().into(), |text| Regex::new(&text).map(Self).map_err(damage);
    time_text::Pattern => String, |pattern| pattern.as_str().into(), |text| Self::unchecked(&text).map_err(damage);
    plan::Statistic => Statistic, |statistic| (statistic.name.into(), statistic.argument), |(name, argument)| {
        let known = statistics::all().find(|known| known.name == name).ok_or_else(|| damage("an unknown statistic"))?;
        Ok(Self { argument, ..known })
    };
}

/// The part of the plan that all aggregates share.
#[derive(Serialize, Deserialize)]
pub struct Limits {
    pub max_payload_bytes: u64,
    pub max_memory_bytes: u64,
}

structs! {
    Aggregate for plan::Aggregate {
        name: String,
        route: Route,
        reading: Reading,
        mode: Mode,
        filter: Option<Expression>,
        pipeline: Option<Pipeline>,
        calculation: Calculation,
        output: Output,
        forget_after: Option<i64>,
        max_groups: u64,
    }
    Route for plan::Route { subscribe: Vec<Subscription>, exclude: Vec<Filter>, #[serde(default)] from: Vec<String> }
    Subscription for plan::Subscription { filter: Filter, share: Option<String>, captures: Vec<(u64, String)> }
    Reading for plan::Reading {
        format: Format,
        unwind: Vec<Unwind>,
        sources: Sources,
        values: Values,
        numbers: Numbers,
        time: Option<SampleTime>,
        #[serde(default)] ignore_repeats: Option<i64>,
        #[serde(default)] decoding: Decoding,
        #[serde(default)] zip: Vec<Path>,
        #[serde(default)] pivot: Option<Path>,
        #[serde(default)] carry: Vec<Path>,
        #[serde(default)] derive: Vec<(Path, Expression)>,
    }
    #[derive(Default)]
    Decoding for plan::Decoding {
        is_gzipped: bool,
        pattern: Option<String>,
        layout: Vec<(String, Packed)>,
        has_text_readings: bool,
        reads_phrases: bool,
        reads_sum: bool,
        #[serde(default)] is_extended: bool,
    }
    Packed for plan::Packed { kind: PackedKind, bytes: u8, is_big_endian: bool }
    Unwind for plan::Unwind { path: Option<Path>, entries: bool, keep_empty: bool, #[serde(default)] is_sibling: bool }
    Numbers for numbers::Numbers { words: Vec<(String, f64)>, decimal_comma: bool }
    SampleTime for plan::SampleTime {
        path: Path,
        format: Option<String>,
        max_ahead: Option<i64>,
        #[serde(default)] is_led: bool,
    }
    Schedule for schedule::Schedule { interval: i64, zone: Zone, #[serde(default)] period: Option<Period> }
    Windows for plan::Windows {
        schedule: Schedule,
        publish_empty: bool,
        rhythm: Rhythm,
        grace: i64,
        #[serde(default)] further: Vec<Schedule>,
        #[serde(default)] includes_end: bool,
        #[serde(default)] revise_for: Option<i64>,
    }
    Continuous for plan::Continuous {
        schedule: Schedule,
        record_key: Vec<Path>,
        delete_when: Option<Expression>,
        #[serde(default)] merges_updates: bool,
    }
    Episodes for plan::Episodes {
        start_when: Option<Expression>,
        end_when: Option<Expression>,
        start_after: i64,
        end_after: i64,
        end_on_change: Option<Path>,
        max_gap: Option<i64>,
        start_when_silent: Option<i64>,
        progress: Option<Schedule>,
        grace: i64,
    }
    Calculation for plan::Calculation {
        fields: Vec<Field>,
        dialect: Dialect,
        max_values: u64,
        decimals: Option<u8>,
        max_hold: Option<i64>,
        counter: CounterRules,
        #[serde(default)] holds_retained: bool,
        #[serde(default)] unit: Option<String>,
    }
    CounterRules for plan::CounterRules {
        resets: bool,
        max_increase: Option<f64>,
        #[serde(default)] wraps: Option<f64>,
        #[serde(default)] interpolates: bool,
    }
    Field for plan::Field {
        name: Vec<String>,
        statistic: Statistic,
        operand: Operand,
        order: Order,
        #[serde(default)] options: Options,
    }
    #[derive(Default)]
    Options for plan::Options {
        gate: Gate,
        weight: Option<Path>,
        decimals: Option<u8>,
        max_hold: Option<i64>,
        counter: Option<CounterRules>,
        unit: Option<String>,
    }
    #[derive(Default)]
    Gate for plan::Gate { only_while: Option<Expression>, by: Option<Path> }
    Output for plan::Output {
        topic: Template,
        field_topic: Option<Template>,
        qos: Qos,
        retain: bool,
        target: Option<Path>,
        keep: Keep,
        include_start: bool,
        mergeable: bool,
        may_return: bool,
        zone: Zone,
        stages: Vec<Stage>,
        nest: Option<Nest>,
        #[serde(default)] derive: Vec<(Path, Expression)>,
        #[serde(default)] publish_when: Option<Expression>,
        #[serde(default)] omit: Vec<Path>,
        #[serde(default)] to: Option<Vec<String>>,
        #[serde(default)] labels: Vec<(String, Json<'static>)>,
        #[serde(default)] deadband: Option<Deadband>,
        #[serde(default)] discovery: Option<Discovery>,
    }
    Deadband for plan::Deadband { bands: Vec<(Path, f64)>, heartbeat: Option<i64> }
    Discovery for plan::Discovery { prefix: String, status_topic: String }
    Template for template::Template { text: String, parts: Vec<TemplatePart> }
    Nest for plan::Nest { levels: Vec<Level>, max_lines: Option<u64> }
    Level for plan::Level { group_by: Vec<Path>, into: Path, #[serde(default)] header: Vec<Path> }
    Pipeline for plan::Pipeline { stages: Vec<Stage>, key: Option<Expression> }
    Sort for plan::Sort { paths: Vec<Path>, descending: Vec<bool>, dialect: Dialect }
    Grouping for plan::Grouping { key: Expression, calculation: Calculation }
}

enums! {
    TopicLevel for topic::Level { Exact(text: String), One, Rest }
    TemplatePart for template::Part { Literal(text: String), Property(path: Path) }
    Qos for message::Qos { AtMostOnce, AtLeastOnce }
    Format for plan::Format { Json, Senml, Sparkplug, Mergeable, Text, Influx, Msgpack, Cbor, Binary }
    PackedKind for plan::PackedKind { Unsigned, Signed, Float }
    Sources for plan::Sources { None, One(path: Path), Tuple(paths: Vec<Path>) }
    Values for plan::Values { Message, One(path: Path), Many(selectors: Vec<Selector>) }
    Selector for plan::Selector { Exact(path: Path), Below(path: Option<Path>) }
    Mode for plan::Mode { Time(windows: Windows), Count(size: u64), Continuous(mode: Continuous), Episode(mode: Episodes) }
    Rhythm for plan::Rhythm { Once, Sliding { every: Schedule, panes: u32 }, Progress(every: Schedule) }
    Period for model::period::Period {
        Hour,
        Shift(shifts: Vec<(i64, String)>),
        Day { starts: i64 },
        Week { starts: i64, weekday: u8 },
        Months { starts: i64, length: u8, first: u8, day: u8 },
    }
    Dialect for plan::Dialect { Sensor, Mongo }
    Operand for plan::Operand {
        Value,
        Message,
        Property(path: Path),
        Properties(paths: Vec<Path>),
        Expression(expression: Expression),
    }
    Order for plan::Order { Arrival, SampleTime, Property(path: Path), Sorted(descending: Vec<bool>) }
    Keep for plan::Keep { Nothing, Everything, Only(paths: Vec<Path>) }
    Test for expr::Test {
        Compare(comparison: Comparison, operand: Json<'static>),
        OneOf(choices: Vec<Json<'static>>),
        Matches(regex: String),
        Exists,
        Size(size: u64),
    }
    Comparison for expr::Comparison { Equal, Unequal, Greater, AtLeast, Less, AtMost }
    Expression for expr::Expression {
        Constant(value: Json<'static>),
        Field(keys: Vec<String>),
        Object(entries: Vec<(String, Expression)>),
        Array(items: Vec<Expression>),
        Apply(operator: Operator, arguments: Vec<Expression>),
        All(all: Vec<Expression>),
        Any(any: Vec<Expression>),
        Not(condition: Box<Expression>),
        At(path: Path, test: Test),
        Path(path: Path),
        Chain(first: Box<Expression>, rest: Vec<(Arithmetic, Expression)>),
        Call(function: Function, arguments: Vec<Expression>),
    }
    Arithmetic for expr::Arithmetic { Add, Subtract, Multiply, Divide, Remainder }
    Function for expr::Function {
        Negate, In, Min, Max, Abs, Round, Floor, Ceil, Sqrt, Pow, Exp, Ln, Log10, Sin, Cos, Atan2, Bit, Number, Hex,
        Extract(regex: String), Concat, Lower, Time, FormatTime(pattern: String), Hour, Weekday, Now, Elapsed,
    }
    Operator for expr::Operator {
        Add, Subtract, Multiply, Divide, Round, Cond, IfNull, Compare(how: Comparison), Abs, Sqrt, Floor, Ceil,
        StdDevSamp, StdDevPop, In, Size, Concat, Switch, ToDouble, ToInt, ToLong, ToString, ToDate,
        DateToString(format: String, zone: Box<Zone>), DateTrunc(bin: Bin, zone: Box<Zone>),
    }
    Bin for expr::Bin { Elapsed(length: i64), Days { count: i64, after: i64 }, Months(count: i64) }
    Stage for plan::Stage {
        Match(condition: Expression),
        Unwind { keys: Vec<String>, keep_empty: bool, index_as: Option<Vec<String>> },
        Project(how: Projecting, projection: Projection),
        Sort(sort: Sort),
        Limit(limit: u64),
        Group(grouping: Grouping),
    }
    Projecting for plan::Projecting { Include, Exclude, Add }
    Projected for plan::Projected { Named, Computed(expression: Expression), Nested(projection: Projection) }
}
