//! Reaching into another rank's window.

use std::io::Write;

use super::prelude::*;
use crate::library::messages::Address;
use crate::library::operation::Operation;
use crate::library::operator::reduction_of;
use crate::library::window::{ANSWER, Demand};
use crate::reduction::Operator;

/// A rank, and the place in its window.
pub struct Target {
    rank: i32,
    displacement: i64,
    count: Result<Count>,
    datatype: Result<Datatype>,
}

impl Argument for Target {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let (rank, Aint(displacement)) = (arguments.take()?, arguments.take()?);
        Ok(Self { rank, displacement, count: arguments.take(), datatype: arguments.take() })
    }
}

impl Target {
    fn single(rank: i32, Aint(displacement): Aint, datatype: &Datatype) -> Self {
        Self { rank, displacement, count: Ok(Count(1)), datatype: Ok(datatype.clone()) }
    }

    /// Its process, and the place at that process's own addresses. `None` for `MPI_PROC_NULL`.
    fn reach(self, window: &Win) -> Result<Option<(u32, Region)>> {
        if self.rank == constant::PROC_NULL {
            return Ok(None);
        }
        let process = window.scope.local.process(self.rank)?;
        let (segment, place) =
            (window.segments[self.rank as usize], Region::relative(self.count?.0, &self.datatype?)?);
        let (offset, layout) = (self.displacement.wrapping_mul(segment.unit as i64), &place.datatype.layout);
        if !window.is_dynamic() && place.size() > 0 {
            let reach = layout.extent().wrapping_mul(place.count as i64 - 1);
            let (first, end) =
                (offset + layout.data.start + reach.min(0), offset + layout.data.end + reach.max(0));
            let size = segment.size;
            ensure!(
                first >= 0 && end <= size as i64,
                RMA_RANGE,
                "bytes {first} to {end} lie outside a window of {size}"
            );
        }
        window.open_access(process)?;
        Ok(Some((process, Region { address: segment.base.wrapping_add(offset as usize), ..place })))
    }
}

pub struct Issued(Vec<Operation>);

fn access(
    window: &Win,
    target: Target,
    op: Operator,
    sent: Option<Region>,
    fetched: Option<Region>,
) -> Result<Issued> {
    let Some((process, place)) = target.reach(window)?.filter(|(_, place)| place.size() > 0) else {
        return Ok(Issued(Vec::new()));
    };
    let reduction = reduction_of(op, &place.datatype)?;
    let size = sent.as_ref().map_or(0, Region::size);
    ensure!(size <= place.size(), TRUNCATE, "{size} bytes do not fit in the target's {}", place.size());
    let fetch = fetched.map(|into| window.scope.receive(Address::new(process, ANSWER), &into, Blocks::No));
    let runs = place.flattened().into_iter().flat_map(<[u64; 2]>::from).collect();
    let demand = Demand::Apply { runs, reduction, fetches: fetch.is_some() };
    let demand =
        window.demand(process, &demand, size, |link| sent.iter().try_for_each(|data| data.write_to(link)));
    let operations: Vec<_> = fetch.into_iter().chain([demand]).collect();
    window.note_access(process, &operations);
    Ok(Issued(operations))
}

pub fn put(data: Const<Data>, target: Target, window: Win) -> Result<Issued> {
    access(&window, target, Operator::Replace, Some(data.region()?), None)
}

pub fn get(data: Data, target: Target, window: Win) -> Result<Issued> {
    access(&window, target, Operator::Keep, None, Some(data.region()?))
}

pub fn accumulate(data: Const<Data>, target: Target, op: Op, window: Win) -> Result<Issued> {
    access(&window, target, op.predefined()?, Some(data.region()?), None)
}

pub fn get_accumulate(
    data: Const<Data>,
    result: Data,
    target: Target,
    op: Op,
    window: Win,
) -> Result<Issued> {
    let sent = (op.predefined()? != Operator::Keep).then(|| data.region()).transpose()?;
    access(&window, target, op.predefined()?, sent, Some(result.region()?))
}

pub fn MPI_Name(_issued: Issued) -> Result<()> {
    Ok(())
}

pub fn MPI_Rname(Issued(operations): Issued, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(Pending::of(operations)))
}

pub fn MPI_Fetch_and_op(
    data: Const<Buffer>,
    result: Buffer,
    datatype: Datatype,
    rank: i32,
    displacement: Aint,
    op: Op,
    window: Win,
) -> Result<()> {
    if rank == constant::PROC_NULL {
        return Ok(());
    }
    let sent = (op.predefined()? != Operator::Keep).then(|| data.region(1, &datatype)).transpose()?;
    let target = Target::single(rank, displacement, &datatype);
    access(&window, target, op.predefined()?, sent, Some(result.region(1, &datatype)?)).map(drop)
}

pub fn MPI_Compare_and_swap(
    new: Const<Buffer>,
    expected: Const<Buffer>,
    result: Buffer,
    datatype: Datatype,
    rank: i32,
    displacement: Aint,
    window: Win,
) -> Result<()> {
    let Some((process, place)) = Target::single(rank, displacement, &datatype).reach(&window)? else {
        return Ok(());
    };
    let both = [new.region(1, &datatype)?.packed(), expected.region(1, &datatype)?.packed()].concat();
    let fetch =
        window.scope.receive(Address::new(process, ANSWER), &result.region(1, &datatype)?, Blocks::No);
    let demand =
        window.demand(process, &Demand::Swap { address: place.address as u64 }, both.len(), |link| {
            link.write_all(&both)
        });
    window.note_access(process, &[fetch, demand]);
    Ok(())
}
