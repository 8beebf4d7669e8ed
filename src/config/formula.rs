//! Formulas, and the tables that name them: `derive` and `derive_result`.

use super::{error::Fault, setting::Setting};
use crate::{
    expr::formula::{self, Slip},
    model::path::Path,
    plan::{Derived, Expression},
};

const FIX: &str = "write a name and a formula in quotes, as in kw = \"power / 1000\"";
const MAX_DERIVED: usize = 256;
/// Of a formula, on each side of a slip.
const SHOWN_CHARS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    Messages,
    Results,
}

pub fn read(setting: Setting<'_>, over: Over) -> Result<Expression, Fault> {
    let text = setting.text().map_err(|_| setting.fault("it is not a formula", "write the formula in quotes"))?;
    formula::parse(text, over == Over::Results).map_err(|slip| fault(setting, text, &slip))
}

/// In the file's order. `a.b = "…"` names the same as `"a.b" = "…"`.
pub fn derived(table: Setting<'_>, over: Over) -> Result<Vec<Derived>, Fault> {
    let mut derived = Vec::new();
    gather(table, "", over, &mut derived)?;
    // A table comes as a whole, so a part of it that was written later must be put back in its place.
    derived.sort_by_key(|(offset, _)| *offset);
    Ok(derived.into_iter().map(|(_, derived)| derived).collect())
}

fn gather(table: Setting<'_>, place: &str, over: Over, derived: &mut Vec<(usize, Derived)>) -> Result<(), Fault> {
    for entry in table.entries(FIX)? {
        let name = format!("{place}{}", entry.key);
        if name.split('.').any(str::is_empty) || name.split('.').count() > 16 {
            return Err(entry.fault("a name needs 1 to 16 parts, and none empty", FIX));
        } else if derived.len() >= MAX_DERIVED {
            return Err(entry.fault("there are too many formulas", "give at most 256"));
        } else if entry.as_table().is_some() {
            gather(entry, &format!("{name}."), over, derived)?;
        } else {
            derived.push((entry.offset(), (Path::new(name), read(entry, over)?)));
        }
    }
    Ok(())
}

/// Whether `path` would be a formula that is more than a path. Real keys have `-` and `/` too, but not between spaces.
pub fn looks_like_one(path: &Path) -> bool {
    let text = path.as_str();
    text.contains([' ', '*', '(']) && !formula::is_bare_path(text) && formula::parse(text, false).is_ok()
}

fn fault(setting: Setting<'_>, text: &str, slip: &Slip) -> Fault {
    let (before, after) = text.split_at(text.floor_char_boundary(slip.at));
    let column = before.chars().count() + 1;
    let shown = |c: char| if c.is_ascii_graphic() || c.is_alphanumeric() { c } else { ' ' };
    let before: String = before.chars().skip((column - 1).saturating_sub(SHOWN_CHARS)).map(shown).collect();
    let after: String = after.chars().take(SHOWN_CHARS).map(shown).collect();
    let caret = " ".repeat(before.chars().count()) + "^";
    let problem = format!("at column {column} of the formula, {}\n    {before}{after}\n    {caret}", slip.problem);
    setting.fault_within(slip.at, &problem, &slip.fix)
}
