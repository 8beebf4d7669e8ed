//! Names and passwords, for a broker, an HTTP destination or the page.

use std::fmt;

use super::{error::Fault, files::Files, setting::Setting, table::Table};
use crate::model::{text::without_bom, topic::is_forbidden};

/// Text that no log may show.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

fn fits_mqtt(text: &str) -> bool {
    text.len() <= usize::from(u16::MAX)
}

pub fn identifier(setting: Setting<'_>) -> Result<String, Fault> {
    setting.parsed("give plain text, or remove the setting", |text| match text {
        "" => Err("it is empty"),
        _ if !fits_mqtt(text) || text.contains(is_forbidden) => Err("MQTT cannot carry it"),
        _ => Ok(text.into()),
    })
}

pub fn password(table: &Table<'_>, files: Files<'_>) -> Result<Option<Secret>, Fault> {
    let (setting, text) = match (table.get("password"), table.get("password_file")) {
        (None, None) => return Ok(None),
        (Some(_), Some(file)) => return Err(file.fault("password is set too", "remove one of the two")),
        (Some(password), None) => (password, password.text()?.to_owned()),
        (None, Some(file)) => {
            let text = String::from_utf8(files.read(file)?)
                .map_err(|_| file.fault("it is not UTF-8 text", "save it as UTF-8"))?;
            (file, without_bom(&text).trim_end_matches(['\r', '\n']).to_owned())
        }
    };
    if fits_mqtt(&text) {
        Ok(Some(Secret(text)))
    } else {
        Err(setting.fault("it is too long", "give at most 65,535 bytes"))
    }
}
