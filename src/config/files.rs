//! The files that a config names.

use std::{fs, path::Path};

use super::{error::Fault, setting::Setting};

#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub folder: &'a Path,
    pub are_read: bool,
}

impl Files<'_> {
    pub fn read(self, setting: Setting<'_>) -> Result<Vec<u8>, Fault> {
        let path = self.folder.join(setting.text()?);
        let contents = if self.are_read { fs::read(path) } else { Ok(Vec::new()) };
        contents
            .map_err(|error| setting.fault(&format!("cannot read it: {error}"), "name a file that this user may read"))
    }
}
