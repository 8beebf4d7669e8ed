//! Parts of a valid file as TOML of their own, without their secrets.

use std::path::Path;

use serde::Deserialize;
use toml::{
    Spanned, Table, Value,
    de::{DeTable, Deserializer},
};

use super::broker::Broker;

pub fn plain(document: &Spanned<DeTable<'_>>) -> Table {
    Table::deserialize(Deserializer::from(document.clone())).unwrap_or_default()
}

/// The table of each of `brokers`, for use in another file: with whole paths, and without passwords or tokens.
pub fn brokers(file: &Table, folder: &Path, brokers: [(&str, Option<&Broker>); 2]) -> String {
    let mut tables = Table::new();
    for (name, broker) in brokers {
        let Some(broker) = broker else { continue };
        let mut table = Table::from_iter([("url".into(), broker.address.to_string().into())]);
        for (key, value) in file.get(name).and_then(Value::as_table).into_iter().flatten() {
            let value = match (key.as_str(), value.as_str()) {
                ("url" | "password", _) => continue,
                (_, Some(path)) if key.ends_with("_file") => {
                    let path = folder.join(path);
                    std::path::absolute(&path).unwrap_or(path).display().to_string().into()
                }
                _ => value.clone(),
            };
            table.insert(key.clone(), value);
        }
        tables.insert(name.into(), table.into());
    }
    tables.to_string()
}

/// The aggregates and their labels alone, without `to`, which may name what is not there then. Comments are left out, as they may hold
/// anything.
pub fn aggregates(files: &[Table]) -> String {
    let values = files.iter().filter_map(|file| file.get("aggregate"));
    let tables = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let tables: Vec<_> = tables.filter_map(Value::as_table).collect();
    let text = |table: &&Table| {
        let settings = table.iter().filter(|(key, value)| *key != "to" || value.as_array().is_some_and(Vec::is_empty));
        settings.fold(String::from("[[aggregate]]\n"), |all, (key, value)| format!("{all}{key} = {value}\n"))
    };
    let labels =
        files[0].get("service").and_then(|it| it.get("labels")).map(|it| format!("[service]\nlabels = {it}\n"));
    let aggregates = if tables.is_empty() { vec![text(&&Table::new())] } else { tables.iter().map(text).collect() };
    labels.into_iter().chain(aggregates).collect::<Vec<_>>().join("\n")
}
