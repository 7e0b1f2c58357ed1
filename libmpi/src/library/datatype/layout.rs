//! Where a datatype's elements lie: a tree whose leaves are the predefined types.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use super::sequence::Sequence;
use crate::reduction::Operand;

#[derive(Clone, Copy)]
pub struct Element {
    pub operand: Operand,
    /// Its bytes in external32.
    pub external: usize,
}

/// So many of a layout, `stride` bytes apart.
pub struct Block {
    pub displacement: i64,
    pub count: usize,
    pub stride: i64,
    pub layout: Rc<Layout>,
}

impl Block {
    pub fn new(displacement: i64, count: usize, layout: &Rc<Layout>) -> Self {
        Self { displacement, count, stride: layout.extent(), layout: layout.clone() }
    }
}

#[derive(Clone, Copy)]
pub struct Bound {
    pub at: i64,
    /// Whether a resizing or a marker has put it there. It then outranks the others in a larger type.
    pub is_explicit: bool,
}

#[derive(Default)]
pub struct Layout {
    pub size: usize,
    pub elements: usize,
    pub external_size: usize,
    bounds: Option<[Bound; 2]>,
    /// From the first byte of data to the last.
    pub data: Range<i64>,
    alignment: i64,
    /// Whether its data is one stretch of memory, in order.
    is_run: bool,
    /// What all its items are, if they are alike.
    pub operand: Option<Operand>,
    pub sequence: Sequence,
    /// A place in [`HANDLES`](crate::HANDLES), if all its items have one type.
    pub name: Option<u16>,
    element: Option<Element>,
    blocks: Vec<Block>,
}

impl Layout {
    pub fn of_element(element: Element) -> Self {
        let (size, implicit) = (element.operand.size(), |at| Bound { at, is_explicit: false });
        Self {
            size,
            elements: 1,
            external_size: element.external,
            bounds: Some([implicit(0), implicit(size as i64)]),
            data: 0..size as i64,
            alignment: element.operand.number().size() as i64,
            is_run: true,
            operand: Some(element.operand),
            sequence: Sequence::of(element.operand),
            name: None,
            element: Some(element),
            blocks: Vec::new(),
        }
    }

    /// As the predefined type of this name.
    pub fn named(mut self, name: &str) -> Self {
        self.name = crate::HANDLES.iter().position(|&known| known == name).map(|place| place as u16);
        self.sequence.is_untyped = ["MPI_BYTE", "MPI_PACKED"].contains(&name);
        self
    }

    /// `MPI_LB` or `MPI_UB`.
    pub fn marker(is_upper: bool) -> Self {
        Self {
            bounds: Some([!is_upper, is_upper].map(|is_explicit| Bound { at: 0, is_explicit })),
            ..Self::default()
        }
    }

    pub fn of_blocks(blocks: impl IntoIterator<Item = Block>) -> Self {
        let mut layout = Self::default();
        blocks.into_iter().filter(|block| block.count > 0).for_each(|block| layout.add(block));
        layout
    }

    fn add(&mut self, block: Block) {
        let (inner, reach) = (&block.layout, block.stride.wrapping_mul(block.count as i64 - 1));
        let (first, last) =
            (block.displacement.wrapping_add(reach.min(0)), block.displacement.wrapping_add(reach.max(0)));
        if let Some([lower, upper]) = inner.bounds {
            let lower = Bound { at: lower.at.wrapping_add(first), ..lower };
            let upper = Bound { at: upper.at.wrapping_add(last), ..upper };
            let [old_lower, old_upper] = self.bounds.unwrap_or([lower, upper]);
            self.bounds = Some([
                std::cmp::min_by_key(old_lower, lower, |bound| (!bound.is_explicit, bound.at)),
                std::cmp::max_by_key(old_upper, upper, |bound| (bound.is_explicit, bound.at)),
            ]);
        }
        if inner.size == 0 {
            return;
        }
        let data = inner.data.start.wrapping_add(first)..inner.data.end.wrapping_add(last);
        let is_run = inner.is_one_run(block.count, block.stride);
        if self.size == 0 {
            (self.is_run, self.operand, self.name, self.data) = (is_run, inner.operand, inner.name, data);
        } else {
            self.is_run &= is_run && data.start == self.data.end;
            self.operand = self.operand.filter(|&operand| Some(operand) == inner.operand);
            self.name = self.name.filter(|&name| Some(name) == inner.name);
            self.data = self.data.start.min(data.start)..self.data.end.max(data.end);
        }
        self.size = self.size.saturating_add(inner.size.saturating_mul(block.count));
        self.elements = self.elements.saturating_add(inner.elements.saturating_mul(block.count));
        self.external_size =
            self.external_size.saturating_add(inner.external_size.saturating_mul(block.count));
        self.sequence = self.sequence.then(inner.sequence.repeated(block.count));
        self.alignment = self.alignment.max(inner.alignment);
        self.blocks.push(block);
    }

    /// As C pads a struct.
    pub fn padded(mut self) -> Self {
        let padding = self.extent().wrapping_neg().rem_euclid(self.alignment.max(1));
        if let Some([lower, upper]) = &mut self.bounds
            && !lower.is_explicit
            && !upper.is_explicit
        {
            upper.at = upper.at.wrapping_add(padding);
        }
        self
    }

    pub fn resized(self, lower: i64, extent: i64) -> Self {
        Self {
            bounds: Some([lower, lower.wrapping_add(extent)].map(|at| Bound { at, is_explicit: true })),
            ..self
        }
    }

    pub fn lower(&self) -> i64 {
        self.bounds.map_or(0, |[lower, _]| lower.at)
    }

    pub fn extent(&self) -> i64 {
        self.bounds.map_or(0, |[lower, upper]| upper.at.wrapping_sub(lower.at))
    }

    pub fn is_one_run(&self, count: usize, stride: i64) -> bool {
        self.is_run && (count == 1 || stride == self.size as i64)
    }

    /// Visits the stretches of memory, in the order in which they are packed.
    pub fn runs<B>(
        &self,
        (start, count, stride): (i64, usize, i64),
        visit: &mut impl FnMut(i64, usize) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        if self.size == 0 || count == 0 {
            return ControlFlow::Continue(());
        }
        if self.is_one_run(count, stride) {
            return visit(start.wrapping_add(self.data.start), self.size * count);
        }
        (0..count as i64).map(|index| start.wrapping_add(index.wrapping_mul(stride))).try_for_each(|at| {
            if self.is_run {
                return visit(at.wrapping_add(self.data.start), self.size);
            }
            let place = |block: &Block| (at.wrapping_add(block.displacement), block.count, block.stride);
            self.blocks.iter().try_for_each(|block| block.layout.runs(place(block), visit))
        })
    }

    pub fn each_element(&self, count: usize, visit: &mut impl FnMut(Element)) {
        for _ in 0..count.min(self.size.saturating_mul(count)) {
            self.element.into_iter().for_each(&mut *visit);
            self.blocks.iter().for_each(|block| block.layout.each_element(block.count, visit));
        }
    }

    /// Of the first so many bytes of a row of them. An element that they end in counts whole.
    pub fn sequence_of(&self, bytes: usize) -> Sequence {
        let Some(whole) = bytes.checked_div(self.size) else { return Sequence::default() };
        let (mut sequence, mut rest) = (self.sequence.repeated(whole), bytes % self.size);
        let mut blocks = self.blocks.iter();
        while rest > 0 {
            let Some(Block { count, layout, .. }) = blocks.next() else {
                return sequence.then(self.sequence);
            };
            let taken = rest.min(count * layout.size);
            (sequence, rest) = (sequence.then(layout.sequence_of(taken)), rest - taken);
        }
        sequence
    }

    /// Turns an amount of data from one measure into another. `None` if it ends inside an element.
    pub fn convert(&self, amount: usize, from: fn(&Self) -> usize, to: fn(&Self) -> usize) -> Option<usize> {
        let Some(whole) = amount.checked_div(from(self)) else { return (amount == 0).then_some(0) };
        let (mut converted, mut rest) = (whole * to(self), amount % from(self));
        for Block { count, layout, .. } in &self.blocks {
            let taken = rest.min(count * from(layout));
            converted += layout.convert(taken, from, to)?;
            rest -= taken;
        }
        (rest == 0).then_some(converted)
    }
}
