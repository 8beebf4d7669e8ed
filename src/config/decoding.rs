//! `format`, and the settings that go with each.

use super::{batching, error::Fault, setting::Setting, table::Table};
use crate::{
    expr::{Pattern, formula},
    plan::{Decoding, Format, Packed, PackedKind},
};

const FORMATS: [(&str, Format); 9] = [
    ("json", Format::Json),
    ("senml", Format::Senml),
    ("sparkplug", Format::Sparkplug),
    ("mergeable", Format::Mergeable),
    ("text", Format::Text),
    ("influx", Format::Influx),
    ("msgpack", Format::Msgpack),
    ("cbor", Format::Cbor),
    ("binary", Format::Binary),
];
const LAYOUT_FIX: &str = "write layout = { level = \"u16le\", celsius = \"i16be\" }";
const MAX_PATTERN_CHARS: usize = 1000;
const MAX_LAYOUT_ENTRIES: usize = 1024;

pub fn read(table: &Table<'_>) -> Result<(Format, Decoding), Fault> {
    let format = table.read("format", |format| format.choice(&FORMATS))?.unwrap_or(Format::Json);
    let only_with = |key, formats: &[Format], spelt: &str| match formats.contains(&format) {
        true => Ok(()),
        false => table.refuse(&[key], &format!("without format = {spelt}")),
    };
    only_with("pattern", &[Format::Text], "\"text\"")?;
    only_with("layout", &[Format::Binary], "\"binary\"")?;
    only_with("text_readings", &[Format::Senml, Format::Sparkplug], "\"senml\" or \"sparkplug\"")?;
    only_with("extended_json", &[Format::Json, Format::Msgpack, Format::Cbor], "\"json\", \"msgpack\" or \"cbor\"")?;
    let layout = table.read("layout", layout)?.unwrap_or_default();
    if format == Format::Binary && layout.is_empty() {
        return Err(table.fault("format", "a binary payload needs a layout", LAYOUT_FIX));
    }
    let decoding = Decoding {
        is_gzipped: table.read("decompress", batching::is_gzip)?.unwrap_or(false),
        pattern: table.read("pattern", pattern)?,
        layout,
        has_text_readings: table.flag("text_readings", false)?,
        is_extended: table.flag("extended_json", false)?,
        ..Decoding::default()
    };
    Ok((format, decoding))
}

fn pattern(setting: Setting<'_>) -> Result<Pattern, Fault> {
    const FIX: &str = r"write a regular expression with named groups, in single quotes, as in 'T=(?<value>[\d.]+)'";
    let text = setting.text()?;
    if text.chars().count() > MAX_PATTERN_CHARS {
        return Err(setting.fault("it is too long", "give at most 1,000 characters"));
    }
    let pattern = formula::regex(text).map_err(|problem| setting.fault(&problem, FIX))?;
    if pattern.0.capture_names().flatten().next().is_none() {
        return Err(setting.fault("it has no named group, so its messages would have no property", FIX));
    }
    Ok(pattern)
}

fn layout(setting: Setting<'_>) -> Result<Vec<(String, Packed)>, Fault> {
    const FIX: &str = "write u, i or f, the bits, and le or be, as in \"u8\", \"i16be\" or \"f32le\"";
    let entries = setting.entries(LAYOUT_FIX)?;
    if entries.len() > MAX_LAYOUT_ENTRIES {
        return Err(setting.fault("it is too long", "give at most 1,024 properties"));
    }
    entries.into_iter().map(|entry| Ok((entry.key.into(), entry.parsed(FIX, packed)?))).collect()
}

fn packed(text: &str) -> Result<Packed, &'static str> {
    let text = text.to_lowercase();
    let (sized, order) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let bits = sized.get(1..).and_then(|bits| bits.parse::<u8>().ok()).ok_or("there is no such type")?;
    let kind = match (&sized[..1], bits) {
        ("u" | "i", _) if bits % 8 != 0 || !(8..=64).contains(&bits) => Err("a whole number has 8, 16, … or 64 bits"),
        ("u", _) => Ok(PackedKind::Unsigned),
        ("i", _) => Ok(PackedKind::Signed),
        ("f", 16 | 32 | 64) => Ok(PackedKind::Float),
        ("f", _) => Err("a float has 16, 32 or 64 bits"),
        _ => Err("there is no such type"),
    }?;
    match (order, bits) {
        ("le" | "be", _) | ("", 8) => Ok(Packed { kind, bytes: bits / 8, is_big_endian: order == "be" && bits > 8 }),
        _ => Err("it needs the order of its bytes: le has the lowest first, and be the highest"),
    }
}
