//! What one reading means, given all that its counter remembers.

use smallvec::SmallVec;

use super::{Counter, Doubt, Earlier, Reading, Rise, Verdict, pace::LEEWAY};
use crate::{
    model::{outcome::Misreading, time::Timestamp},
    plan::CounterRules,
};

/// A fall of less than the baseline divided by this is jitter.
const JITTER_DIVISOR: f64 = 10.0;
/// So many rises below the baseline, with no fall between, show a meter that was restored from an older reading.
const RISES_OF_A_RESTORED_METER: u8 = 3;
/// For so many rises after a leap, a return to where the meter was shows that the leap was a fault.
const RISES_AFTER_A_LEAP: u8 = 8;
/// Devices send a wrong reading several times, so a rise of this many times the pace is not borne out by repeats.
const ENORMOUS: f64 = 1000.0;
const REPEATS_OF_A_SPIKE: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Move {
    Plain,
    /// A wrap, a restart, a resumption, or a rise that was in doubt.
    Leap,
}

pub struct Judge<'a> {
    counter: &'a mut Counter,
    base: Reading,
    now: Reading,
    after_spike: bool,
    open_from: Timestamp,
    rules: CounterRules,
    verdicts: SmallVec<[Verdict; 3]>,
}

impl<'a> Judge<'a> {
    pub fn verdicts(
        counter: &'a mut Counter,
        (base, now): (Reading, Reading),
        open_from: Timestamp,
        rules: CounterRules,
    ) -> SmallVec<[Verdict; 3]> {
        let after_spike = std::mem::take(&mut counter.after_spike);
        let mut judge = Judge { counter, base, now, after_spike, open_from, rules, verdicts: SmallVec::new() };
        judge.take();
        judge.verdicts
    }

    fn take(&mut self) {
        if let Doubt::High { at, repeats } = self.counter.doubt {
            if self.follows(at) {
                return self.bear_out(at, repeats);
            }
            self.set_aside(Misreading::Spike, Doubt::None);
        }
        match self.counter.earlier.filter(|earlier| self.returns_to(earlier)) {
            Some(earlier) => self.go_back(earlier),
            None if self.now.value >= self.base.value => self.rise(),
            None => self.fall(),
        }
    }

    fn follows(&self, high: Reading) -> bool {
        let further = self.now.value - high.value;
        (0.0..=LEEWAY * (high.value - self.base.value)).contains(&further) && self.is_plausible(further)
    }

    fn bear_out(&mut self, high: Reading, repeats: u8) {
        let (now, leap) = (self.now, high.value - self.base.value);
        let is_enormous = leap > ENORMOUS * self.counter.pace.rise_in(high.time - self.base.time);
        if now.value == high.value && is_enormous && repeats < REPEATS_OF_A_SPIKE {
            self.counter.doubt = Doubt::High { at: high, repeats: repeats + 1 };
            return;
        }
        self.believe(high, leap, leap, Move::Leap);
        self.believe(now, now.value - high.value, now.value - high.value, Move::Plain);
    }

    fn rise(&mut self) {
        let (rise, pace) = (self.now.value - self.base.value, self.counter.pace);
        if self.is_plausible(rise) && pace.is_trusted() && !pace.allows(rise, self.elapsed()) {
            self.counter.doubt = Doubt::High { at: self.now, repeats: 0 };
            return;
        }
        self.book(rise, rise, Move::Plain);
        self.review_restart(rise);
    }

    fn fall(&mut self) {
        let (base, now) = (self.base.value, self.now.value);
        // Below 0 where the fall is within the share that jitter may take.
        let excess = (base - now) * JITTER_DIVISOR - base.abs();
        let low = Doubt::Low { at: now, rises: 0, risen: 0.0 };
        let is_refuted =
            |earlier: &Earlier| self.refutes_last_rise(earlier) || excess >= 0.0 && self.undoes_spike(earlier);
        if let Some(earlier) = self.counter.earlier.filter(is_refuted) {
            return self.go_back(earlier);
        }
        let doubt = match self.counter.doubt {
            Doubt::Fallen(at) if now < at.value => Doubt::Fallen(self.now),
            same @ (Doubt::Fallen(Reading { value: at, .. }) | Doubt::Low { at, .. }) if now == at => same,
            Doubt::Fallen(at) if excess > 0.0 => return self.settle_fall(at),
            Doubt::Fallen(_) => low,
            Doubt::Low { at, rises, risen } if now > at => {
                let risen = risen + if self.is_plausible(now - at) { now - at } else { 0.0 };
                if rises + 1 >= RISES_OF_A_RESTORED_METER {
                    return self.believe(self.now, risen, risen, Move::Leap);
                }
                Doubt::Low { at: now, rises: rises + 1, risen }
            }
            _ => match self.wrapped_rise() {
                Some(rise) => return self.book(rise, rise, Move::Leap),
                None if excess < 0.0 => low,
                None if self.rules.resets => return self.book(now.max(0.0), 0.0, Move::Leap),
                None => Doubt::Fallen(self.now),
            },
        };
        self.set_aside(Misreading::Low, doubt);
    }

    fn wrapped_rise(&self) -> Option<f64> {
        let (range, pace) = (self.rules.wraps?, self.counter.pace);
        let rise = self.now.value - self.base.value + range;
        let fits = pace.allows(rise, self.elapsed()) || !pace.is_trusted() && rise < range / 2.0;
        (rise >= 0.0 && fits).then_some(rise)
    }

    /// The meter fell far, to `low`, and now rises. It has either started again from 0, or goes on from there.
    fn settle_fall(&mut self, low: Reading) {
        let (pace, now) = (self.counter.pace, self.now);
        let (rise, is_nearer_zero) = (now.value - low.value, low.value <= self.base.value / 2.0);
        let has_restarted = match (pace.is_known(), is_nearer_zero) {
            (false, _) => true,
            (true, true) if !pace.is_trusted() => true,
            (true, true) => pace.allows(low.value, low.time - self.base.time) && pace.allows(now.value, self.elapsed()),
            (true, false) => low.value <= pace.rise_in(low.time - self.base.time),
        };
        if has_restarted {
            self.book(now.value.max(0.0), rise, Move::Leap);
            let earlier = self.counter.earlier.as_mut().filter(|_| !pace.is_known() && !is_nearer_zero);
            earlier.into_iter().for_each(|earlier| earlier.unproven = low.value);
        } else if pace.allows(rise, now.time - low.time) && self.is_plausible(rise) {
            self.believe(now, rise, rise, Move::Leap);
        } else {
            self.set_aside(Misreading::Low, Doubt::Low { at: now.value, rises: 0, risen: 0.0 });
        }
    }

    /// With a pace at last, a restart to a high reading may turn out to have been none.
    fn review_restart(&mut self, rise: f64) {
        let Some(earlier) = self.counter.earlier.as_mut().filter(|_| rise > 0.0) else { return };
        let unproven = std::mem::take(&mut earlier.unproven);
        if earlier.open >= unproven && !self.counter.pace.allows(unproven, 0) {
            earlier.open -= unproven;
            self.take_back(unproven);
        }
    }

    /// Whether the meter is back where it was before a leap.
    fn returns_to(&self, earlier: &Earlier) -> bool {
        let (back, step) = (self.now.value - earlier.reading.value, self.now.value - self.base.value);
        if earlier.rises_left == 0 || back < 0.0 || !self.is_plausible(back) {
            return false;
        }
        let pace = if earlier.pace.is_known() { earlier.pace } else { self.counter.pace };
        let is_near = back * LEEWAY <= step.abs() || pace.allows(back, self.now.time - earlier.reading.time);
        if earlier.reading.value <= self.base.value {
            // A reading that the pace could reach from 0 may be a restart.
            return is_near && back < -step && !pace.allows(self.now.value, self.elapsed());
        }
        let was_one_reading = earlier.rises_left == RISES_AFTER_A_LEAP && earlier.booked_at == self.base.time;
        let is_sudden = if earlier.pace.is_trusted() {
            step > pace.rise_in(self.elapsed()) * if was_one_reading && self.rules.resets { 2.0 } else { LEEWAY }
        } else {
            pace.is_known() && !pace.allows(step, self.elapsed()) || back > 0.0 && back * LEEWAY * LEEWAY <= step
        };
        is_near && is_sudden
    }

    /// Whether this is the second reading in a row that lies between the baseline and the one before.
    fn refutes_last_rise(&self, earlier: &Earlier) -> bool {
        let lies_between = |first: f64| (earlier.reading.value..=self.now.value).contains(&first);
        match self.counter.doubt {
            Doubt::Low { at, .. } => lies_between(at) && earlier.closed == 0.0,
            Doubt::Fallen(at) => {
                let step = earlier.pace.rise_in(at.time - self.base.time).max(self.now.value - at.value);
                lies_between(at.value) && step > 0.0 && at.value > LEEWAY * step
            }
            Doubt::None | Doubt::High { .. } => false,
        }
    }

    /// Whether the meter is back where it was before a huge rise, which was booked for want of a trusted pace.
    fn undoes_spike(&self, &Earlier { reading, pace, .. }: &Earlier) -> bool {
        let (back, leap) = (self.now.value - reading.value, self.base.value - reading.value);
        let is_near = if pace.is_known() {
            pace.allows(back, self.now.time - reading.time) && !pace.allows(leap, self.base.time - reading.time)
        } else {
            !self.rules.resets && back * JITTER_DIVISOR <= reading.value && back * LEEWAY * LEEWAY <= leap
        };
        back >= 0.0 && is_near && !pace.allows(self.now.value, self.elapsed())
    }

    fn go_back(&mut self, earlier: Earlier) {
        self.take_back(earlier.open);
        let amount = (self.now.value - earlier.reading.value - earlier.closed).max(0.0);
        self.verdicts.push(Verdict::Book(Rise { amount, from: self.base.time, to: self.now.time }));
        *self.counter = Counter { baseline: Some(self.now), pace: earlier.pace, ..Counter::default() };
    }

    fn take_back(&mut self, amount: f64) {
        let rise = Rise { amount: -amount, from: self.now.time, to: self.now.time };
        self.verdicts.extend([Verdict::Book(rise), Verdict::SetAside(Misreading::Refuted)]);
    }

    /// Believes the reading, unless `amount` is over `max_increase`.
    fn book(&mut self, amount: f64, seen: f64, how: Move) {
        if self.is_plausible(amount) {
            return self.believe(self.now, amount, seen, how);
        }
        if self.after_spike {
            self.believe(self.now, 0.0, 0.0, Move::Leap);
        }
        self.counter.after_spike = !self.after_spike;
        self.verdicts.push(Verdict::SetAside(Misreading::OverMaxIncrease));
    }

    /// Makes `reading` the baseline. `seen` is the part of `amount` that tells of the pace.
    fn believe(&mut self, reading: Reading, amount: f64, seen: f64, how: Move) {
        let (base, counter) = (std::mem::replace(&mut self.base, reading), &mut *self.counter);
        if amount > 0.0 || how == Move::Leap {
            let rises_left = if how == Move::Leap { RISES_AFTER_A_LEAP } else { 0 };
            let fresh = Earlier {
                reading: base,
                pace: counter.pace,
                open: 0.0,
                closed: 0.0,
                booked_at: 0,
                rises_left,
                unproven: 0.0,
            };
            let mut earlier = match counter.earlier {
                Some(earlier) if how == Move::Leap && earlier.rises_left == RISES_AFTER_A_LEAP => earlier,
                Some(earlier) if how == Move::Plain && earlier.rises_left > 1 => {
                    Earlier { rises_left: earlier.rises_left - 1, ..earlier }
                }
                _ => fresh,
            };
            let reaches_closed = self.rules.interpolates && base.time < self.open_from;
            *(if reaches_closed { &mut earlier.closed } else { &mut earlier.open }) += amount;
            counter.earlier = Some(Earlier { booked_at: self.now.time, ..earlier });
        }
        counter.pace.learn(seen, reading.time - base.time);
        (counter.baseline, counter.doubt) = (Some(reading), Doubt::None);
        self.verdicts.push(Verdict::Book(Rise { amount, from: base.time, to: reading.time }));
    }

    fn set_aside(&mut self, why: Misreading, doubt: Doubt) {
        self.counter.doubt = doubt;
        self.verdicts.push(Verdict::SetAside(why));
    }

    fn is_plausible(&self, rise: f64) -> bool {
        rise.is_finite() && self.rules.max_increase.is_none_or(|most| rise <= most)
    }

    fn elapsed(&self) -> i64 {
        self.now.time - self.base.time
    }
}
