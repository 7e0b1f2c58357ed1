//! Reductions, and their operators.

use super::collectives::{Plan, Role, role};
use super::prelude::*;
use crate::library::collective::Collective;
use crate::library::operator::{self, Combiner, Operation};
use crate::protocol::CollectiveKind;
use crate::reduction::Operator;

pub fn MPI_Op_create(function: MPI_User_function, commutes: bool, op: Out<Op>) -> Result<()> {
    ensure!(function.address != 0, ARG, "the function is a null pointer");
    op.create(Operation::Own { function, commutes })
}

pub fn MPI_Op_free(op: InOut<Op>) -> Result<()> {
    op.get_own().and_then(|_| op.free())
}

pub fn MPI_Op_commutative(op: Op, flag: Out<bool>) -> Result<()> {
    flag.set(!matches!(
        *op,
        Operation::Own { commutes: false, .. } | Operation::Predefined(Operator::Replace | Operator::Keep)
    ))
}

pub fn MPI_Reduce_local(
    from: Const<Buffer>,
    into: Buffer,
    Count(count): Count,
    datatype: Datatype,
    op: Op,
) -> Result<()> {
    let (from, into) = (from.region(count, &datatype)?, into.region(count, &datatype)?);
    match Combiner::new(&op, &datatype)? {
        Combiner::Own { .. } if count == 0 => {}
        Combiner::Own { function, .. } => operator::apply_own(function, &from, &into),
        predefined => {
            let mut result = into.packed();
            predefined.apply(&from.packed(), &mut result);
            into.fill(&result);
        }
    }
    Ok(())
}

/// With no region for a side that the rank has no part in.
fn reduction(
    kind: CollectiveKind,
    sent: Option<Operand>,
    received: Option<Region>,
    op: &Op,
) -> Result<Collective> {
    ensure!(
        !matches!(**op, Operation::Predefined(Operator::Replace | Operator::Keep)),
        OP,
        "the operator is only for windows"
    );
    let (sent, is_in_place) =
        (sent.as_ref().map(|it| it.region.clone()), sent.is_some_and(|it| it.is_in_place));
    let either = sent.as_ref().or(received.as_ref());
    let (size, combiner) =
        (either.map_or(0, Region::size), either.map(|it| Combiner::new(op, &it.datatype)).transpose()?);
    Ok(Collective {
        combiner,
        is_in_place,
        ..Collective::new(kind, Some(size), Vec::from_iter(sent), Vec::from_iter(received))
    })
}

struct Operand {
    region: Region,
    is_in_place: bool,
}

fn operand(sent: Buffer, received: Buffer, count: usize, datatype: &Datatype) -> Result<Operand> {
    let is_in_place = sent == Buffer::InPlace;
    Ok(Operand { region: if is_in_place { received } else { sent }.region(count, datatype)?, is_in_place })
}

pub fn reduce(
    sent: Const<Buffer>,
    received: Buffer,
    count: Result<Count>,
    datatype: Result<Datatype>,
    op: Result<Op>,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    let Role { root, is_root, is_member } = role(&comm.scope, root)?;
    if !is_root && !is_member {
        return Plan::new(comm, Collective { root, kind: CollectiveKind::Reduce, ..Collective::barrier() });
    }
    let (Count(count), datatype) = (count?, datatype?);
    let sent = is_member
        .then(|| operand(sent, if is_root { received } else { sent }, count, &datatype))
        .transpose()?;
    let received = is_root.then(|| received.region(count, &datatype)).transpose()?;
    Plan::new(comm, Collective { root, ..reduction(CollectiveKind::Reduce, sent, received, &op?)? })
}

pub fn allreduce(
    sent: Const<Buffer>,
    received: Buffer,
    Count(count): Count,
    datatype: Datatype,
    op: Op,
    comm: Comm,
) -> Result<Plan> {
    let (sent, received) = (operand(sent, received, count, &datatype)?, received.region(count, &datatype)?);
    Plan::new(comm, reduction(CollectiveKind::Allreduce, Some(sent), Some(received), &op)?)
}

pub fn scan(
    sent: Const<Buffer>,
    received: Buffer,
    Count(count): Count,
    datatype: Datatype,
    op: Op,
    comm: Comm,
) -> Result<Plan> {
    comm.intra()?;
    let (sent, received) = (operand(sent, received, count, &datatype)?, received.region(count, &datatype)?);
    Plan::new(comm, reduction(CollectiveKind::Scan, Some(sent), Some(received), &op)?)
}

pub fn exscan(
    sent: Const<Buffer>,
    received: Buffer,
    Count(count): Count,
    datatype: Datatype,
    op: Op,
    comm: Comm,
) -> Result<Plan> {
    let sent = operand(sent, received, count, &datatype)?;
    let received = (comm.intra()?.rank > 0).then(|| received.region(count, &datatype)).transpose()?;
    Plan::new(comm, reduction(CollectiveKind::Exscan, Some(sent), received, &op)?)
}

/// It is made as an allreduce, of which each rank keeps its share.
fn scattered(
    sent: Buffer,
    received: Buffer,
    counts: &[usize],
    datatype: Datatype,
    op: Op,
    comm: Comm,
) -> Result<Plan> {
    let sent = operand(sent, received, counts.iter().sum(), &datatype)?;
    let share = received.region(counts[comm.scope.rank], &datatype)?;
    let skipped = Some(counts[..comm.scope.rank].iter().sum::<usize>() * datatype.layout.size);
    Plan::new(
        comm,
        Collective {
            skipped,
            terms: counts.iter().map(|&count| count as u64).collect(),
            ..reduction(CollectiveKind::Allreduce, Some(sent), Some(share), &op)?
        },
    )
}

pub fn reduce_scatter(
    sent: Const<Buffer>,
    received: Buffer,
    counts: Array<Count>,
    datatype: Datatype,
    op: Op,
    comm: Comm,
) -> Result<Plan> {
    scattered(sent, received, &counts.read_as(comm.scope.size())?, datatype, op, comm)
}

pub fn reduce_scatter_block(
    sent: Const<Buffer>,
    received: Buffer,
    Count(count): Count,
    datatype: Datatype,
    op: Op,
    comm: Comm,
) -> Result<Plan> {
    scattered(sent, received, &vec![count; comm.scope.size()], datatype, op, comm)
}
