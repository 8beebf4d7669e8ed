//! "Did you mean …?"

/// No more of a word is compared.
const MAX_CHARS: usize = 64;

/// The candidate that `word` is most likely a slip for.
pub fn closest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    best(word, candidates).filter(|(likeness, _)| *likeness > 0.8).map(|(_, candidate)| candidate)
}

/// To go before the rest of a fix.
pub fn did_you_mean(likely: Option<impl std::fmt::Display>) -> String {
    likely.map(|likely| format!("did you mean {likely}? ")).unwrap_or_default()
}

/// The candidate that is most like `word`, however little.
pub fn nearest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    best(word, candidates).map(|(_, candidate)| candidate)
}

fn best<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<(f64, &'c str)> {
    let word: String = word.chars().take(MAX_CHARS).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_part = word.len() > 3 && candidate.contains(&word);
        let is_word = candidate.split('_').any(|part| part == word);
        strsim::jaro_winkler(&word, &candidate).max(if is_part {
            0.85 + f64::from(u8::from(is_word)) / 20.0
        } else {
            0.0
        })
    };
    candidates.map(|candidate| (likeness(candidate), candidate)).min_by(|a, b| b.0.total_cmp(&a.0))
}
