//! Making derived datatypes.

use std::rc::Rc;

use super::prelude::*;
use crate::library::datatype::layout::{Block, Layout};
use crate::library::datatype::{Recipe, Type};

fn row(count: usize, of: &Rc<Layout>) -> Layout {
    Layout::of_blocks([Block::new(0, count, of)])
}

fn strided(count: usize, length: usize, stride: i64, of: &Rc<Layout>) -> Block {
    Block { displacement: 0, count, stride, layout: Rc::new(row(length, of)) }
}

/// `unit` is the bytes that a displacement counts.
fn placed(lengths: impl Iterator<Item = usize>, displacements: &[i64], unit: i64, of: &Datatype) -> Layout {
    Layout::of_blocks(
        lengths.zip(displacements).map(|(length, at)| Block::new(at.wrapping_mul(unit), length, &of.layout)),
    )
}

pub fn MPI_Type_dup(old: Datatype, new: Out<Datatype>) -> Result<()> {
    let copy = Type::new(old.layout.clone(), Recipe::new(constant::COMBINER_DUP, Binding::C, &old));
    copy.is_committed.set(old.is_committed.get());
    old.copy_attributes(&copy)?;
    new.create(copy)
}

pub fn MPI_Type_contiguous(
    Count(count): Count,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    new.create(Type::new(
        row(count, &old.layout),
        Recipe::new(constant::COMBINER_CONTIGUOUS, binding, &old).counts(&[count]),
    ))
}

pub fn MPI_Type_vector(
    Count(count): Count,
    Count(length): Count,
    Signed(stride): Signed,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let layout =
        Layout::of_blocks([strided(count, length, stride.wrapping_mul(old.layout.extent()), &old.layout)]);
    let recipe = Recipe::new(constant::COMBINER_VECTOR, binding, &old);
    new.create(Type::new(layout, recipe.counts(&[count, length]).offsets(&[stride])))
}

pub fn MPI_Type_create_hvector(
    Count(count): Count,
    Count(length): Count,
    Extent(stride): Extent,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let recipe =
        Recipe::new(constant::COMBINER_HVECTOR, binding, &old).counts(&[count, length]).addresses(&[stride]);
    new.create(Type::new(Layout::of_blocks([strided(count, length, stride, &old.layout)]), recipe))
}

pub fn MPI_Type_hvector(
    Length(count): Length,
    Length(length): Length,
    OldAint(stride): OldAint,
    old: Datatype,
    new: Out<Datatype>,
) -> Result<()> {
    MPI_Type_create_hvector(Count(count), Count(length), Extent(stride), old, new, Binding::C)
}

pub fn MPI_Type_indexed(
    Count(count): Count,
    lengths: Array<Count>,
    displacements: Array<Signed>,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let (lengths, displacements) = (lengths.read_as(count)?, displacements.read_as(count)?);
    let recipe = Recipe::new(constant::COMBINER_INDEXED, binding, &old).counts(&[count]).counts(&lengths);
    let layout = placed(lengths.into_iter(), &displacements, old.layout.extent(), &old);
    new.create(Type::new(layout, recipe.offsets(&displacements)))
}

fn hindexed(lengths: Vec<usize>, displacements: &[i64], old: Datatype, binding: Binding) -> Type {
    let recipe =
        Recipe::new(constant::COMBINER_HINDEXED, binding, &old).counts(&[lengths.len()]).counts(&lengths);
    Type::new(placed(lengths.into_iter(), displacements, 1, &old), recipe.addresses(displacements))
}

pub fn MPI_Type_create_hindexed(
    Count(count): Count,
    lengths: Array<Count>,
    displacements: Array<Extent>,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    new.create(hindexed(lengths.read_as(count)?, &displacements.read_as(count)?, old, binding))
}

pub fn MPI_Type_hindexed(
    Length(count): Length,
    lengths: Array<Length>,
    displacements: Array<OldAint>,
    old: Datatype,
    new: Out<Datatype>,
) -> Result<()> {
    new.create(hindexed(lengths.read_as(count)?, &displacements.read_as(count)?, old, Binding::C))
}

pub fn MPI_Type_create_indexed_block(
    Count(count): Count,
    Count(length): Count,
    displacements: Array<Signed>,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let displacements = displacements.read_as(count)?;
    let recipe = Recipe::new(constant::COMBINER_INDEXED_BLOCK, binding, &old).counts(&[count, length]);
    let layout = placed(std::iter::repeat(length), &displacements, old.layout.extent(), &old);
    new.create(Type::new(layout, recipe.offsets(&displacements)))
}

pub fn MPI_Type_create_hindexed_block(
    Count(count): Count,
    Count(length): Count,
    displacements: Array<Extent>,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let displacements = displacements.read_as(count)?;
    let recipe = Recipe::new(constant::COMBINER_HINDEXED_BLOCK, binding, &old).counts(&[count, length]);
    new.create(Type::new(
        placed(std::iter::repeat(length), &displacements, 1, &old),
        recipe.addresses(&displacements),
    ))
}

fn structure(lengths: &[usize], displacements: &[i64], datatypes: Vec<Datatype>, binding: Binding) -> Type {
    let fields = lengths.iter().zip(displacements).zip(&datatypes);
    let layout =
        Layout::of_blocks(fields.map(|((&length, &at), datatype)| Block::new(at, length, &datatype.layout)));
    let recipe = Recipe::of_several(constant::COMBINER_STRUCT, binding, datatypes);
    Type::new(layout.padded(), recipe.counts(&[lengths.len()]).counts(lengths).addresses(displacements))
}

pub fn MPI_Type_create_struct(
    Count(count): Count,
    lengths: Array<Count>,
    displacements: Array<Extent>,
    datatypes: Array<Datatype>,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    new.create(structure(
        &lengths.read_as(count)?,
        &displacements.read_as(count)?,
        datatypes.read(count)?,
        binding,
    ))
}

pub fn MPI_Type_struct(
    Length(count): Length,
    lengths: Array<Length>,
    displacements: Array<OldAint>,
    datatypes: Array<Datatype>,
    new: Out<Datatype>,
) -> Result<()> {
    new.create(structure(
        &lengths.read_as(count)?,
        &displacements.read_as(count)?,
        datatypes.read(count)?,
        Binding::C,
    ))
}

pub fn MPI_Type_create_resized(
    old: Datatype,
    Extent(lower): Extent,
    Extent(extent): Extent,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let recipe = Recipe::new(constant::COMBINER_RESIZED, binding, &old).addresses(&[lower, extent]);
    new.create(Type::new(row(1, &old.layout).resized(lower, extent), recipe))
}

/// Part of an array. `select` gives what is taken along an axis, whose items have this layout.
fn part_of_array(
    sizes: &[usize],
    order: i32,
    of: &Datatype,
    select: impl Fn(usize, &Rc<Layout>) -> Result<Vec<Block>>,
) -> Result<Rc<Layout>> {
    ensure!(order == constant::ORDER_C || order == constant::ORDER_FORTRAN, ARG, "{order} is no order");
    (0..sizes.len()).try_fold(of.layout.clone(), |inner, nth| {
        let axis = if order == constant::ORDER_C { sizes.len() - 1 - nth } else { nth };
        let extent = inner.extent().wrapping_mul(sizes[axis] as i64);
        Ok(Rc::new(Layout::of_blocks(select(axis, &inner)?).resized(0, extent)))
    })
}

fn stretch(start: usize, length: usize, of: &Rc<Layout>) -> Block {
    Block::new(of.extent().wrapping_mul(start as i64), length, of)
}

pub fn MPI_Type_create_subarray(
    Length(axes): Length,
    sizes: Array<Count>,
    lengths: Array<Count>,
    starts: Array<Count>,
    order: i32,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let [sizes, lengths, starts]: [Vec<usize>; 3] =
        [sizes.read_as(axes)?, lengths.read_as(axes)?, starts.read_as(axes)?];
    let layout = part_of_array(&sizes, order, &old, |axis, inner| {
        ensure!(
            starts[axis] + lengths[axis] <= sizes[axis],
            ARG,
            "the subarray leaves the array in dimension {axis}"
        );
        Ok(vec![stretch(starts[axis], lengths[axis], inner)])
    })?;
    let recipe = Recipe::new(constant::COMBINER_SUBARRAY, binding, &old).integers([axes as i32]);
    new.create(Type::new(layout, recipe.counts(&sizes).counts(&lengths).counts(&starts).integers([order])))
}

pub fn MPI_Type_create_darray(
    size: i32,
    rank: i32,
    Length(axes): Length,
    sizes: Array<Count>,
    distributions: Array<i32>,
    arguments: Array<i32>,
    processes: Array<i32>,
    order: i32,
    old: Datatype,
    new: Out<Datatype>,
    binding: Binding,
) -> Result<()> {
    let (sizes, distributions) = (sizes.read_as::<usize>(axes)?, distributions.read(axes)?);
    let (arguments, processes) = (arguments.read(axes)?, processes.read(axes)?);
    let product = |counts: &[i32]| counts.iter().fold(1_i32, |all, &count| all.saturating_mul(count.max(0)));
    ensure!(
        product(&processes) == size && (0..size).contains(&rank),
        ARG,
        "the grid of processes does not fit"
    );
    let layout = part_of_array(&sizes, order, &old, |axis, inner| {
        let (whole, among) = (sizes[axis], processes[axis] as usize);
        let place = (rank / product(&processes[axis + 1..])) as usize % among;
        let length =
            match (distributions[axis], arguments[axis]) {
                (how, _) if how == constant::DISTRIBUTE_NONE => return Ok(vec![stretch(0, whole, inner)]),
                (how, given) if given == constant::DISTRIBUTE_DFLT_DARG => {
                    if how == constant::DISTRIBUTE_BLOCK { whole.div_ceil(among).max(1) } else { 1 }
                }
                (_, given) => given.max(0) as usize,
            };
        ensure!(length > 0, ARG, "the blocks of dimension {axis} are empty");
        let (start, cycle) = (place * length, among * length);
        let full = (whole + cycle - length).saturating_sub(start) / cycle;
        let rest = start + full * cycle;
        let blocks = strided(full, length, inner.extent().wrapping_mul(cycle as i64), inner);
        let blocks = Block { displacement: stretch(start, 0, inner).displacement, ..blocks };
        Ok(vec![blocks, stretch(rest, whole.saturating_sub(rest), inner)])
    })?;
    let recipe = Recipe::new(constant::COMBINER_DARRAY, binding, &old)
        .integers([size, rank, axes as i32])
        .counts(&sizes);
    new.create(Type::new(
        layout,
        recipe.integers([distributions, arguments, processes, vec![order]].concat()),
    ))
}
