//! The rules against a model of a broker, in each of the ways in which real ones number and resend.

use std::collections::VecDeque;

use fastrand::Rng;

use super::*;
use crate::model::message::{Message, Payload};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Numbering {
    Sequence,
    LowestFree,
    /// Each connection numbers all that it sends from 1.
    Anew,
    /// The same from a random id.
    Random,
}

#[derive(Clone, Copy)]
struct Sent {
    id: u16,
    number: usize,
    has_dup: bool,
}

struct Run {
    numbering: Numbering,
    sets_dup: bool,
    is_unique: bool,
    random: Rng,
    table: Redeliveries,
    now: Millis,
    last_id: u16,
    unacknowledged: Vec<Sent>,
    wire: VecDeque<Sent>,
    /// Acknowledgements on their way.
    answers: VecDeque<u16>,
    /// How often each message has counted.
    counted: Vec<u32>,
    doubts: u32,
}

impl Run {
    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id % u16::MAX + 1;
        let is_free = |id: &u16| self.unacknowledged.iter().all(|sent| sent.id != *id);
        if self.numbering == Numbering::LowestFree { (1..).find(is_free).unwrap() } else { self.last_id }
    }

    fn send(&mut self) {
        while self.unacknowledged.len() < 20 && self.random.u8(..8) > 0 {
            let sent = Sent { id: self.next_id(), number: self.counted.len(), has_dup: false };
            self.counted.push(0);
            self.unacknowledged.push(sent);
            self.wire.push_back(sent);
        }
    }

    fn receive(&mut self, most: usize) {
        for Sent { id, number, has_dup } in self.wire.drain(..most.min(self.wire.len())).collect::<Vec<_>>() {
            let payload = (number * usize::from(self.is_unique)).to_le_bytes();
            let mark = Mark::of(id, &Message::live(Some("a"), Payload::Bytes(&payload)));
            let is_judged = has_dup || self.table.is_watchful(self.now);
            let verdict = if is_judged { self.table.judge(mark, has_dup, self.now) } else { Verdict::NEW };
            if !verdict.is_repeat {
                self.table.insert(mark);
                self.counted[number] += 1;
            }
            let case = (self.numbering, self.sets_dup, self.is_unique);
            let is_right = self.counted[number] == 1;
            assert!(
                is_right || !verdict.is_sure || self.counted[number] > 1 && verdict.is_repeat,
                "{case:?}: {verdict:?} for {id}, which has counted {} times",
                self.counted[number]
            );
            self.doubts += u32::from(!verdict.is_sure);
            self.answers.push_back(id);
        }
    }

    fn deliver_answers(&mut self, most: usize, with_ping: bool) {
        for id in self.answers.drain(..most.min(self.answers.len())) {
            self.unacknowledged.retain(|sent| sent.id != id);
        }
        if let Some((latest, settles)) = self.table.review(self.answers.len() as u64, self.now).filter(|_| with_ping) {
            self.table.confirm(latest, settles);
        }
    }

    fn reconnect(&mut self) {
        let mut bytes = Vec::new();
        self.table.save(&mut bytes).unwrap();
        self.table = Redeliveries::load(&mut io::Cursor::new(bytes), true).unwrap();
        self.table.resume(self.now);
        let first = match self.numbering {
            Numbering::Anew => Some(0),
            Numbering::Random => Some(self.random.u16(..)),
            Numbering::Sequence | Numbering::LowestFree => None,
        };
        self.last_id = first.unwrap_or(self.last_id);
        for at in 0..self.unacknowledged.len() {
            let id = if first.is_some() { self.next_id() } else { self.unacknowledged[at].id };
            self.unacknowledged[at] = Sent { id, has_dup: self.sets_dup, ..self.unacknowledged[at] };
        }
        (self.wire, self.answers) = (self.unacknowledged.iter().copied().collect(), VecDeque::new());
    }

    fn flow(&mut self) {
        self.send();
        let (messages, answers, with_ping) =
            (self.random.usize(1..20), self.random.usize(1..20), self.random.u8(..4) == 0);
        self.receive(messages);
        self.deliver_answers(answers, with_ping);
        self.now += 10;
    }
}

/// Returns how many messages were lost, doubled and doubted.
fn run(numbering: Numbering, sets_dup: bool, is_unique: bool, is_clean: bool, seed: u64) -> (usize, usize, u32) {
    let mut run = Run {
        numbering,
        sets_dup,
        is_unique,
        random: Rng::with_seed(seed),
        table: Redeliveries::default(),
        now: 0,
        last_id: 0,
        unacknowledged: Vec::new(),
        wire: VecDeque::new(),
        answers: VecDeque::new(),
        counted: Vec::new(),
        doubts: 0,
    };
    (0..20).for_each(|_| run.flow());
    run.deliver_answers(usize::MAX, true);
    for _ in 0..30 {
        (0..run.random.u8(..12)).for_each(|_| run.flow());
        if is_clean {
            run.deliver_answers(usize::MAX, true);
        }
        run.send();
        run.reconnect();
    }
    run.receive(usize::MAX);
    let count = |wanted: fn(&&u32) -> bool| run.counted.iter().filter(wanted).count();
    (count(|&&times| times == 0), count(|&&times| times > 1), run.doubts)
}

const ALL: [Numbering; 4] = [Numbering::Sequence, Numbering::LowestFree, Numbering::Anew, Numbering::Random];

#[test]
fn what_can_be_known_is_exact_and_the_rest_counts_and_is_doubted() {
    for (numbering, seed) in ALL.into_iter().flat_map(|numbering| (0..12).map(move |seed| (numbering, seed))) {
        for (sets_dup, is_unique) in [(true, true), (true, false), (false, true), (false, false)] {
            let case = format!("{numbering:?}, DUP {sets_dup}, unique {is_unique}, seed {seed}");
            assert_eq!(run(numbering, sets_dup, is_unique, true, seed), (0, 0, 0), "stops, {case}");
            let (lost, doubled, doubts) = run(numbering, sets_dup, is_unique, false, seed);
            match (numbering, is_unique) {
                (_, true) => assert_eq!((lost, doubled), (0, 0), "{case}"),
                (Numbering::Sequence, _) => assert_eq!((lost, doubled, doubts > 0), (0, 0, !sets_dup), "{case}"),
                _ => assert!(lost == 0 && doubled > 0, "{case}: {lost} lost, {doubled} doubled"),
            }
        }
    }
}

#[test]
fn a_broker_that_goes_back_to_its_last_save_is_doubted() {
    let mark = |id, value: u8| Mark::of(id, &Message::live(Some("a"), Payload::Bytes(&[value])));
    for value in [0, 1] {
        let mut table = Redeliveries::default();
        (1..100).for_each(|id| table.insert(mark(id, 0)));
        table.confirm(0, true);
        table.break_off(true);
        table.resume(0);
        assert_eq!(table.judge(mark(50, value), false, 0), Verdict::DOUBTFUL);
    }
}

/// The verdicts on a resending of the last `depth` of `count` messages, none of them confirmed, and on one new message.
fn resend(table: &mut Redeliveries, count: u64, depth: u64, is_unique: bool) -> Vec<Verdict> {
    let mark = |number: u64| {
        let payload = (number * u64::from(is_unique)).to_le_bytes();
        Mark::of((number % u64::from(u16::MAX) + 1) as u16, &Message::live(Some("a"), Payload::Bytes(&payload)))
    };
    (table.marks.end()..count).for_each(|number| table.insert(mark(number)));
    table.resume(0);
    let judge = |number| {
        let verdict = table.judge(mark(number), true, 0);
        if !verdict.is_repeat {
            table.insert(mark(number));
        }
        verdict
    };
    (count - depth..=count).map(judge).collect()
}

#[test]
fn a_broker_that_is_far_behind_with_acknowledgements_is_exact_or_doubted() {
    for is_unique in [true, false] {
        let mut verdicts = resend(&mut Redeliveries::default(), 50_000, 40_000, is_unique);
        assert_eq!(verdicts.pop(), Some(Verdict::NEW));
        assert!(verdicts.iter().all(|verdict| *verdict == Verdict::repeat(true)), "unique {is_unique}");

        let verdicts = resend(&mut Redeliveries::default(), 100_000, 70_000, is_unique);
        assert!(verdicts[..70_000].iter().all(|it| it.is_repeat || !it.is_sure), "unique {is_unique}");
    }
}

#[test]
fn id_1_is_proof_from_a_broker_that_has_gone_on_with_its_numbers() {
    for is_known in [true, false] {
        let mut table = Redeliveries::default();
        if is_known {
            resend(&mut table, 100, 0, false);
        }
        for count in (1..=13).map(|step| step * 5_000) {
            (table.marks.end()..count).for_each(|at| {
                table.insert(Mark::of(at as u16 + 1, &Message::live(Some("a"), Payload::Bytes(&[0; 8]))))
            });
            table.confirm(0, true);
        }
        let expected = if is_known { Verdict::repeat(true) } else { Verdict::DOUBTFUL };
        assert_eq!(resend(&mut table, 65_540, 5, false)[0], expected);
    }
}
