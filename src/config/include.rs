//! `include`: further files with `[[aggregate]]` and `[[http]]` tables.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use regex::Regex;

use super::{error::Fault, keys, setting::Setting, table::Table};

const MAX_FILES: usize = 1000;
const FIX: &str = "write include = \"conf.d/*.toml\"";

pub struct Included {
    pub path: PathBuf,
    pub text: String,
}

/// Each pattern's files in order of name, each file once, and never `main` itself.
pub fn read(setting: Setting<'_>, main: &Path, warnings: &mut Vec<Fault>) -> Result<Vec<Included>, Fault> {
    let (mut all, mut seen) = (Vec::new(), Vec::from_iter(fs::canonicalize(main)));
    for pattern in setting.list(Ok)? {
        let unreadable = |path: &Path, error: io::Error| {
            let fix = match error.kind() {
                io::ErrorKind::InvalidData => "save it as UTF-8, not as UTF-16 or ANSI",
                io::ErrorKind::IsADirectory => FIX,
                _ => "name what is there, and may be read by this user",
            };
            pattern.fault(&format!("cannot read {}: {error}", path.display()), fix)
        };
        let written = Path::new(pattern.text()?);
        if written.parent().is_some_and(|folder| folder.to_string_lossy().contains(['*', '?'])) {
            return Err(pattern.fault("only the name of the file may have a wildcard", FIX));
        }
        let whole = main.parent().unwrap_or(main).join(written);
        let paths = matching(&whole).map_err(|error| unreadable(whole.parent().unwrap_or(&whole), error))?;
        warnings.extend(paths.is_empty().then(|| pattern.fault("no file matches it", "add one, or correct it")));
        for path in paths {
            let real = fs::canonicalize(&path).map_err(|error| unreadable(&path, error))?;
            if seen.len() > MAX_FILES {
                return Err(pattern.fault("it gives over 1,000 files", "put several tables in each"));
            } else if !seen.contains(&real) {
                seen.push(real);
                all.push(Included { text: fs::read_to_string(&path).map_err(|error| unreadable(&path, error))?, path });
            }
        }
    }
    Ok(all)
}

pub fn refuse_others(root: &Table<'_>) -> Result<(), Fault> {
    let other = keys::ROOT.iter().filter(|key| !["aggregate", "http"].contains(key)).find_map(|key| root.get(key));
    let problem = "an included file holds only [[aggregate]] and [[http]]";
    other.map_or(Ok(()), |setting| Err(setting.fault(problem, "move it to the main file")))
}

/// As in a shell, a wildcard finds no hidden file, such as an editor's.
fn matching(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let (true, Some(folder)) = (name.contains(['*', '?']), pattern.parent()) else { return Ok(vec![pattern.into()]) };
    let regex = Regex::new(&format!("^{}$", regex::escape(&name).replace(r"\*", ".*").replace(r"\?", ".")));
    let (regex, mut paths) = (regex.map_err(io::Error::other)?, Vec::new());
    for entry in fs::read_dir(Path::new(".").join(folder))? {
        let found = entry?.file_name();
        let (text, path) = (found.to_string_lossy(), folder.join(&found));
        if regex.is_match(&text) && text.starts_with('.') == name.starts_with('.') && !path.is_dir() {
            paths.push(path);
        }
    }
    paths.sort_unstable();
    Ok(paths)
}
