//! A periodic grid, as near a square or a cube as its count allows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    sides: [u32; 3],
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
        Self { sides }
    }

    pub fn sides(self) -> [u32; 3] {
        self.sides
    }

    /// The places before and after this one along an axis.
    #[inline]
    pub fn neighbours(self, place: u32, axis: usize) -> [u32; 2] {
        let stride: u32 = self.sides[..axis].iter().product();
        let last = self.sides[axis] - 1;
        let at = place / stride % self.sides[axis];
        [
            if at == 0 { place + last * stride } else { place - stride },
            if at == last { place - last * stride } else { place + stride },
        ]
    }
}
