//! The pieces of an accumulator's form in `merge_state`. `docs/reference/merge-state.md` has the forms.

use crate::model::json::Json;

/// No sum of as many counts as fit in memory can overflow.
pub const MAX_COUNT: u64 = 1 << 36;

pub fn count(json: &Json<'_>) -> Option<u64> {
    u64::try_from(json.as_i64()?).ok().filter(|count| *count <= MAX_COUNT)
}

/// `[count, numbers…]`
pub fn counted(count: u64, numbers: &[f64]) -> Json<'static> {
    Json::Array([Json::whole(count)].into_iter().chain(numbers.iter().copied().map(Json::float)).collect())
}

/// `null` stands in for a null, where one is allowed.
pub fn read_counted<const N: usize>(json: &Json<'_>, null: Option<f64>) -> Option<(u64, [f64; N])> {
    let (first, rest) = json.items()?.split_first()?;
    let numbers: Vec<f64> =
        rest.iter().map(|item| if *item == Json::Null { null } else { item.as_f64() }).collect::<Option<_>>()?;
    Some((count(first).filter(|count| *count > 0)?, numbers.try_into().ok()?))
}
