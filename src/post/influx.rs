//! A result as a line of InfluxDB's protocol.
//!
//! The protocol cannot escape a line break, or a backslash that stands before anything special. Those are written as
//! `%0A` and `%5C`, and a `%` that would read as such as `%25`, so different names stay different.

use std::fmt::Write;

use crate::{
    model::{form::leaves, item::Item, json::Json},
    plan::own::GROUP_ID,
};

/// Writes nothing for a result whose fields are all null.
pub fn write_line(item: &Item, digits: u32, out: &mut String) {
    let Some(form) = &item.form else { return };
    let parse = |bytes| Json::parse_own(str::from_utf8(bytes).unwrap_or_default());
    let (result, start) = (parse(&item.payload), out.len());
    let whole = (!item.whole.is_empty()).then(|| parse(&item.whole));
    write_name(&form.aggregate, ", ", out);
    let mut tags: Vec<_> = form.tags_of(whole.as_ref().unwrap_or(&result)).filter(|tag| *tag.1 != Json::Null).collect();
    tags.sort_unstable_by_key(|&(key, _)| key);
    for (key, tag) in tags {
        let text = tag.plain_text().unwrap_or_else(|| tag.to_string().into());
        if !text.is_empty() {
            out.push(',');
            write_key(if key == GROUP_ID { "id" } else { key }, out);
            write_text(&text, ",= ", out);
        }
    }
    let mut separator = ' ';
    for (key, field) in form.fields_of(&result) {
        leaves(field, &mut vec![key], &mut |keys, value| {
            if *value != Json::Null {
                out.push(std::mem::replace(&mut separator, ','));
                write_key(&keys.join("."), out);
                write_value(value, out);
            }
        });
    }
    if separator == ' ' {
        return out.truncate(start);
    }
    let _ = writeln!(out, " {}", (i128::from(item.time) * 10_i128.pow(digits)).div_euclid(1000));
}

/// With its equals sign. A key `time` would be refused, or dropped.
fn write_key(key: &str, out: &mut String) {
    write_name(key, ",= ", out);
    out.push_str(if key == "time" { "_=" } else { "=" });
}

/// `#` would begin a comment, and `_` a reserved name. A quote would confuse the reader of fields.
fn write_name(name: &str, special: &str, out: &mut String) {
    let start = out.len();
    write_text(name, special, out);
    if name.starts_with(['#', '_']) {
        out.replace_range(start..=start, if name.starts_with('#') { "%23" } else { "%5F" });
    }
    if name.contains('"') {
        let written = out.split_off(start);
        out.push_str(&written.replace('"', "%22"));
    }
}

fn write_text(text: &str, special: &str, out: &mut String) {
    for (at, character) in text.char_indices() {
        let after = &text.as_bytes()[at + character.len_utf8()..];
        let needs_code = match character {
            '%' => after.first_chunk::<2>().is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit)),
            '\\' => !after.first().is_some_and(u8::is_ascii_alphanumeric),
            _ => character.is_ascii_control(),
        };
        if needs_code {
            let _ = write!(out, "%{:02X}", character as u8);
        } else {
            out.extend(special.contains(character).then_some('\\').into_iter().chain([character]));
        }
    }
}

fn write_value(value: &Json<'_>, out: &mut String) {
    let _ = match value {
        // With no `i` after it, any number is a float.
        Json::Number(_) | Json::Bool(_) => write!(out, "{value}"),
        _ => {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            write!(
                out,
                "\"{}\"",
                text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "%0A").replace('\r', "%0D")
            )
        }
    };
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_two_names_are_written_alike_and_none_ends_its_tag() {
        let alphabet = ["", "\\", "%", "5", "C", ",", " ", "\n", "0A"];
        let longer =
            |names: BTreeSet<String>| names.iter().flat_map(|name| alphabet.map(|it| format!("{name}{it}"))).collect();
        let names: BTreeSet<String> = (0..5).fold(BTreeSet::from([String::new()]), |names, _| longer(names));
        let mut written = BTreeSet::new();
        for name in &names {
            let mut text = String::new();
            write_text(name, ",= ", &mut text);
            let bare = text.replace("\\,", "").replace("\\ ", "");
            assert!(!bare.contains([',', ' ', '\n']) && !text.ends_with('\\') && !text.contains("\\\\"), "{text:?}");
            assert!(written.insert(text), "{name:?}");
        }
    }
}
