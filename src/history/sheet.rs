//! An export as CSV, or as JSON Lines.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use super::{
    database::{Reader, Result},
    export::{Export, Selection},
    groups,
};
use crate::{
    model::{json::Json, path::Path},
    plan::own,
};

const AGGREGATE: &str = "aggregate";

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    JsonLines,
}

impl Reader {
    /// Returns how many chunks were left out as damaged. The database is not locked while it writes.
    pub fn export(&self, selection: &Selection, format: Format, out: &mut dyn Write) -> Result<usize> {
        let mut export = Export::new(self, selection)?;
        match format {
            Format::Csv => self.write_csv(&mut export, out)?,
            Format::JsonLines => write_lines(&mut export, out)?,
        }
        out.flush()?;
        Ok(export.damaged.len())
    }

    fn write_csv(&self, export: &mut Export<'_>, out: &mut dyn Write) -> Result<()> {
        let own_columns =
            export.aggregates.iter().map(|name| groups::columns(&self.0, name)).collect::<Result<Vec<_>>>()?;
        let (mut found, mut paths) = (own_columns.concat(), vec![Path::new(own::TIMESTAMP)]);
        found.sort_by_key(|(path, is_tag)| (!is_tag, own::is_mark(path)));
        for path in found.into_iter().map(|(path, _)| Path::new(path)) {
            paths.extend(Some(path).filter(|path| !paths.contains(path)));
        }
        // A kept property must not pass as another aggregate's field.
        let has = |columns: &[(String, bool)], path: &Path| columns.iter().any(|(own, _)| own == path.as_str());
        let is_own: Vec<Vec<bool>> =
            own_columns.iter().map(|all| paths.iter().map(|path| has(all, path)).collect()).collect();
        let mut sheet = csv::Writer::from_writer(out);
        let mut write = |cells: &mut dyn Iterator<Item = Cow<'_, str>>| {
            sheet.write_record(cells.map(|cell| cell.into_owned())).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                _ => io::Error::other("a row has the wrong length"),
            })
        };
        write(&mut [own::TIMESTAMP, AGGREGATE].into_iter().chain(paths[1..].iter().map(Path::as_str)).map(as_text))?;
        while let Some(slice) = export.next_slice()? {
            for (owner, result) in slice {
                let result = Json::parse_own(&result);
                let others = paths
                    .iter()
                    .zip(&is_own[owner])
                    .skip(1)
                    .map(|(path, is_own)| cell(path.get(&result).filter(|_| *is_own)));
                write(
                    &mut [cell(paths[0].get(&result)), as_text(&export.aggregates[owner])].into_iter().chain(others),
                )?;
            }
        }
        Ok(sheet.flush()?)
    }
}

fn write_lines(export: &mut Export<'_>, out: &mut dyn Write) -> Result<()> {
    while let Some(slice) = export.next_slice()? {
        for (owner, result) in slice {
            let mut line = Json::parse_own(&result);
            line.set(AGGREGATE, Json::text(export.aggregates[owner].as_str()));
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}

fn cell<'r>(value: Option<&'r Json<'_>>) -> Cow<'r, str> {
    match value {
        None | Some(Json::Null) => "".into(),
        Some(Json::Text(text)) => as_text(text),
        Some(other) => other.to_string().into(),
    }
}

/// A spreadsheet would take some texts for formulas.
fn as_text(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}
