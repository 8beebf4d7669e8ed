//! What counts as a number.

use super::json::Json;

const WORDS: [(&str, f64); 4] = [("true", 1.0), ("on", 1.0), ("false", 0.0), ("off", 0.0)];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Numbers {
    /// `value_map`, in lower case and in order. It wins over the built-in words.
    pub words: Vec<(String, f64)>,
    pub decimal_comma: bool,
}

impl Numbers {
    /// Always finite.
    pub fn read(&self, value: &Json<'_>) -> Option<f64> {
        if let Json::Number(number) = value {
            return number.as_f64();
        }
        let text = value.scalar_text()?;
        let text = text.trim();
        self.word(text).or_else(|| match text.split_once(',') {
            Some((whole, fraction)) if self.decimal_comma => finite(&format!("{whole}.{fraction}")),
            _ => finite(text),
        })
    }

    pub fn word(&self, text: &str) -> Option<f64> {
        let lower = || text.chars().flat_map(char::to_lowercase);
        let words = self.words.iter().map(|(word, value)| (word.as_str(), *value));
        words.chain(WORDS).find(|(word, _)| word.chars().eq(lower())).map(|(_, value)| value)
    }
}

/// Text that is wholly a finite number, spaces around it aside.
pub fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite())
}
