//! How connections end: a peer's death, a reset, or retries that run out.

use rankfall_sim::CauseId;

use super::connection::Connection;
use super::{Component, ConnectionState, Halted, Problem, QueuePairState, Transports};
use crate::errno::Errno;
use crate::event::{Break, Cargo, Packet, Stream};
use crate::happening::{Happening, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::{Bytes, NetworkId, NodeId, Rank};

impl Transports<'_> {
    /// The kernel closes a dead process's sockets, behind what they still have to send.
    pub fn close_sockets(&mut self, site: &mut Site, rank: Rank) {
        let inbox = std::mem::take(&mut self.ports[rank].inbox);
        let Some(death) = site.os.cause(rank) else { return };
        let mut unread: Vec<Rank> = inbox.iter().map(|&(from, _)| from).collect();
        unread.sort_unstable();
        let mut closed = None;
        for connection in &self.holdings[rank].connections {
            let lane = &self.lanes[connection.lane];
            let Some(network) =
                lane.network().filter(|_| !lane.rdma && connection.state == ConnectionState::Connected)
            else {
                continue;
            };
            let cause =
                *closed.get_or_insert_with(|| site.cx.record(death, Happening::SocketsClosed { rank }));
            let how = if unread.binary_search(&connection.peer).is_ok() { Break::Unread } else { Break::Fin };
            let (stream, now) = (Stream::between(rank, connection.peer, network), site.cx.now());
            site.fabric.send(
                &mut site.cx,
                stream,
                Cargo::Packet(Packet::Broken(how, cause)),
                Bytes::ZERO,
                now,
            );
        }
    }

    /// Resets every open connection between a node and the rest. What is on its way is lost.
    pub fn reset(&mut self, site: &mut Site, node: NodeId, network: NetworkId, cause: CauseId) {
        self.any_reset = true;
        self.reset_sessions(site, node, network, cause);
        for rank in site.cx.spec.ranks_on(node) {
            let open = self.holdings[rank].connections.iter().filter(|connection| {
                connection.state == ConnectionState::Connected
                    && self.lanes[connection.lane].network() == Some(network)
                    && site.os.node(connection.peer) != node
            });
            let peers: Vec<Rank> = open.map(|connection| connection.peer).collect();
            for (rank, peer) in peers.into_iter().flat_map(|peer| [(rank, peer), (peer, rank)]) {
                if let Some(connection) =
                    self.find(rank, peer).filter(|connection| connection.reset.is_none())
                {
                    connection.reset = Some(cause);
                    connection.was_reset_here = site.os.node(rank) == node;
                    let how = if connection.was_reset_here { Break::Aborted } else { Break::Reset };
                    self.reach(site, peer, rank, Packet::Broken(how, cause));
                }
            }
            if self.holdings[rank].queue_pairs == Some(QueuePairState::ReadyToSend)
                && let Some(&peer) = self.strangers(site, rank).first()
                && self.lane(site, rank, peer).is_ok_and(|lane| {
                    self.lanes[lane].connected.is_none() && self.lanes[lane].network() == Some(network)
                })
            {
                self.reach(site, peer, rank, Packet::Broken(Break::Reset, cause));
            }
        }
    }

    /// A send meets a reset before any poll does.
    #[cold]
    pub(super) fn write_to_reset(
        &mut self,
        site: &mut Site,
        (rank, peer): (Rank, Rank),
        size: Bytes,
    ) -> Result<(), Halted> {
        let Some((lane, settings)) = self.settings_of(rank, peer) else { return Ok(()) };
        let Some(&mut Connection { reset: Some(reset), state, was_reset_here, .. }) = self.find(rank, peer)
        else {
            return Ok(());
        };
        let errno = if was_reset_here { Errno::ConnectionAborted } else { Errno::ConnectionReset };
        let problem = Problem::new(self.lanes[lane].component, Trouble::WriteFailed { peer, errno }, reset);
        let is_unnoticed = state == ConnectionState::Connected;
        let is_watched = is_unnoticed && size > settings.copies_up_to;
        match if is_watched { settings.on_broken_large_send } else { settings.on_broken_send } {
            Reaction::Fail => return Err(problem.fail(site, rank)),
            Reaction::Log if is_unnoticed => {
                self.move_connection(site, rank, peer, ConnectionState::Broken);
                self.refund(site, rank, peer);
                problem.meet(site, rank, Reaction::Log);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn reset_of(&mut self, rank: Rank, peer: Rank) -> Option<CauseId> {
        self.find(rank, peer)?.reset
    }

    pub(super) fn take_break(&mut self, site: &mut Site, pair: (Rank, Rank), how: Break, cause: CauseId) {
        let (rank, peer) = pair;
        let Ok(lane) = self.lane(site, rank, peer).map(|lane| self.lanes[lane]) else { return };
        let exceeded = Trouble::RetriesExceeded { peer, network: lane.network().unwrap_or_default() };
        let Some(settings) = lane.connected else {
            self.move_queue_pairs(site, rank, &[QueuePairState::Error]);
            return self.obstruct(site, pair, Problem::new(lane.component, exceeded, cause), lane.on_error);
        };
        let is_open = |state| matches!(state, ConnectionState::Connected | ConnectionState::Requested);
        let Some(connection) = self.find(rank, peer).filter(|connection| is_open(connection.state)) else {
            return;
        };
        let was_cut = std::mem::take(&mut connection.partial) > 0;
        let is_closed = matches!(how, Break::Fin | Break::Unread);
        connection.reset = connection.reset.or(Some(cause).filter(|_| !is_closed));
        // A closed connection is freed, and the next send starts again. UCX makes its own only once.
        let is_freed = is_closed && lane.component != Component::UcxTcp;
        self.move_connection(
            site,
            rank,
            peer,
            if is_freed { ConnectionState::Idle } else { ConnectionState::Broken },
        );
        self.refund(site, rank, peer);
        let on_reset = if was_cut && settings.on_reset == Reaction::Ignore {
            settings.on_cut
        } else {
            settings.on_reset
        };
        let (errno, reaction) = match how {
            Break::Fin | Break::Unread if was_cut => (Errno::NotConnected, settings.on_cut),
            Break::Fin => return,
            Break::Unread => (Errno::ConnectionReset, settings.on_unread),
            Break::Reset => (Errno::ConnectionReset, on_reset),
            Break::Aborted => (Errno::ConnectionAborted, on_reset),
            Break::TimedOut => (Errno::TimedOut, settings.on_timeout),
        };
        let trouble = if lane.rdma { exceeded } else { Trouble::Disconnected { peer, errno } };
        let met = Problem::new(lane.component, trouble, cause).meet(site, rank, reaction);
        if let Some(connection) = self.find(rank, peer).filter(|_| !is_closed) {
            connection.reset = Some(met);
        }
    }
}
