//! The `publish` template. Whatever text is inserted, the outcome is a topic that a broker accepts.

use std::borrow::Cow;

use super::{
    path::Path,
    topic::{Filter, MAX_TOPIC_BYTES, MAX_TOPIC_LEVELS, check_text, is_forbidden},
};

/// What a missing source or placeholder reads as.
pub const DEFAULT_NAME: &str = "default";
const USUAL_INSERTED_BYTES: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Literal(String),
    Property(Path),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub text: String,
    /// It begins with a literal.
    pub parts: Vec<Part>,
}

impl Template {
    pub fn parse(text: &str, aggregate: &str) -> Result<Self, &'static str> {
        const UNPAIRED: &str = "a brace has no partner";
        check_text(text)?;
        let mut parts = Vec::new();
        for (index, piece) in text.split('{').enumerate() {
            let mut literal = piece;
            if index > 0 {
                let (property, after) = piece.split_once('}').ok_or(UNPAIRED)?;
                parts.push(match property {
                    "" => return Err("{} names no property"),
                    "aggregate" => Part::Literal(aggregate.chars().map(harmless).collect()),
                    _ => Part::Property(Path::new(property)),
                });
                literal = after;
            }
            if literal.contains('}') {
                return Err(UNPAIRED);
            }
            if literal.contains(['+', '#']) {
                return Err("a topic to publish on cannot hold + or #");
            }
            parts.push(Part::Literal(literal.into()));
        }
        Ok(Template { text: text.into(), parts })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Path> {
        self.parts.iter().filter_map(|part| if let Part::Property(path) = part { Some(path) } else { None })
    }

    /// A topic that stands for all that the template gives: each placeholder is one level that only a wildcard matches.
    pub fn specimen(&self) -> String {
        let texts = self.parts.iter().map(|part| match part {
            Part::Literal(text) => text.as_str(),
            Part::Property(_) => "\0",
        });
        texts.collect()
    }

    /// A filter that matches every topic that the template gives. Inserted text may hold any number of levels.
    pub fn filter(&self) -> Filter {
        let specimen = self.specimen();
        let text = match specimen.split_once('\0') {
            Some((fixed, _)) => format!("{}#", &fixed[..fixed.rfind('/').map_or(0, |at| at + 1)]),
            None => specimen,
        };
        Filter::parse(&within_limits(text)).unwrap_or_else(|_| Filter::everything())
    }

    /// Whether `topic` begins as every topic from this template does.
    pub fn could_give(&self, topic: &str) -> bool {
        matches!(&self.parts[0], Part::Literal(prefix) if topic.starts_with(prefix))
    }

    pub fn render<'v>(&self, lookup: impl Fn(&Path) -> Option<Cow<'v, str>>) -> String {
        let mut topic = String::with_capacity(self.text.len() + USUAL_INSERTED_BYTES);
        for part in &self.parts {
            match part {
                Part::Literal(text) => topic.push_str(text),
                Part::Property(path) => {
                    let value = lookup(path).filter(|text| !text.is_empty());
                    let mut text = value.as_deref().unwrap_or(DEFAULT_NAME);
                    // A leading `$` would address the broker's own topics.
                    if let ("", Some(rest)) = (topic.as_str(), text.strip_prefix('$')) {
                        topic.push('_');
                        text = rest;
                    }
                    topic.extend(text.chars().map(harmless));
                }
            }
        }
        within_limits(topic)
    }
}

fn harmless(character: char) -> char {
    if matches!(character, '+' | '#') || is_forbidden(character) { '_' } else { character }
}

fn within_limits(mut topic: String) -> String {
    if topic.len() < MAX_TOPIC_LEVELS {
        return topic;
    }
    if let Some((at, _)) = topic.match_indices('/').nth(MAX_TOPIC_LEVELS - 1) {
        topic = format!("{}{}", &topic[..at], topic[at..].replace('/', "_"));
    }
    topic.truncate(topic.floor_char_boundary(MAX_TOPIC_BYTES));
    topic
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_inserted_text_gives_a_valid_topic() {
        let template = Template::parse("{name}/{aggregate}", "a+").unwrap();
        let render = |name: &str| template.render(|_| Some(name.into()));
        assert_eq!(render("$SYS/\u{ffff}\u{85}#{x}"), "_SYS/___{x}/a_");
        assert_eq!(render(""), "default/a_");
        for name in ["/".repeat(300), "é".repeat(40_000)] {
            assert_eq!(check_text(&render(&name)), Ok(()));
        }
    }
}
