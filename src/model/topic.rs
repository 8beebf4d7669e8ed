//! MQTT topic filters: matching, and the algebra that keeps the broker from sending a message twice.

use std::fmt;

/// The longest topic or filter that MQTT can carry.
pub const MAX_TOPIC_BYTES: usize = 65_535;
/// Mosquitto disconnects a client that uses a deeper topic.
pub const MAX_TOPIC_LEVELS: usize = 200;

/// Brokers disconnect a client that puts control characters or Unicode noncharacters in a topic.
pub fn is_forbidden(character: char) -> bool {
    character.is_control() || matches!(character, '\u{fdd0}'..='\u{fdef}') || u32::from(character) & 0xfffe == 0xfffe
}

/// What is wrong with a topic or filter whatever its wildcards.
pub fn check_text(text: &str) -> Result<(), &'static str> {
    match text {
        "" => Err("it is empty"),
        _ if text.len() > MAX_TOPIC_BYTES => Err("it is longer than MQTT's 65,535 bytes"),
        _ if text.split('/').count() > MAX_TOPIC_LEVELS => Err("it has more than 200 levels"),
        _ if text.chars().any(is_forbidden) => Err("it holds a control character"),
        _ => Ok(()),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Level {
    Exact(String),
    /// `+`
    One,
    /// `#`, which also matches the level above it.
    Rest,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filter(pub Vec<Level>);

impl Filter {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        check_text(text)?;
        let level = |level: &str| match level {
            "+" => Ok(Level::One),
            "#" => Ok(Level::Rest),
            _ if level.contains(['+', '#']) => Err("+ and # must each be a whole level"),
            _ => Ok(Level::Exact(level.into())),
        };
        let levels = text.split('/').map(level).collect::<Result<Vec<_>, _>>()?;
        if levels[..levels.len() - 1].contains(&Level::Rest) {
            return Err("# must be the last level");
        }
        Ok(Filter(levels))
    }

    pub fn everything() -> Self {
        Filter(vec![Level::Rest])
    }

    pub fn matches(&self, topic: &str) -> bool {
        if topic.starts_with('$') && !self.is_system() {
            return false;
        }
        // As bytes, since splitting text costs several times as much, and this runs for each message.
        let mut levels = topic.as_bytes().split(|&byte| byte == b'/');
        for wanted in &self.0 {
            match wanted {
                Level::Rest => return true,
                Level::One if levels.next().is_some() => {}
                Level::Exact(wanted) if levels.next() == Some(wanted.as_bytes()) => {}
                _ => return false,
            }
        }
        levels.next().is_none()
    }

    /// The part of a matching `topic` that the level at `position` stands for.
    pub fn matched_at<'t>(&self, position: usize, topic: &'t str) -> &'t str {
        let parts = if self.0[position] == Level::Rest { position + 1 } else { usize::MAX };
        topic.splitn(parts, '/').nth(position).unwrap_or_default()
    }

    /// Whether some topic matches both.
    pub fn overlaps(&self, other: &Filter) -> bool {
        self.is_system() == other.is_system() && overlap(&self.0, &other.0)
    }

    /// Whether every topic that `other` matches is matched by this one too.
    pub fn covers(&self, other: &Filter) -> bool {
        self.overlaps(other) && self.widened(other) == *self
    }

    /// A wildcard in the first level never matches a topic that starts with `$`.
    fn is_system(&self) -> bool {
        matches!(&self.0[0], Level::Exact(first) if first.starts_with('$'))
    }

    /// The narrowest filter that covers both.
    fn widened(&self, other: &Filter) -> Filter {
        let mut levels = Vec::new();
        for index in 0..self.0.len().max(other.0.len()) {
            match (self.0.get(index), other.0.get(index)) {
                (None | Some(Level::Rest), _) | (_, None | Some(Level::Rest)) => {
                    levels.push(Level::Rest);
                    break;
                }
                (Some(a), Some(b)) => levels.push(if a == b { a.clone() } else { Level::One }),
            }
        }
        Filter(levels)
    }
}

fn overlap(a: &[Level], b: &[Level]) -> bool {
    match (a.split_first(), b.split_first()) {
        (Some((Level::Rest, _)), _) | (_, Some((Level::Rest, _))) | (None, None) => true,
        (Some((x, a)), Some((y, b))) => (x == y || *x == Level::One || *y == Level::One) && overlap(a, b),
        _ => false,
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let levels = self.0.iter().map(|level| match level {
            Level::Exact(text) => text.as_str(),
            Level::One => "+",
            Level::Rest => "#",
        });
        f.write_str(&levels.collect::<Vec<_>>().join("/"))
    }
}

/// Filters that cover all of `filters` and of which no two overlap, since a broker may send one copy per filter.
pub fn disjoint_cover<'a>(filters: impl IntoIterator<Item = &'a Filter>) -> Vec<Filter> {
    let mut cover: Vec<Filter> = Vec::new();
    for filter in filters {
        let mut filter = filter.clone();
        while let Some(index) = cover.iter().position(|other| other.overlaps(&filter)) {
            filter = filter.widened(&cover.remove(index));
        }
        cover.push(filter);
    }
    cover
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(text: &str) -> Filter {
        Filter::parse(text).unwrap()
    }

    #[test]
    fn wildcards_match_as_mqtt_says() {
        for (text, topic) in [("a/#", "a"), ("#", "état/a"), ("a/+", "a/"), ("+/+", "/b"), ("$SYS/#", "$SYS/a")] {
            assert!(filter(text).matches(topic), "{text} {topic}");
        }
        for (text, topic) in [("a/+", "a"), ("a/+", "a/b/c"), ("#", "$SYS/a"), ("+/a", "$SYS/a"), ("a", "A")] {
            assert!(!filter(text).matches(topic), "{text} {topic}");
        }
    }

    #[test]
    fn the_cover_matches_every_wanted_topic_exactly_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |words: &[&str]| {
            (0..random.usize(1..4)).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join("/")
        };
        for _ in 0..2000 {
            let wanted: Vec<_> =
                (0..4).filter_map(|_| Filter::parse(&text(&["a", "b", "$s", "+", "#"])).ok()).collect();
            let cover = disjoint_cover(&wanted);
            for topic in (0..20).map(|_| text(&["a", "b", "c", "$s"])) {
                let copies = cover.iter().filter(|filter| filter.matches(&topic)).count();
                let least = usize::from(wanted.iter().any(|filter| filter.matches(&topic)));
                assert!((least..=1).contains(&copies), "{wanted:?} {topic}");
            }
        }
    }

    #[test]
    fn filters_that_do_not_overlap_are_not_widened() {
        let cover = disjoint_cover(&["a/+/x", "c/d", "a/b/+", "c/e"].map(filter));
        assert_eq!(cover, ["c/d", "a/+/+", "c/e"].map(filter));
    }
}
