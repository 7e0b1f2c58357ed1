//! Grids and graphs.

use std::rc::Rc;

use super::communicators::give;
use super::prelude::*;
use crate::library::communicator::Communicator;
use crate::library::topology::{Edges, Graph, Grid, Topology, balanced_factors, greedy_factors};
use crate::protocol::Abi;

pub(super) fn of(comm: &Comm) -> Result<&Topology> {
    comm.topology.as_deref().ok_or_else(|| Error::new(class::TOPOLOGY, "the communicator has no topology"))
}

fn grid(comm: &Comm) -> Result<&Grid> {
    let Topology::Grid(grid) = of(comm)? else {
        return Err(Error::new(class::TOPOLOGY, "it is not Cartesian"));
    };
    Ok(grid)
}

fn graph(comm: &Comm) -> Result<&Graph> {
    let Topology::Graph(graph) = of(comm)? else {
        return Err(Error::new(class::TOPOLOGY, "it is not a graph"));
    };
    Ok(graph)
}

fn distributed(comm: &Comm) -> Result<(&Edges, &Edges, bool)> {
    match of(comm)? {
        Topology::Distributed { sources, destinations, is_weighted } => {
            Ok((sources, destinations, *is_weighted))
        }
        _ => Err(Error::new(class::TOPOLOGY, "it is not a distributed graph")),
    }
}

fn give_with(new: Out<Comm>, mut made: Option<Communicator>, topology: Topology) -> Result<()> {
    if let Some(made) = &mut made {
        made.topology = Some(Rc::new(topology));
    }
    give(new, made)
}

/// The rank's place among the first so many.
fn map(comm: &Comm, size: usize) -> Result<Option<usize>> {
    let scope = comm.intra()?;
    ensure!(size <= scope.size(), ARG, "the topology needs {size} ranks, of {}", scope.size());
    Ok((scope.rank < size).then_some(scope.rank))
}

fn create(comm: &Comm, size: usize, topology: Topology, new: Out<Comm>) -> Result<()> {
    map(comm, size)?;
    comm.scope.agree_on(topology.terms())?;
    if size == comm.scope.size() {
        return give_with(new, Some(comm.child(comm.duplicate_scope())), topology);
    }
    give_with(new, comm.part(comm.scope.local.iter().take(size).collect(), None), topology)
}

pub fn MPI_Topo_test(comm: Comm, kind: Out<i32>) -> Result<()> {
    let constant = match comm.topology.as_deref() {
        Some(Topology::Grid(_)) => constant::CART,
        Some(Topology::Graph(_)) => constant::GRAPH,
        Some(Topology::Distributed { .. }) => constant::DIST_GRAPH,
        None => constant::UNDEFINED,
    };
    kind.set(constant.get())
}

pub fn MPI_Dims_create(
    Length(nodes): Length,
    Length(count): Length,
    dimensions: InOutArray<i32>,
) -> Result<()> {
    let given = dimensions.read(count)?;
    let fixed =
        given.iter().filter(|&&size| size != 0).fold(1_usize, |all, &size| all.saturating_mul(size as usize));
    // A program's decomposition, and so its rounding, is to be what it has with its own library.
    let choose = if abi() == Abi::OpenMpi { greedy_factors } else { balanced_factors };
    let free = given.iter().filter(|&&size| size == 0).count();
    let factors = (nodes > 0 && nodes.is_multiple_of(fixed)).then(|| choose(nodes / fixed, free)).flatten();
    let mut factors = factors
        .ok_or_else(|| Error::new(class::DIMS, format!("{nodes} nodes do not fit {given:?}")))?
        .into_iter();
    dimensions.write(
        count,
        given.iter().map(|&size| if size == 0 { factors.next().unwrap_or(1) as i32 } else { size }),
    )
}

fn read_grid(Length(count): Length, sizes: Array<Length>, wraps: Array<bool>) -> Result<Grid> {
    Ok(Grid { sizes: sizes.read_as(count)?, wraps: wraps.read(count)? })
}

pub fn MPI_Cart_create(
    comm: Comm,
    count: Length,
    sizes: Array<Length>,
    wraps: Array<bool>,
    _reorder: bool,
    new: Out<Comm>,
) -> Result<()> {
    let grid = read_grid(count, sizes, wraps)?;
    create(&comm, grid.size(), Topology::Grid(grid), new)
}

pub fn MPI_Cart_map(
    comm: Comm,
    count: Length,
    sizes: Array<Length>,
    wraps: Array<bool>,
    rank: Out<i32>,
) -> Result<()> {
    rank.set_as(Signed::or_undefined(map(&comm, read_grid(count, sizes, wraps)?.size())?))
}

pub fn MPI_Cart_sub(comm: Comm, remaining: Array<bool>, new: Out<Comm>) -> Result<()> {
    fn kept<T: Copy>(all: &[T], remains: &[bool], wanted: bool) -> Vec<T> {
        all.iter().zip(remains).filter(|&(_, &remains)| remains == wanted).map(|(&item, _)| item).collect()
    }
    let grid = grid(&comm)?;
    let remains = remaining.read(grid.sizes.len())?;
    let dropped = |rank| kept(&grid.coordinates(rank), &remains, false);
    let own = dropped(comm.scope.rank);
    let members = comm.scope.local.iter().enumerate().filter(|&(rank, _)| dropped(rank) == own);
    let part = Grid { sizes: kept(&grid.sizes, &remains, true), wraps: kept(&grid.wraps, &remains, true) };
    comm.scope.barrier()?;
    give_with(new, comm.part(members.map(|(_, process)| process).collect(), None), Topology::Grid(part))
}

pub fn MPI_Cartdim_get(comm: Comm, count: Out<Length>) -> Result<()> {
    count.set(Length(grid(&comm)?.sizes.len()))
}

pub fn MPI_Cart_get(
    comm: Comm,
    Length(room): Length,
    sizes: OutArray<Length>,
    wraps: OutArray<bool>,
    coordinates: OutArray<i32>,
) -> Result<()> {
    sizes.write(room, grid(&comm)?.sizes.iter().copied().map(Length))?;
    wraps.write(room, grid(&comm)?.wraps.iter().copied())?;
    MPI_Cart_coords(comm.clone(), comm.scope.rank as i32, Length(room), coordinates)
}

pub fn MPI_Cart_coords(
    comm: Comm,
    rank: i32,
    Length(room): Length,
    coordinates: OutArray<i32>,
) -> Result<()> {
    comm.scope.local.process(rank)?;
    coordinates.write(room, grid(&comm)?.coordinates(rank as usize).into_iter().map(|at| at as i32))
}

pub fn MPI_Cart_rank(comm: Comm, coordinates: Array<i32>, rank: Out<Length>) -> Result<()> {
    let grid = grid(&comm)?;
    let found = grid.rank(&coordinates.read_as(grid.sizes.len())?);
    rank.set(Length(found.ok_or_else(|| Error::new(class::ARG, "a coordinate lies outside the grid"))?))
}

pub fn MPI_Cart_shift(
    comm: Comm,
    Length(axis): Length,
    by: i32,
    source: Out<i32>,
    destination: Out<i32>,
) -> Result<()> {
    let grid = grid(&comm)?;
    ensure!(axis < grid.sizes.len(), DIMS, "the grid has no dimension {axis}");
    source.set(grid.shifted(comm.scope.rank, axis, -i64::from(by)))?;
    destination.set(grid.shifted(comm.scope.rank, axis, by.into()))
}

pub fn MPI_Graph_create(
    comm: Comm,
    Length(nodes): Length,
    ends: Array<Length>,
    edges: Array<i32>,
    _reorder: bool,
    new: Out<Comm>,
) -> Result<()> {
    let ends: Vec<usize> = ends.read_as(nodes)?;
    let edges = edges.read(ends.last().copied().unwrap_or_default())?;
    ensure!(edges.iter().all(|&node| (node as usize) < nodes), ARG, "an edge leads outside the graph");
    create(&comm, nodes, Topology::Graph(Graph { ends, edges }), new)
}

pub fn MPI_Graph_map(
    comm: Comm,
    Length(nodes): Length,
    _ends: Array<i32>,
    _edges: Array<i32>,
    rank: Out<i32>,
) -> Result<()> {
    rank.set_as(Signed::or_undefined(map(&comm, nodes)?))
}

pub fn MPI_Graphdims_get(comm: Comm, nodes: Out<Length>, edges: Out<Length>) -> Result<()> {
    nodes.set(Length(graph(&comm)?.ends.len()))?;
    edges.set(Length(graph(&comm)?.edges.len()))
}

pub fn MPI_Graph_get(
    comm: Comm,
    Length(most_ends): Length,
    Length(most_edges): Length,
    ends: OutArray<Length>,
    edges: OutArray<i32>,
) -> Result<()> {
    ends.write(most_ends, graph(&comm)?.ends.iter().copied().map(Length))?;
    edges.write(most_edges, graph(&comm)?.edges.iter().copied())
}

pub fn MPI_Graph_neighbors_count(comm: Comm, rank: i32, count: Out<Length>) -> Result<()> {
    count.set(Length(graph(&comm)?.neighbours(rank)?.len()))
}

pub fn MPI_Graph_neighbors(
    comm: Comm,
    rank: i32,
    Length(room): Length,
    neighbours: OutArray<i32>,
) -> Result<()> {
    neighbours.write(room, graph(&comm)?.neighbours(rank)?.iter().copied())
}

fn read_edges(comm: &Comm, count: usize, ranks: Array<i32>, Weights(weights): &Weights) -> Result<Edges> {
    let ranks = ranks.read(count)?;
    ranks.iter().try_for_each(|&rank| comm.scope.destination(rank, 0).map(drop))?;
    let weights = weights.as_ref().map_or(Ok(vec![1; count]), |weights| weights.read(count))?;
    Ok(ranks.into_iter().zip(weights).collect())
}

pub fn MPI_Dist_graph_create_adjacent(
    comm: Comm,
    Length(inward): Length,
    sources: Array<i32>,
    source_weights: Const<Weights>,
    Length(outward): Length,
    destinations: Array<i32>,
    weights: Const<Weights>,
    _info: Option<Info>,
    _reorder: bool,
    new: Out<Comm>,
) -> Result<()> {
    let sources = read_edges(&comm, inward, sources, &source_weights)?;
    let destinations = read_edges(&comm, outward, destinations, &weights)?;
    let topology = Topology::Distributed { sources, destinations, is_weighted: weights.0.is_some() };
    create(&comm, comm.scope.size(), topology, new)
}

pub fn MPI_Dist_graph_create(
    comm: Comm,
    Length(count): Length,
    sources: Array<i32>,
    degrees: Array<Length>,
    destinations: Array<i32>,
    weights: Const<Weights>,
    _info: Option<Info>,
    _reorder: bool,
    new: Out<Comm>,
) -> Result<()> {
    const INWARD: i32 = 0;
    const OUTWARD: i32 = 1;
    let (scope, degrees) = (comm.intra()?, degrees.read_as::<usize>(count)?);
    let edges = read_edges(&comm, degrees.iter().sum(), destinations, &weights)?;
    let sources =
        sources.read(count)?.into_iter().zip(degrees).flat_map(|(source, degree)| vec![source; degree]);
    let mut lists = vec![Vec::new(); scope.size()];
    for (source, (destination, weight)) in sources.zip(edges) {
        scope.local.process(source).and(scope.local.process(destination))?;
        lists[source as usize].push([OUTWARD, destination, weight]);
        lists[destination as usize].push([INWARD, source, weight]);
    }
    let own = scope.deal(lists)?.concat();
    let going =
        |way| own.iter().filter(|edge| edge[0] == way).map(|&[_, rank, weight]| (rank, weight)).collect();
    let topology = Topology::Distributed {
        sources: going(INWARD),
        destinations: going(OUTWARD),
        is_weighted: weights.0.is_some(),
    };
    create(&comm, scope.size(), topology, new)
}

pub fn MPI_Dist_graph_neighbors_count(
    comm: Comm,
    inward: Out<Length>,
    outward: Out<Length>,
    weighted: Out<bool>,
) -> Result<()> {
    let (sources, destinations, is_weighted) = distributed(&comm)?;
    inward
        .set(Length(sources.len()))
        .and(outward.set(Length(destinations.len())))
        .and(weighted.set(is_weighted))
}

pub fn MPI_Dist_graph_neighbors(
    comm: Comm,
    Length(most_inward): Length,
    sources: OutArray<i32>,
    source_weights: OutWeights,
    Length(most_outward): Length,
    destinations: OutArray<i32>,
    weights: OutWeights,
) -> Result<()> {
    let (inward, outward, is_weighted) = distributed(&comm)?;
    let write = |edges: &Edges, room, ranks: Array<i32>, Weights(weights)| {
        ranks.write(room, edges.iter().map(|&(rank, _)| rank))?;
        weights
            .filter(|_| is_weighted)
            .map_or(Ok(()), |weights| weights.write(room, edges.iter().map(|&(_, weight)| weight)))
    };
    write(inward, most_inward, sources, source_weights)?;
    write(outward, most_outward, destinations, weights)
}
