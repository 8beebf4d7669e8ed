//! A group's members by position, with the statistics of each branch.
//!
//! Statistics are never updated by subtraction, which would drift, and cannot undo a minimum. They are merged afresh up
//! a binary tree, in which only the branches that changed are worked out again. A branch forks at the highest bit in
//! which its positions differ. So its shape depends on them alone, and its statistics need not be stored.

use crate::engine::{
    budget::Budget,
    calculator::{Calculator, Cell, Input},
    group::Last,
};

/// A branch with no more members than this does not fork.
const TWIG: usize = 8;

pub struct Member {
    pub position: u64,
    pub inputs: Box<[Input<'static>]>,
    /// Its kept properties, once a newer member has come, as far as there is room to spare.
    pub earlier: Option<Box<Last>>,
}

#[derive(Default)]
pub struct Tree {
    shape: Shape,
    summary: Cell,
    is_summed: bool,
}

enum Shape {
    Twig(Vec<Member>),
    Fork { bit: u8, members: u32, any_position: u64, halves: Box<[Tree; 2]> },
}

impl Default for Shape {
    fn default() -> Self {
        Shape::Twig(Vec::new())
    }
}

fn side(position: u64, bit: u8) -> usize {
    (position >> bit & 1) as usize
}

impl Tree {
    fn of(shape: Shape) -> Self {
        Tree { shape, ..Tree::default() }
    }

    pub fn len(&self) -> usize {
        match &self.shape {
            Shape::Twig(members) => members.len(),
            Shape::Fork { members, .. } => *members as usize,
        }
    }

    /// The twig that `position` leads to.
    fn twig(&self, position: u64) -> &[Member] {
        match &self.shape {
            Shape::Twig(members) => members,
            Shape::Fork { bit, halves, .. } => halves[side(position, *bit)].twig(position),
        }
    }

    pub fn get(&self, position: u64) -> Option<&Member> {
        self.twig(position).iter().find(|member| member.position == position)
    }

    pub fn oldest(&self) -> Option<&Member> {
        self.twig(0).first()
    }

    /// Its inputs must stay as they are.
    pub fn newest(&mut self) -> Option<&mut Member> {
        match &mut self.shape {
            Shape::Twig(members) => members.last_mut(),
            Shape::Fork { halves, .. } => halves[1].newest(),
        }
    }

    /// `member` comes after all others.
    pub fn push(&mut self, member: Member) {
        let position = member.position;
        let older = match &self.shape {
            Shape::Twig(members) => members.first().filter(|_| members.len() == TWIG).map(|first| first.position),
            Shape::Fork { bit, any_position, .. } => Some(*any_position).filter(|any| (any ^ position) >> bit > 1),
        };
        if let Some(older) = older {
            self.fork((older ^ position).ilog2() as u8, position);
        }
        self.is_summed = false;
        match &mut self.shape {
            Shape::Twig(members) => members.push(member),
            Shape::Fork { members, halves, .. } => {
                *members += 1;
                halves[1].push(member);
            }
        }
    }

    /// To make room for `position`, which has `bit` set.
    fn fork(&mut self, bit: u8, position: u64) {
        let (members, mut older) = (self.len() as u32, std::mem::take(self));
        let mut newer = Vec::new();
        if let Shape::Twig(twig) = &mut older.shape {
            newer.extend(twig.drain(twig.partition_point(|member| side(member.position, bit) == 0)..));
            older.is_summed = false;
        }
        let halves = Box::new([older, Tree::of(Shape::Twig(newer))]);
        self.shape = Shape::Fork { bit, members, any_position: position, halves };
    }

    pub fn remove(&mut self, position: u64) -> Option<Member> {
        self.is_summed = false;
        let (members, halves, side) = match &mut self.shape {
            Shape::Twig(twig) => return twig.iter().position(|it| it.position == position).map(|at| twig.remove(at)),
            Shape::Fork { bit, members, halves, .. } => (members, halves, side(position, *bit)),
        };
        let member = halves[side].remove(position)?;
        *members -= 1;
        if halves[side].len() == 0 {
            *self = std::mem::take(&mut halves[1 - side]);
        } else if let [Tree { shape: Shape::Twig(older), .. }, Tree { shape: Shape::Twig(newer), .. }] = &mut **halves
            && *members as usize <= TWIG
        {
            older.reserve_exact(newer.len());
            older.append(newer);
            self.shape = Shape::Twig(std::mem::take(older));
        }
        Some(member)
    }

    /// From the oldest on.
    pub fn each(&self, visit: &mut dyn FnMut(&Member)) {
        match &self.shape {
            Shape::Twig(members) => members.iter().for_each(visit),
            Shape::Fork { halves, .. } => halves.iter().for_each(|half| half.each(visit)),
        }
    }

    pub fn change_each(&mut self, change: &mut dyn FnMut(&mut Member)) {
        (self.summary, self.is_summed) = Default::default();
        match &mut self.shape {
            Shape::Twig(members) => members.iter_mut().for_each(change),
            Shape::Fork { halves, .. } => halves.iter_mut().for_each(|half| half.change_each(change)),
        }
    }

    pub fn summary(&mut self, calculator: &Calculator) -> Cell {
        // Lists in every branch would take the members' memory many times over.
        if !calculator.gathers() && self.len() > TWIG {
            std::hint::black_box(self.fetch());
            return self.summed(calculator).clone();
        }
        let (mut cell, mut unlimited) = (calculator.empty().clone(), Budget::new(u64::MAX));
        self.each(&mut |member| calculator.add(&mut cell, &member.inputs, &mut unlimited));
        cell
    }

    /// Reads a little of all that `summed` is about to need. Here the cache misses overlap, and there they would not.
    fn fetch(&self) -> u64 {
        let below = match &self.shape {
            _ if self.is_summed => 0,
            Shape::Twig(members) => members.iter().flat_map(|it| &it.inputs).filter_map(Input::get).count() as u64,
            Shape::Fork { halves, .. } => halves[0].fetch() + halves[1].fetch(),
        };
        below + self.summary.gathered()
    }

    fn summed(&mut self, calculator: &Calculator) -> &Cell {
        if !std::mem::replace(&mut self.is_summed, true) {
            match &mut self.shape {
                Shape::Twig(members) => {
                    self.summary.copy(calculator.empty());
                    let mut unlimited = Budget::new(u64::MAX);
                    members.iter().for_each(|it| calculator.add(&mut self.summary, &it.inputs, &mut unlimited));
                }
                Shape::Fork { halves, .. } => {
                    self.summary.copy(halves[0].summed(calculator));
                    calculator.merge(&mut self.summary, halves[1].summed(calculator));
                }
            }
        }
        &self.summary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(tree: &Tree) -> String {
        match &tree.shape {
            Shape::Twig(members) => format!("{:?}", members.iter().map(|it| it.position).collect::<Vec<_>>()),
            Shape::Fork { bit, members, halves, .. } => {
                format!("({bit} {members} {:?})", halves.each_ref().map(outline))
            }
        }
    }

    #[test]
    fn its_shape_depends_on_its_positions_alone() {
        let member = |position| Member { position, inputs: Box::default(), earlier: None };
        let (mut random, mut tree, mut positions) = (fastrand::Rng::with_seed(1), Tree::default(), Vec::new());
        for position in 0..3000 {
            tree.push(member(position));
            positions.push(position);
            while positions.len() > [100, 3, 40][position as usize / 500 % 3] {
                let gone = positions.remove(random.usize(..positions.len()));
                assert_eq!(tree.remove(gone).map(|it| it.position), Some(gone));
            }
            let mut afresh = Tree::default();
            positions.iter().for_each(|&position| afresh.push(member(position)));
            assert_eq!(outline(&tree), outline(&afresh));
            assert!(positions.iter().all(|&position| tree.get(position).is_some()));
        }
    }
}
