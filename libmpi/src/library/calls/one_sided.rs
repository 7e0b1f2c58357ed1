//! Reaching into another rank's window.

use super::prelude::*;
use crate::library::audit::{self, buffers, signals};
use crate::library::entry;
use crate::library::messages::Address;
use crate::library::operation::Operation;
use crate::library::operator::reduction_of;
use crate::library::window::{ANSWER, Access, Demand};
use crate::protocol::Rule;
use crate::reduction::{Number, Operand, Operator, Reduction};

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

/// What a call does to its target.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Put,
    Get,
    Accumulate(Operator),
}

fn access(
    window: &Win,
    target: Target,
    action: Action,
    sent: Option<Region>,
    fetched: Option<Region>,
) -> Result<Issued> {
    let Some((process, place)) = target.reach(window)?.filter(|(_, place)| place.size() > 0) else {
        return Ok(Issued(Vec::new()));
    };
    let op = match action {
        Action::Put => Operator::Replace,
        Action::Get => Operator::Keep,
        Action::Accumulate(op) => op,
    };
    let reduction = reduction_of(op, &place.datatype)?;
    let size = sent.as_ref().map_or(0, Region::size);
    ensure!(size <= place.size(), TRUNCATE, "{size} bytes do not fit in the target's {}", place.size());
    sent.iter().chain(&fetched).for_each(|own| compare_types(own, &place));
    let access = window.access(
        process,
        op != Operator::Keep,
        atomic(op, &place).filter(|_| action == Action::Accumulate(op)),
    );
    let runs = place.flattened().into_iter().flat_map(<[u64; 2]>::from).collect();
    let demand = Demand::Apply { runs, reduction, fetches: fetched.is_some(), access };
    Ok(Issued(issue(window, (process, access), &demand, sent.as_slice(), fetched.as_slice())))
}

fn atomic(operator: Operator, place: &Region) -> Option<Reduction> {
    Some(Reduction {
        operator,
        operand: place.datatype.layout.operand.unwrap_or(Operand::Real { number: Number::U8 }),
    })
}

fn compare_types(own: &Region, place: &Region) {
    let size = own.size().min(place.size());
    let (own, theirs) = (own.signature_of(size), place.signature_of(size));
    if !own.agrees_with(theirs) {
        let text = format!("{{0}} has {own} at its origin, and {} at its target.", theirs.type_name());
        audit::report(Rule::CallsAgree, text, &[entry::called()]);
    }
}

/// There is one region to fetch into at most.
fn issue(
    window: &Win,
    (process, access): (u32, Access),
    demand: &Demand,
    sent: &[Region],
    fetched: &[Region],
) -> Vec<Operation> {
    buffers::inspect(sent, fetched);
    sent.iter().for_each(|buffer| window.note_buffer(access, buffer, false));
    fetched.iter().for_each(|buffer| window.note_buffer(access, buffer, true));
    let (size, from) = (sent.iter().map(Region::size).sum(), Address::new(process, ANSWER));
    let operations: Vec<_> = signals::quietly(|| {
        let fetch =
            fetched.first().map(|into| window.scope.receive(from, into, Blocks::No).holding(sent, fetched));
        let demand =
            window.demand(process, demand, size, |link| sent.iter().try_for_each(|it| it.write_to(link)));
        match fetch {
            Some(fetch) => vec![fetch, demand],
            None => vec![demand.holding(sent, &[])],
        }
    });
    window.note_access(process, &operations);
    operations
}

pub fn put(data: Const<Data>, target: Target, window: Win) -> Result<Issued> {
    access(&window, target, Action::Put, Some(data.region()?), None)
}

pub fn get(data: Data, target: Target, window: Win) -> Result<Issued> {
    access(&window, target, Action::Get, None, Some(data.region()?))
}

pub fn accumulate(data: Const<Data>, target: Target, op: Op, window: Win) -> Result<Issued> {
    access(&window, target, Action::Accumulate(op.predefined()?), Some(data.region()?), None)
}

pub fn get_accumulate(
    data: Const<Data>,
    result: Data,
    target: Target,
    op: Op,
    window: Win,
) -> Result<Issued> {
    let sent = (op.predefined()? != Operator::Keep).then(|| data.region()).transpose()?;
    access(&window, target, Action::Accumulate(op.predefined()?), sent, Some(result.region()?))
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
    access(&window, target, Action::Accumulate(op.predefined()?), sent, Some(result.region(1, &datatype)?))
        .map(drop)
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
    let (sent, access) = (
        [new.region(1, &datatype)?, expected.region(1, &datatype)?],
        window.access(process, true, atomic(Operator::Replace, &place)),
    );
    let demand = Demand::Swap { address: place.address as u64, access };
    issue(&window, (process, access), &demand, &sent, &[result.region(1, &datatype)?]);
    Ok(())
}
