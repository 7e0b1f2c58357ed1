//! Virtual topologies. Ranks are never reordered.

use super::abi::constant;
use super::error::{Result, ensure};

pub enum Topology {
    Grid(Grid),
    Graph(Graph),
    Distributed { sources: Edges, destinations: Edges, is_weighted: bool },
}

/// Each neighbour with its weight.
pub type Edges = Vec<(i32, i32)>;

pub struct Grid {
    pub sizes: Vec<usize>,
    pub wraps: Vec<bool>,
}

pub struct Graph {
    /// Where each node's edges end.
    pub ends: Vec<usize>,
    pub edges: Vec<i32>,
}

/// Each rank, or `MPI_PROC_NULL`, with the tag that tells apart two edges to the same one.
pub type Neighbours = Vec<(i32, i32)>;

impl Topology {
    /// What all its ranks have to describe alike.
    pub fn terms(&self) -> Vec<u64> {
        match self {
            Self::Grid(grid) => grid
                .sizes
                .iter()
                .zip(&grid.wraps)
                .map(|(&size, &wraps)| 2 * size as u64 + u64::from(wraps))
                .collect(),
            Self::Graph(_) | Self::Distributed { .. } => Vec::new(),
        }
    }

    /// The sources, and the destinations.
    pub fn neighbours(&self, rank: usize) -> Result<(Neighbours, Neighbours)> {
        let untagged = |ranks: &mut dyn Iterator<Item = i32>| ranks.map(|rank| (rank, 0)).collect::<Vec<_>>();
        Ok(match self {
            Self::Grid(grid) => {
                let sides =
                    (0..grid.sizes.len()).flat_map(|axis| [-1, 1].map(|by| grid.shifted(rank, axis, by)));
                let sources: Neighbours = sides.zip(0..).collect();
                // What goes down an axis arrives from above.
                let destinations = sources.iter().map(|&(rank, side)| (rank, side ^ 1)).collect();
                (sources, destinations)
            }
            Self::Graph(graph) => {
                let both = untagged(&mut graph.neighbours(rank as i32)?.iter().copied());
                (both.clone(), both)
            }
            Self::Distributed { sources, destinations, .. } => {
                [sources, destinations].map(|edges| untagged(&mut edges.iter().map(|&(rank, _)| rank))).into()
            }
        })
    }
}

impl Grid {
    pub fn size(&self) -> usize {
        self.sizes.iter().fold(1, |all, &size| all.saturating_mul(size))
    }

    pub fn coordinates(&self, mut rank: usize) -> Vec<i64> {
        let mut coordinates = vec![0; self.sizes.len()];
        for (coordinate, &size) in coordinates.iter_mut().zip(&self.sizes).rev() {
            (*coordinate, rank) = ((rank % size) as i64, rank / size);
        }
        coordinates
    }

    /// `None` past an edge.
    pub fn rank(&self, coordinates: &[i64]) -> Option<usize> {
        coordinates.iter().zip(&self.sizes).zip(&self.wraps).try_fold(0, |rank, ((&at, &size), &wraps)| {
            let wrapped = at.rem_euclid(size as i64);
            (wraps || wrapped == at).then_some(rank * size + wrapped as usize)
        })
    }

    pub fn shifted(&self, rank: usize, axis: usize, by: i64) -> i32 {
        let mut coordinates = self.coordinates(rank);
        coordinates[axis] += by;
        self.rank(&coordinates).map_or(constant::PROC_NULL.get(), |rank| rank as i32)
    }
}

impl Graph {
    pub fn neighbours(&self, node: i32) -> Result<&[i32]> {
        ensure!((node as usize) < self.ends.len(), RANK, "the graph has no node {node}");
        let start = (node as usize).checked_sub(1).map_or(0, |before| self.ends[before]);
        Ok(self.edges.get(start..self.ends[node as usize]).unwrap_or_default())
    }
}

/// So many factors, from the largest down, that lie as close together as they can.
pub fn balanced_factors(product: usize, factors: usize) -> Option<Vec<usize>> {
    fn search(
        rest: usize,
        left: usize,
        divisors: &[usize],
        chosen: &mut Vec<usize>,
        best: &mut Option<Vec<usize>>,
    ) {
        let spread =
            |factors: &[usize]| factors.first().zip(factors.last()).map_or(0, |(most, least)| most - least);
        if rest == 1 {
            let whole: Vec<_> = chosen.iter().copied().chain(std::iter::repeat_n(1, left)).collect();
            if best.as_ref().is_none_or(|best| (spread(&whole), best.last()) < (spread(best), whole.last())) {
                *best = Some(whole);
            }
            return;
        }
        for (place, &factor) in divisors.iter().enumerate() {
            if rest.is_multiple_of(factor) && factor.saturating_pow(left as u32) >= rest {
                chosen.push(factor);
                if best.as_ref().is_none_or(|best| spread(chosen) <= spread(best)) {
                    search(rest / factor, left - 1, &divisors[..=place], chosen, best);
                }
                chosen.pop();
            }
        }
    }
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<_> =
        small.flat_map(|divisor| [divisor, product / divisor]).filter(|&it| it > 1).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut best = None;
    search(product, factors, &divisors, &mut Vec::new(), &mut best);
    best
}

/// As Open MPI chooses them: each prime, from the largest down, goes to the factor that is then the least.
pub fn greedy_factors(mut product: usize, factors: usize) -> Option<Vec<usize>> {
    let (mut primes, mut divisor, mut chosen) = (Vec::new(), 2, vec![1; factors]);
    while product > 1 {
        divisor = (divisor..=product.isqrt()).find(|&it| product.is_multiple_of(it)).unwrap_or(product);
        primes.push(divisor);
        product /= divisor;
    }
    for prime in primes.into_iter().rev() {
        *chosen.iter_mut().min()? *= prime;
    }
    chosen.sort_unstable_by(|a, b| b.cmp(a));
    Some(chosen)
}
