//! The keys that each table of the file may hold.

pub const ROOT: &[&str] = &["mqtt", "uplink", "service", "aggregate"];

pub const BROKER: &[&str] = &[
    "url",
    "protocol",
    "keep_alive",
    "client_id",
    "username",
    "password",
    "password_file",
    "max_rate",
    "ca_file",
    "cert_file",
    "key_file",
    "alpn",
];

pub const SERVICE: &[&str] = &[
    "state_dir",
    "sync_interval",
    "max_payload",
    "max_memory",
    "max_outbox",
    "status_topic",
    "reject_topic",
    "metrics_listen",
];

pub const AGGREGATE: &[&str] = &[
    "name",
    "subscribe",
    "exclude",
    "publish",
    "qos",
    "retain",
    "source_property",
    "value_property",
    "target_property",
    "keep_properties",
    "ignore_empty_measurements",
    "sample_mode",
    "sample_interval",
    "sample_count",
    "timezone",
    "include_start",
    "forget_after",
    "max_groups",
    "format",
    "unwind",
    "keep_empty_arrays",
    "value_map",
    "decimal_comma",
    "time_property",
    "time_format",
    "grace",
    "max_ahead",
    "statistics",
    "match",
    "calculate",
    "max_values",
    "sort",
    "limit",
    "nest",
    "pipeline",
    "record_key",
    "delete_when",
    "decimals",
    "max_hold",
    "counter_resets",
    "max_increase",
    "emit_every",
    "progress_every",
    "mergeable",
];

/// Where each setting belongs, for advice about one that stands in the wrong place.
pub const SECTIONS: [(&str, &[&str]); 3] = [("[[aggregate]]", AGGREGATE), ("[mqtt]", BROKER), ("[service]", SERVICE)];
