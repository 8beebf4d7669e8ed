//! What counts as a number.

use super::json::Json;

const WORDS: [(&str, f64); 4] = [("true", 1.0), ("on", 1.0), ("false", 0.0), ("off", 0.0)];
const NO_VALUE: [&str; 3] = ["unavailable", "unknown", "offline"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Numbers {
    /// `value_map`, in lower case and in order. It wins over the built-in words.
    pub words: Vec<(String, f64)>,
    pub decimal_comma: bool,
}

impl Numbers {
    /// Always finite.
    #[inline]
    pub fn read(&self, value: &Json<'_>) -> Option<f64> {
        if let Json::Number(number) = value { number.as_f64() } else { self.read_text(value)?.as_f64() }
    }

    /// Whether it is a device's way to say that it has no value.
    pub fn is_absent(&self, value: &Json<'_>) -> bool {
        let says_so =
            |text: &str| NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(text)) && self.word(text).is_none();
        *value == Json::Null || value.as_str().map(str::trim).is_some_and(says_so)
    }

    /// As [`Numbers::read`], but an integer stays one.
    #[inline]
    pub fn read_exact(&self, value: &Json<'_>) -> Option<Json<'static>> {
        if let Json::Number(number) = value { Some(Json::Number(number.clone())) } else { self.read_text(value) }
    }

    /// Whether it is plain at a glance that `text` is no number.
    #[inline(always)]
    pub fn rules_out(&self, text: &str) -> bool {
        let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphabetic);
        let has_no_padding =
            is_letter(text.as_bytes().first()) && text.as_bytes().last().is_some_and(u8::is_ascii_graphic);
        has_no_padding && self.words.is_empty() && !WORDS.iter().any(|(word, _)| word.eq_ignore_ascii_case(text))
    }

    fn read_text(&self, value: &Json<'_>) -> Option<Json<'static>> {
        let text = value.scalar_text()?;
        self.word(text.trim()).map(Json::float).or_else(|| self.spelt(&text))
    }

    /// Text that is wholly a finite number, spaces around it aside.
    pub fn spelt(&self, text: &str) -> Option<Json<'static>> {
        let text = text.trim();
        let fraction = match text.split_once(',') {
            Some((whole, fraction)) if self.decimal_comma => format!("{whole}.{fraction}").parse(),
            _ => text.parse(),
        };
        let fraction = fraction.ok().filter(|value: &f64| value.is_finite())?;
        Some(text.parse::<i64>().map_or(Json::float(fraction), Json::whole))
    }

    pub fn word(&self, text: &str) -> Option<f64> {
        let lower = || text.chars().flat_map(char::to_lowercase);
        let words = self.words.iter().map(|(word, value)| (word.as_str(), *value));
        words.chain(WORDS).find(|(word, _)| word.chars().eq(lower())).map(|(_, value)| value)
    }
}

/// Halves go away from zero, and there is no -0. Places below 0 are tens, hundreds and so on.
#[inline]
pub fn round(value: f64, places: i32) -> f64 {
    const FIRST_WITHOUT_FRACTION: f64 = (1_u64 << 52) as f64;
    const SCALES: [f64; 7] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];
    let power = places.unsigned_abs().min(308);
    let scale = SCALES.get(power as usize).copied().unwrap_or_else(|| libm::exp10(power.into()));
    match places {
        ..0 => (value / scale).round() * scale + 0.0,
        _ if (value * scale).abs() < FIRST_WITHOUT_FRACTION => (value * scale).round() / scale + 0.0,
        _ => value,
    }
}
