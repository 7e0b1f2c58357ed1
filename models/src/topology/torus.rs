//! Leaves on a periodic grid of three dimensions. A route takes the axes in order, each the shorter way round.

use super::{Hop, Wiring};
use crate::grid::Grid;

const AXES: usize = 3;

pub struct Torus {
    rings: [Ring; AXES],
    /// Of each switch, so that a route takes no division.
    coordinates: Vec<[u32; AXES]>,
}

/// The switches along one axis.
#[derive(Clone, Copy)]
struct Ring {
    axis: u32,
    side: u32,
    /// Between the numbers of two neighbours.
    stride: u32,
}

impl Ring {
    /// Whether the shorter way is upwards, and its length. Of two equal ways, the one that does not wrap is
    /// taken, which keeps a ring of two to one trunk.
    #[inline]
    fn way(self, from: u32, to: u32) -> (bool, u32) {
        let straight = from.abs_diff(to);
        if 2 * straight <= self.side { (from < to, straight) } else { (from > to, self.side - straight) }
    }

    /// From a switch at `place` on the ring; and the place that it leads to. A trunk is numbered after the switch
    /// that it leaves upwards.
    #[inline]
    fn hop(self, switch: u32, place: u32, upwards: bool) -> (Hop, u32) {
        let next = match upwards {
            true if place + 1 == self.side => 0,
            true => place + 1,
            false => place.checked_sub(1).unwrap_or(self.side - 1),
        };
        let to = switch - place * self.stride + next * self.stride;
        (Hop::new(if upwards { switch } else { to } * AXES as u32 + self.axis, switch, to), next)
    }
}

impl Torus {
    pub fn new(leaves: u32) -> Self {
        let sides = Grid::new(leaves, AXES as u8).sides();
        let rings: [Ring; AXES] = std::array::from_fn(|axis| Ring {
            axis: axis as u32,
            side: sides[axis],
            stride: sides[..axis].iter().product(),
        });
        let coordinates = (0..leaves).map(|leaf| rings.map(|ring| leaf / ring.stride % ring.side)).collect();
        Self { rings, coordinates }
    }
}

impl Wiring for Torus {
    fn switch_count(&self) -> u32 {
        self.coordinates.len() as u32
    }

    fn trunk_count(&self) -> u64 {
        (self.coordinates.len() * AXES) as u64
    }

    fn exits(&self, at: u32) -> Vec<Hop> {
        let mut exits = Vec::new();
        for (ring, place) in self.rings.into_iter().zip(self.coordinates[at as usize]) {
            let ways: &[bool] = match ring.side {
                1 => &[],
                2 => &[place == 0],
                _ => &[true, false],
            };
            exits.extend(ways.iter().map(|&upwards| ring.hop(at, place, upwards).0));
        }
        exits
    }

    #[inline]
    fn route(&self, from: u32, to: u32, hops: &mut Vec<Hop>) -> bool {
        let (mut at, [start, end]) = (from, [from, to].map(|switch| self.coordinates[switch as usize]));
        for (axis, ring) in self.rings.iter().enumerate() {
            let (mut place, (upwards, length)) = (start[axis], ring.way(start[axis], end[axis]));
            for _ in 0..length {
                let (hop, next) = ring.hop(at, place, upwards);
                (at, place) = (hop.to.0, next);
                hops.push(hop);
            }
        }
        true
    }

    fn distance(&self, from: u32, to: u32) -> u32 {
        let [start, end] = [from, to].map(|switch| self.coordinates[switch as usize]);
        (0..AXES).map(|axis| self.rings[axis].way(start[axis], end[axis]).1).sum()
    }
}
