//! Groups.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::library::group::{Members, own_process};

pub fn MPI_Group_size(group: Group, size: Out<Length>) -> Result<()> {
    size.set(Length(group.len()))
}

pub fn MPI_Group_rank(group: Group, rank: Out<i32>) -> Result<()> {
    rank.set(group.rank_of(own_process()))
}

pub fn MPI_Group_translate_ranks(
    from: Group,
    Length(count): Length,
    ranks: Array<i32>,
    to: Group,
    translated: OutArray<i32>,
) -> Result<()> {
    let translate =
        |rank| if rank == constant::PROC_NULL { Ok(rank) } else { Ok(to.rank_of(from.process(rank)?)) };
    translated.write(count, ranks.read(count)?.into_iter().map(translate).collect::<Result<Vec<_>>>()?)
}

pub fn MPI_Group_compare(first: Group, second: Group, result: Out<i32>) -> Result<()> {
    result.set(first.compare(&second))
}

pub fn MPI_Group_free(group: InOut<Group>) -> Result<()> {
    group.free()
}

fn make(new: Out<Group>, processes: impl IntoIterator<Item = u32>) -> Result<()> {
    new.set(Members::from_iter(processes).into_group()?)
}

pub fn MPI_Group_union(first: Group, second: Group, new: Out<Group>) -> Result<()> {
    make(new, first.iter().chain(second.iter().filter(|&process| !first.contains(process))))
}

pub fn MPI_Group_intersection(first: Group, second: Group, new: Out<Group>) -> Result<()> {
    make(new, first.iter().filter(|&process| second.contains(process)))
}

pub fn MPI_Group_difference(first: Group, second: Group, new: Out<Group>) -> Result<()> {
    make(new, first.iter().filter(|&process| !second.contains(process)))
}

fn chosen(group: &Members, ranks: impl IntoIterator<Item = i32>) -> Result<Members> {
    let mut seen = BTreeSet::new();
    let choose = |rank| {
        ensure!(seen.insert(rank), RANK, "rank {rank} is named twice");
        group.process(rank)
    };
    ranks.into_iter().map(choose).collect()
}

fn in_ranges(group: &Members, count: usize, ranges: Triplets) -> Result<Members> {
    let ranges = ranges.read(3 * count)?;
    ensure!(ranges.chunks(3).all(|range| range[2] != 0), ARG, "a stride is 0");
    let ranks = ranges.chunks(3).flat_map(|range| {
        let [first, last, stride] = [0, 1, 2].map(|place| i64::from(range[place]));
        (0..)
            .map(move |nth| first + nth * stride)
            .take_while(move |rank| (last - rank) * stride.signum() >= 0)
    });
    chosen(group, ranks.map(|rank| rank as i32))
}

pub fn MPI_Group_incl(group: Group, Length(count): Length, ranks: Array<i32>, new: Out<Group>) -> Result<()> {
    new.set(chosen(&group, ranks.read(count)?)?.into_group()?)
}

pub fn MPI_Group_excl(group: Group, Length(count): Length, ranks: Array<i32>, new: Out<Group>) -> Result<()> {
    let left_out = Group::new(chosen(&group, ranks.read(count)?)?);
    MPI_Group_difference(group, left_out, new)
}

pub fn MPI_Group_range_incl(
    group: Group,
    Length(count): Length,
    ranges: Triplets,
    new: Out<Group>,
) -> Result<()> {
    new.set(in_ranges(&group, count, ranges)?.into_group()?)
}

pub fn MPI_Group_range_excl(
    group: Group,
    Length(count): Length,
    ranges: Triplets,
    new: Out<Group>,
) -> Result<()> {
    let left_out = Group::new(in_ranges(&group, count, ranges)?);
    MPI_Group_difference(group, left_out, new)
}
