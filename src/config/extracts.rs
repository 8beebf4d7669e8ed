//! Parts of a valid file as TOML of their own, without its secrets.

use std::path::Path;

use toml::{Table, Value};

use super::{broker::Broker, service};

/// What the plan comes from, to be stored with the state.
pub fn plan(mut file: Table) -> String {
    file.retain(|key, _| key == "service" || key == "aggregate");
    if let Some(Value::Table(service)) = file.get_mut("service") {
        service.retain(|key, _| service::PLAN_KEYS.contains(&key));
    }
    file.to_string()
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
