//! With many aggregates or groups, a message finds its own out of the cache, and would wait for one line after another.

const LINE_BYTES: usize = 64;
const NEAREST_CACHE: i32 = 0;

/// Asks for all the lines of `value` at once.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    // It need not start where a line does.
    for line in 0..(start.addr() % LINE_BYTES + size_of_val(value)).div_ceil(LINE_BYTES) {
        branches::prefetch_read_data::<u8, NEAREST_CACHE>(start.wrapping_add(line * LINE_BYTES));
    }
}
