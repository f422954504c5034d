//! Chooses which variants to try when there may be no time for all.
//!
//! Variants that differ in few parameters, and by little, tend to be alike in speed. So an untried
//! one is expected to do as the tried ones near it did, and the most promising come first.

use std::collections::VecDeque;

use itertools::Itertools;

use crate::stats::mean;

/// Until this many have been tried, all are drawn at random.
const RANDOM_AT_FIRST: usize = 16;
/// After that, one in this many still is, so that a good region far away can be found.
const RANDOM_ONE_IN: usize = 8;
/// What a result tells about another variant falls by this factor with each parameter that differs,
const OTHER_VALUE: f64 = 0.3;
/// and by this one with each value that lies between the two values.
const FURTHER_VALUE: f64 = 0.6;
/// With nothing tried near it, a variant is expected to be average. This is the weight of that guess.
const GUESS: f64 = 0.01;

struct Candidate {
    /// Its index in the list that the explorer was given.
    index: usize,
    /// The weights of the results so far, and their weighted sum.
    weights: f64,
    merits: f64,
}

impl Candidate {
    fn new(index: usize) -> Self {
        Self { index, weights: 0.0, merits: 0.0 }
    }

    fn learn(&mut self, weight: f64, merit: f64) {
        self.weights += weight;
        self.merits += weight * merit;
    }
}

/// The variants that have not been offered yet, and what the others have shown about them.
pub struct Explorer {
    points: Vec<Vec<usize>>,
    /// In random order.
    untried: VecDeque<Candidate>,
    /// Of those that have been tried, with their indices.
    merits: Vec<(usize, f64)>,
}

impl Explorer {
    /// An explorer of variants, each of which is the positions of its values in their parameters' lists.
    pub fn new(points: Vec<Vec<usize>>, seed: u64) -> Self {
        let mut untried = (0..points.len()).map(Candidate::new).collect::<VecDeque<_>>();
        fastrand::Rng::with_seed(seed).shuffle(untried.make_contiguous());
        Self { points, untried, merits: Vec::new() }
    }

    /// Adds a variant, which gets the next index. It is the last to be offered at random.
    pub fn add(&mut self, point: Vec<usize>) {
        let mut candidate = Candidate::new(self.points.len());
        for &(tried, merit) in &self.merits {
            candidate.learn(likeness(&point, &self.points[tried]), merit);
        }
        self.untried.push_front(candidate);
        self.points.push(point);
    }

    /// The variants that have not been offered, in random order.
    pub fn untried(&self) -> impl ExactSizeIterator<Item = usize> {
        self.untried.iter().rev().map(|candidate| candidate.index)
    }

    /// The next variants to try, the most promising first. If they are the last, they keep their order.
    pub fn offer(&mut self, count: usize) -> Vec<usize> {
        if count >= self.untried.len() {
            return self.untried.drain(..).map(|candidate| candidate.index).sorted().collect();
        }
        let random = if self.merits.len() < RANDOM_AT_FIRST { count } else { count / RANDOM_ONE_IN };
        let average = mean(self.merits.iter().map(|&(_, merit)| merit)).unwrap_or(0.0);
        let promise = |of: &Candidate| (of.merits + GUESS * average) / (of.weights + GUESS);
        let best = self.untried.iter().k_largest_by(count - random, |a, b| promise(a).total_cmp(&promise(b)));
        let offered =
            best.map(|candidate| candidate.index).chain(self.untried()).unique().take(count).collect_vec();
        self.untried.retain(|candidate| !offered.contains(&candidate.index));
        offered
    }

    /// Takes note of a variant's speed, which is 0 if it failed.
    pub fn learn(&mut self, index: usize, speed: f64) {
        // One fast neighbour says more than several slow ones.
        let merit = speed.powi(4);
        self.merits.push((index, merit));
        self.untried.retain(|candidate| candidate.index != index);
        for candidate in &mut self.untried {
            candidate.learn(likeness(&self.points[candidate.index], &self.points[index]), merit);
        }
    }
}

fn likeness(a: &[usize], b: &[usize]) -> f64 {
    let of_parameter = |(a, b): (&usize, &usize)| match a.abs_diff(*b) {
        0 => 1.0,
        apart => OTHER_VALUE * FURTHER_VALUE.powi(apart as i32 - 1),
    };
    a.iter().zip(b).map(of_parameter).product()
}
