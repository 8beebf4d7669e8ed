//! Makes one type, `Accumulator`, of the list of kinds.

macro_rules! accumulators {
    ($($holder:ident<$module:ident::$kind:ident>),* $(,)?) => {
        $(pub mod $module;)*

        type Inline<T> = T;

        /// Every statistic there is.
        pub fn all() -> impl Iterator<Item = Statistic> {
            let mut all: Vec<Statistic> = Vec::new();
            for statistic in [$($module::$kind::STATISTICS),*].concat() {
                all.extend(Some(statistic).filter(|statistic| !all.contains(statistic)));
            }
            all.into_iter()
        }

        #[derive(Clone, Debug, PartialEq)]
        pub enum Accumulator {
            $($kind($holder<$module::$kind>)),*
        }

        impl Accumulator {
            /// An empty one.
            pub fn serving(statistic: Statistic, is_plain: bool) -> Self {
                $(if $module::$kind::serves(statistic, is_plain) {
                    return Self::$kind(Default::default());
                })*
                unreachable!("a statistic comes from the kind that serves it")
            }

            /// An empty one.
            pub fn of_kind(kind: &str) -> Option<Self> {
                [$(Self::$kind(Default::default())),*].into_iter().find(|empty| empty.kind() == kind)
            }

            pub fn kind(&self) -> &'static str {
                match self { $(Self::$kind(_) => $module::$kind::KIND),* }
            }

            pub fn fixed_weight(&self) -> u64 {
                match self { $(Self::$kind(_) => $module::$kind::FIXED_WEIGHT),* }
            }

            pub fn growth(&self) -> Growth {
                match self { $(Self::$kind(_) => $module::$kind::GROWTH),* }
            }

            /// Becomes like `other`, in the box that it has. A derived `clone_from` would make a new one.
            pub fn copy(&mut self, other: &Self) {
                match (self, other) {
                    $((Self::$kind(state), Self::$kind(other)) => state.clone_from(other),)*
                    (own, other) => *own = other.clone(),
                }
            }

            #[inline(always)]
            pub fn prefetch(&self) {
                match self { $(Self::$kind(state) => $crate::model::cache::prefetch::<$module::$kind>(state)),* }
            }

            pub fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
                match self { $(Self::$kind(state) => state.add(entry, rules)),* }
            }

            pub fn hold(&mut self, stretch: Stretch) {
                match self { $(Self::$kind(state) => state.hold(stretch)),* }
            }

            pub fn merge(&mut self, later: &Self, rules: &Rules) {
                match (self, later) {
                    $((Self::$kind(state), Self::$kind(later)) => state.merge(later, rules),)*
                    _ => unreachable!("the cells of one calculator are alike"),
                }
            }

            pub fn read(&self, statistic: Statistic, rules: &Rules) -> $crate::model::json::Json<'static> {
                match self { $(Self::$kind(state) => state.read(statistic, rules)),* }
            }

            pub fn share(&self) -> $crate::model::json::Json<'static> {
                match self { $(Self::$kind(state) => state.share()),* }
            }

            /// Another of its own kind.
            pub fn read_shared(&self, json: &$crate::model::json::Json<'_>) -> Option<Self> {
                match self { $(Self::$kind(_) => $module::$kind::from_shared(json).map(|state| Self::$kind(state.into()))),* }
            }

            pub fn reorder(&mut self, order: &$crate::model::json::Json<'_>) {
                match self { $(Self::$kind(state) => state.reorder(order)),* }
            }

            pub fn gathered(&self) -> u64 {
                match self { $(Self::$kind(state) => state.gathered()),* }
            }

            pub fn is_truncated(&self) -> bool {
                match self { $(Self::$kind(state) => state.is_truncated()),* }
            }

            pub fn is_stale(&self) -> bool {
                match self { $(Self::$kind(state) => state.is_stale()),* }
            }

            pub fn count(&self) -> Option<u64> {
                match self { $(Self::$kind(state) => state.count()),* }
            }

            pub fn encode(&self, out: &mut Vec<u8>) {
                match self { $(Self::$kind(state) => rmp_serde::encode::write(out, state)),* }
                    .expect("a Vec takes every write");
            }

            /// Another of its own kind, off the front of `bytes`.
            pub fn decode(&self, bytes: &mut &[u8]) -> Result<Self, rmp_serde::decode::Error> {
                match self { $(Self::$kind(_) => rmp_serde::from_read(bytes).map(Self::$kind)),* }
            }
        }
    };
}
