//! When the smallest and the largest value first occurred.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Gives, Rules, Statistic, Takes};
use crate::model::{json::Json, time::Timestamp};

const TIME_OF_MIN: Statistic = Statistic::new("time_of_min").taking(Takes::TimedNumbers).giving(Gives::Time);
const TIME_OF_MAX: Statistic = Statistic::new("time_of_max").taking(Takes::TimedNumbers).giving(Gives::Time);

/// The smallest and the largest, each with its time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments(Option<[(f64, Timestamp); 2]>);

impl Accumulate for Moments {
    const KIND: &str = "moments";
    const STATISTICS: &[Statistic] = &[TIME_OF_MIN, TIME_OF_MAX];
    const FIXED_WEIGHT: u64 = 48;

    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        self.merge(&Moments(entry.value.as_f64().zip(entry.order.as_i64()).map(|sample| [sample; 2])), rules);
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        let Some(others @ [low, high]) = later.0 else { return };
        let [min, max] = self.0.get_or_insert(others);
        if low < *min {
            *min = low;
        }
        if (-high.0, high.1) < (-max.0, max.1) {
            *max = high;
        }
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        self.0.map_or(Json::Null, |[min, max]| Json::whole(if statistic == TIME_OF_MIN { min.1 } else { max.1 }))
    }

    fn share(&self) -> Json<'static> {
        let parts = self.0.iter().flatten().flat_map(|&(value, time)| [Json::float(value), Json::whole(time)]);
        Json::Array(parts.collect())
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        let [min, min_time, max, max_time] = json.items()? else { return None };
        let (min, max) = ((min.as_f64()?, min_time.as_i64()?), (max.as_f64()?, max_time.as_i64()?));
        (min.0 <= max.0).then_some(Moments(Some([min, max])))
    }
}
