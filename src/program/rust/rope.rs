//! Items on their way through a collective. They are shared and never copied, and a reduction is only written down.
//!
//! So the library needs neither their type nor the operator, and a rank can fold its operands in the order of the
//! ranks, whatever the algorithm.

use std::any::Any;
use std::cell::OnceCell;
use std::rc::Rc;

/// Some consecutive items of a node.
#[derive(Clone)]
pub struct Rope {
    node: Rc<Node>,
    start: u64,
    pub count: u64,
}

struct Node {
    content: Content,
    /// The fewest that any of its items was reduced from.
    operands: usize,
}

enum Content {
    Leaf(Leaf),
    /// Each with where it starts.
    Joined(Vec<(u64, Rope)>),
    Reduced([Rope; 2]),
}

struct Leaf {
    /// Whose they are, by number in the communicator.
    member: usize,
    items: Box<dyn Any>,
    /// The result of the reduction that they went into, which only the first rank to ask works out.
    total: OnceCell<Box<dyn Any>>,
}

impl Rope {
    pub fn new<T: Copy + 'static>(member: usize, items: &[T]) -> Self {
        let leaf = Leaf { member, items: Box::new(items.to_vec()), total: OnceCell::new() };
        Self::of(Content::Leaf(leaf), 1, items.len() as u64)
    }

    fn of(content: Content, operands: usize, count: u64) -> Self {
        Self { node: Rc::new(Node { content, operands }), start: 0, count }
    }

    /// End to end.
    pub fn joined(mut ropes: Vec<Self>) -> Self {
        if ropes.len() == 1 {
            return ropes.remove(0);
        }
        let (operands, mut count) = (ropes.iter().map(|rope| rope.node.operands).min().unwrap_or(0), 0);
        let place = |rope: Self| {
            count += rope.count;
            (count - rope.count, rope)
        };
        let placed = ropes.into_iter().map(place).collect();
        Self::of(Content::Joined(placed), operands, count)
    }

    pub fn reduced(left: Self, right: Self) -> Self {
        let (operands, count) = (left.node.operands + right.node.operands, left.count.min(right.count));
        Self::of(Content::Reduced([left, right]), operands, count)
    }

    /// As much of this range as it has.
    pub fn slice(&self, start: u64, end: u64) -> Self {
        let (start, end) = (start.min(self.count), end.min(self.count));
        Self { node: self.node.clone(), start: self.start + start, count: end - start }
    }

    /// Its leaves must hold `T`s.
    pub fn items<T: Copy + 'static>(&self) -> Vec<T> {
        let mut items = Vec::with_capacity(self.count as usize);
        self.walk(0..self.count, 0, &mut |leaf, range, _| items.extend_from_slice(&leaf.items()[range]));
        items
    }

    /// `None` unless each item has so many operands.
    pub fn fold<T: Copy + 'static>(&self, operands: usize, op: impl Fn(T, T) -> T) -> Option<Vec<T>> {
        let Some(first) = self.first_leaf() else { return Some(Vec::new()) };
        let work_out = || {
            let mut parts = Vec::new();
            self.walk(0..self.count, 0, &mut |leaf, range, at| {
                parts.push((leaf.member, at as usize, &leaf.items::<T>()[range]))
            });
            parts.sort_unstable_by_key(|&(member, at, _)| (member, at));
            let mut total = Vec::new();
            for (_, at, items) in parts {
                match total.get_mut(at..at + items.len()) {
                    Some(sums) => sums.iter_mut().zip(items).for_each(|(sum, &item)| *sum = op(*sum, item)),
                    None => total.extend_from_slice(items),
                }
            }
            Box::new(total) as Box<dyn Any>
        };
        (self.node.operands == operands).then(|| first.total.get_or_init(work_out))?.downcast_ref().cloned()
    }

    fn first_leaf(&self) -> Option<&Leaf> {
        match &self.node.content {
            _ if self.count == 0 => None,
            Content::Leaf(leaf) => Some(leaf),
            Content::Joined(ropes) => ropes.iter().find_map(|(_, rope)| rope.first_leaf()),
            Content::Reduced([left, _]) => left.first_leaf(),
        }
    }

    /// Shows each leaf under a range: which of its items, and where those are in the result.
    fn walk<'a>(
        &'a self,
        range: std::ops::Range<u64>,
        at: u64,
        show: &mut impl FnMut(&'a Leaf, std::ops::Range<usize>, u64),
    ) {
        let (start, end) = (self.start + range.start, self.start + range.end);
        match &self.node.content {
            Content::Leaf(leaf) => show(leaf, start as usize..end as usize, at),
            Content::Reduced(operands) => operands.iter().for_each(|rope| rope.walk(start..end, at, show)),
            Content::Joined(ropes) => {
                let first = ropes.partition_point(|(from, rope)| from + rope.count <= start);
                for (from, rope) in ropes[first..].iter().take_while(|(from, _)| *from < end) {
                    let (low, high) = (start.max(*from), end.min(from + rope.count));
                    rope.walk(low - from..high - from, at + low - start, show);
                }
            }
        }
    }
}

impl Leaf {
    fn items<T: 'static>(&self) -> &[T] {
        self.items.downcast_ref::<Vec<T>>().expect("signatures keep other types out")
    }
}
