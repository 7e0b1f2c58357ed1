//! A periodic grid, as near a square or a cube as its count allows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    sides: [u32; 3],
    /// How far apart the neighbours along each axis are.
    strides: [u32; 3],
}

impl Grid {
    pub fn new(count: u32, dims: u8) -> Self {
        let mut sides = [1; 3];
        let mut rest = count.max(1);
        for (side, power) in sides.iter_mut().zip((2..=u32::from(dims)).rev()) {
            let fitting = (1..=rest).take_while(|&side| u64::from(side).pow(power) <= rest.into());
            *side = fitting.filter(|&side| rest.is_multiple_of(side)).last().unwrap_or(1);
            rest /= *side;
        }
        sides[usize::from(dims) - 1] = rest;
        Self { sides, strides: [1, sides[0], sides[0] * sides[1]] }
    }

    pub fn sides(self) -> [u32; 3] {
        self.sides
    }

    /// The place before this one along the first axis, then the one after it, and so on for each axis.
    #[inline]
    pub fn neighbour(&self, place: u32, side: u32) -> u32 {
        let axis = side as usize / 2;
        let stride = self.strides[axis];
        let lap = stride * self.sides[axis];
        let (start, moved) =
            (place - place % lap, place + if side.is_multiple_of(2) { lap - stride } else { stride });
        if moved < start + lap { moved } else { moved - lap }
    }
}
