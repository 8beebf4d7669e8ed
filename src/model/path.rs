//! Paths into a message. A path names the value whose keys, joined by dots, spell it, so a key may itself hold dots.
//! Where two values spell the same, the one with the longer first key wins.

use std::{
    borrow::Cow,
    fmt,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
};

use serde_json::Number;
use smallvec::SmallVec;

use super::json::{Json, is_same_key};

/// The longest that a config can name.
pub const MAX_PATH_CHARS: usize = 64;

/// With where it was last found among a message's keys, since devices keep their order.
pub struct Path(String, AtomicU8);

impl Clone for Path {
    fn clone(&self) -> Self {
        Path::new(self.as_str())
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The position of each container's child on the way from the root to a value.
pub type Trail = SmallVec<[usize; 4]>;

impl Path {
    pub fn new(text: impl Into<String>) -> Self {
        Path(text.into(), AtomicU8::new(0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    #[inline]
    fn is_one_key(&self) -> bool {
        self.0.bytes().all(|byte| byte != b'.')
    }

    /// Up to its first dot.
    pub fn head(&self) -> &str {
        self.0.split('.').next().unwrap_or_default()
    }

    /// Whether `other` is this path, or one below it.
    pub fn holds(&self, other: &str) -> bool {
        other.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether either holds the other.
    pub fn overlaps(&self, other: &Path) -> bool {
        self.holds(other.as_str()) || other.holds(self.as_str())
    }

    #[inline(always)]
    pub fn get<'j, 'a>(&self, root: &'j Json<'a>) -> Option<&'j Json<'a>> {
        match root.entries().and_then(|entries| entries.get(usize::from(self.1.load(Relaxed)))) {
            Some((key, value)) if is_same_key(key, &self.0) => Some(value),
            _ => self.search(root),
        }
    }

    #[inline(never)]
    fn search<'j, 'a>(&self, root: &'j Json<'a>) -> Option<&'j Json<'a>> {
        let entries = root.entries().unwrap_or_default();
        let Some(at) = entries.iter().position(|(key, _)| is_same_key(key, &self.0)) else {
            return find(root, &self.0, &mut |_| ());
        };
        self.1.store(at as u8, Relaxed);
        Some(&entries[at].1)
    }

    pub fn trail(&self, root: &Json<'_>) -> Option<Trail> {
        let mut trail = Trail::new();
        find(root, &self.0, &mut |position| trail.insert(0, position))?;
        Some(trail)
    }

    /// Replaces what is there, or else puts `value` in its [slot](Path::slot).
    pub fn put<'a>(&'a self, root: &mut Json<'a>, value: Json<'a>) {
        if self.is_one_key() {
            return root.set(self.as_str(), value);
        }
        *match self.trail(root) {
            Some(trail) => follow(root, &trail),
            None => self.slot(root),
        } = value;
    }

    /// As [`Path::put`]. A new number goes straight to its place, and not by way of the stack.
    #[inline(always)]
    pub fn put_number<'a>(&'a self, root: &mut Json<'a>, number: Number) {
        match root {
            Json::Object(entries) if self.is_one_key() && !entries.iter().any(|(key, _)| is_same_key(key, &self.0)) => {
                entries.push((Cow::Borrowed(self.as_str()), Json::Number(number)))
            }
            _ => self.put(root, Json::Number(number)),
        }
    }

    /// The place to write to, with an object made at every dot.
    pub fn slot<'j, 'a>(&'a self, root: &'j mut Json<'a>) -> &'j mut Json<'a> {
        self.0.split('.').fold(root, Json::slot)
    }
}

impl AsRef<str> for Path {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// Calls `passed` with each position on the way back from the value to the root.
fn find<'j, 'a>(json: &'j Json<'a>, path: &str, passed: &mut impl FnMut(usize)) -> Option<&'j Json<'a>> {
    let mut key_end = path.len();
    loop {
        if let Some((position, child)) = child(json, &path[..key_end]) {
            let found = if key_end == path.len() { Some(child) } else { find(child, &path[key_end + 1..], passed) };
            if found.is_some() {
                passed(position);
                return found;
            }
        }
        key_end = path[..key_end].rfind('.')?;
    }
}

fn child<'j, 'a>(json: &'j Json<'a>, key: &str) -> Option<(usize, &'j Json<'a>)> {
    match json {
        Json::Object(entries) => entries.iter().position(|(name, _)| name == key).map(|at| (at, &entries[at].1)),
        Json::Array(items) if key == "0" || !key.starts_with(['0', '+']) => {
            let at = key.parse().ok()?;
            items.get(at).map(|item| (at, item))
        }
        _ => None,
    }
}

/// The value that `trail` leads to. The trail must come from this tree.
pub fn follow<'j, 'a>(root: &'j mut Json<'a>, trail: &[usize]) -> &'j mut Json<'a> {
    trail.iter().fold(root, |json, &position| match json {
        Json::Object(entries) => &mut entries[position].1,
        Json::Array(items) => &mut items[position],
        _ => unreachable!("a trail passes only containers"),
    })
}

/// Takes the value at `path` out of `root`, with any objects that this empties, and gives it with the keys that led to
/// it. From an array it is only copied.
pub fn take<'a>(root: &mut Json<'a>, path: &Path) -> Option<(Vec<Cow<'a, str>>, Json<'a>)> {
    let mut keys = Vec::new();
    let value = take_along(root, &path.trail(root)?, &mut keys);
    Some((keys, value))
}

fn take_along<'a>(json: &mut Json<'a>, trail: &[usize], keys: &mut Vec<Cow<'a, str>>) -> Json<'a> {
    match (json, trail) {
        (Json::Object(entries), &[at, ref rest @ ..]) => {
            keys.push(entries[at].0.clone());
            let value = take_along(&mut entries[at].1, rest, keys);
            if rest.is_empty() || entries[at].1.entries().is_some_and(<[_]>::is_empty) {
                entries.remove(at);
            }
            value
        }
        (Json::Array(items), &[at, ref rest @ ..]) => {
            keys.push(at.to_string().into());
            take_along(&mut items[at].clone(), rest, keys)
        }
        (json, _) => std::mem::take(json),
    }
}

/// Removes what `path` names. Through an array, it may name the same property of each element.
pub fn remove(json: &mut Json<'_>, path: &str) {
    match json {
        Json::Object(entries) => entries.retain_mut(|(key, value)| {
            let rest = path.strip_prefix(key.as_ref());
            rest.and_then(|rest| rest.strip_prefix('.')).into_iter().for_each(|rest| remove(value, rest));
            rest != Some("")
        }),
        Json::Array(items) => {
            let (first, rest) = path.split_once('.').unwrap_or((path, ""));
            match first.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                // The others keep their places.
                Some(item) if rest.is_empty() => *item = Json::Null,
                Some(item) => remove(item, rest),
                None => items.iter_mut().for_each(|item| remove(item, path)),
            }
        }
        _ => {}
    }
}

/// A copy of `root` that holds only `paths`, nested as they came. Array elements keep their positions, with null
/// before them.
pub fn pick<'a>(root: &Json<'a>, paths: &[Path]) -> Json<'a> {
    let trails: Vec<Trail> = paths.iter().filter_map(|path| path.trail(root)).collect();
    let mut trails: Vec<&[usize]> = trails.iter().map(Trail::as_slice).collect();
    trails.sort_unstable();
    prune(root, &trails)
}

fn prune<'a>(json: &Json<'a>, sorted_trails: &[&[usize]]) -> Json<'a> {
    if sorted_trails.first().is_some_and(|trail| trail.is_empty()) {
        return json.clone();
    }
    let children = sorted_trails
        .chunk_by(|a, b| a[0] == b[0])
        .map(|trails| (trails[0][0], trails.iter().map(|trail| &trail[1..]).collect::<Vec<_>>()));
    match json {
        Json::Object(entries) => {
            Json::Object(children.map(|(at, rest)| (entries[at].0.clone(), prune(&entries[at].1, &rest))).collect())
        }
        Json::Array(items) => Json::Array(children.fold(Vec::new(), |mut kept, (at, rest)| {
            kept.resize(at, Json::Null);
            kept.push(prune(&items[at], &rest));
            kept
        })),
        _ => Json::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &str = r#"{"a":{"b":1,"c.d":2},"a.b":3,"a.x":{"y":4},"list":[5,{"v":6,"w":7}]}"#;

    #[test]
    fn keys_joined_by_dots_spell_a_path() {
        let message = Json::parse(MESSAGE).unwrap();
        let get = |path: &str| Path::new(path).get(&message).map(Json::to_string);
        for (path, value) in [("a.c.d", "2"), ("a.b", "3"), ("a.x.y", "4"), ("list.0", "5"), ("list.1.v", "6")] {
            assert_eq!(get(path).as_deref(), Some(value), "{path}");
        }
        for path in ["a.c", "a.", "list.2", "list.01", "list.+1", "a.b.c"] {
            assert_eq!(get(path), None, "{path}");
        }
    }

    #[test]
    fn picked_paths_stay_where_they_were() {
        let message = Json::parse(MESSAGE).unwrap();
        let picked = |paths: &[&str]| pick(&message, &paths.iter().map(|p| Path::new(*p)).collect::<Vec<_>>());
        assert_eq!(picked(&["list.1.w", "a.c.d", "gone"]).to_string(), r#"{"a":{"c.d":2},"list":[null,{"w":7}]}"#);
        assert_eq!(picked(&["a.c.d", "a"]).to_string(), r#"{"a":{"b":1,"c.d":2}}"#);
        assert_eq!(picked(&["gone"]).to_string(), "{}");
    }
}
