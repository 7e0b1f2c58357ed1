//! Whether the ranks of each collective agree on it.

use std::collections::BTreeMap;

use rankfall_libmpi::protocol::{
    Called, Collective, CollectiveKind, Misuse, Operator, Root, Rule, Signature,
};
use rankfall_libmpi::reduction;
use rankfall_models::{CommId, Communicators, Groups, Rank};

#[derive(Default)]
pub struct Ledger {
    /// How many each member has entered, by its place.
    entered: BTreeMap<CommId, Vec<u64>>,
    /// Those that some members have yet to enter.
    open: BTreeMap<(CommId, u64), Meeting>,
}

#[derive(Default)]
struct Meeting {
    arrivals: u32,
    call: Option<(Called, (&'static str, CollectiveKind))>,
    root: Option<(Called, Rank)>,
    operator: Option<(Called, &'static str)>,
    share: Option<(Called, Signature)>,
    terms: Option<(Called, Vec<u64>)>,
    /// By place, where each pair has a part of its own.
    parts: BTreeMap<u32, Parts>,
}

struct Parts {
    called: Called,
    groups: Groups,
    sent: Vec<Signature>,
    received: Vec<Signature>,
}

/// The first to give a value sets it. Gives that one, if this one does not agree.
fn clash<T: Copy>(
    known: &mut Option<(Called, T)>,
    own: (Called, T),
    agree: fn(T, T) -> bool,
) -> Option<(Called, T)> {
    Some(*known.get_or_insert(own)).filter(|&(_, first)| !agree(first, own.1))
}

fn misuse(text: impl Into<String>, calls: &[Called]) -> Misuse {
    Misuse::new(Rule::CallsAgree, text, calls)
}

impl Ledger {
    pub fn enter(
        &mut self,
        comm: CommId,
        called: Called,
        given: &Collective,
        comms: &Communicators,
    ) -> Result<(), Misuse> {
        let (size, rank) = (comms.size(comm), Rank(called.rank));
        let Some(place) = comms.place(comm, rank) else { return Ok(()) };
        let nth = &mut self.entered.entry(comm).or_insert_with(|| vec![0; size as usize])[place as usize];
        *nth += 1;
        let key = (comm, *nth);
        let (meeting, groups) = (self.open.entry(key).or_default(), comms.groups(comm, rank));
        meeting.arrivals += 1;
        let root = match given.root {
            Root::Member { number } if (number as usize) < groups.peers().len() => {
                Some(comms.member(comm, groups.peers().start + number))
            }
            Root::Here => Some(rank),
            _ => None,
        };
        let has_root = matches!(
            given.kind,
            CollectiveKind::Bcast | CollectiveKind::Reduce | CollectiveKind::Gather | CollectiveKind::Scatter
        );
        let agreed = meeting.compare(called, given, root.filter(|_| has_root));
        if given.varies {
            let (sent, received) = given.signatures.split_at(given.sent.len().min(given.signatures.len()));
            meeting
                .parts
                .insert(place, Parts { called, groups, sent: sent.into(), received: received.into() });
        }
        let whole = (meeting.arrivals == size).then(|| self.open.remove(&key)).flatten();
        let root = |meeting: &Meeting| comms.place(comm, meeting.root?.1);
        agreed
            .and_then(|()| whole.map_or(Ok(()), |meeting| meeting.compare_parts(given.kind, root(&meeting))))
    }

    /// For when no more calls will be made.
    pub fn unfinished(&self, comms: &Communicators) -> Option<Misuse> {
        self.open.iter().find_map(|(&(comm, nth), meeting)| {
            let absent =
                comms.member(comm, self.entered[&comm].iter().position(|&entered| entered < nth)? as u32);
            Some(misuse(format!("{{0}} is never joined by rank {absent}."), &[meeting.call?.0]))
        })
    }
}

impl Meeting {
    fn compare(&mut self, called: Called, given: &Collective, root: Option<Rank>) -> Result<(), Misuse> {
        if let Some((first, _)) = clash(&mut self.call, (called, (family(called), given.kind)), |a, b| a == b)
        {
            return Err(misuse(
                "{0} meets {1}. The ranks of a communicator must call its collectives in one order.",
                &[called, first],
            ));
        }
        if let Some(own) = root
            && let Some((first, theirs)) = clash(&mut self.root, (called, own), |a, b| a == b)
        {
            return Err(misuse(
                format!("{{0}} has rank {own} as its root, and {{1}} has rank {theirs}."),
                &[called, first],
            ));
        }
        if let Some(own) = operator_name(given.operator).filter(|_| given.count > 0)
            && let Some((first, theirs)) = clash(&mut self.operator, (called, own), |a, b| a == b)
        {
            return Err(misuse(
                format!("{{0}} reduces with {own}, and {{1}} with {theirs}."),
                &[called, first],
            ));
        }
        let (first, terms) = self.terms.get_or_insert_with(|| (called, given.terms.clone()));
        if *terms != given.terms {
            return Err(misuse("{0} and {1} are given different counts or dimensions.", &[called, *first]));
        }
        for &own in given.signatures.iter().filter(|_| !given.varies) {
            match clash(&mut self.share, (called, own), Signature::agrees_with) {
                Some((first, sent)) if first == called => {
                    return Err(misuse(
                        format!("{{0}} sends {sent} to a rank, and takes {own} from one."),
                        &[called],
                    ));
                }
                Some((first, theirs)) => {
                    return Err(misuse(
                        format!("{{0}} has {own} for a rank, and {{1}} has {theirs}."),
                        &[called, first],
                    ));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// `root` is a place.
    fn compare_parts(&self, kind: CollectiveKind, root: Option<u32>) -> Result<(), Misuse> {
        for to in self.parts.values() {
            for (peer, &wanted) in to.groups.peers().zip(&to.received) {
                let place = if kind == CollectiveKind::Scatter { root } else { Some(peer) };
                let Some(from) = place.and_then(|place| self.parts.get(&place)) else { continue };
                let is_for_each = matches!(kind, CollectiveKind::Scatter | CollectiveKind::Alltoall);
                match from.sent.get(if is_for_each { to.groups.me as usize } else { 0 }) {
                    Some(sent) if !sent.agrees_with(wanted) => {
                        let text = format!("{{0}} expects {wanted} from {{1}}, which sends it {sent}.");
                        return Err(misuse(text, &[to.called, from.called]));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// The functions of one family may meet each other.
fn family(called: Called) -> &'static str {
    let name = called.function.name().unwrap_or_default();
    let families = [
        "MPI_Start",
        "MPI_File_read",
        "MPI_File_write",
        "MPI_File_iread",
        "MPI_File_iwrite",
        "MPI_Comm_dup",
        "MPI_Comm_idup",
    ];
    families.into_iter().find(|family| name.starts_with(family)).unwrap_or(name)
}

fn operator_name(operator: Operator) -> Option<&'static str> {
    use reduction::Operator::*;
    Some(match operator {
        Operator::None => return None,
        Operator::Own { .. } => "an operator of its own",
        Operator::Predefined { reduction } => match reduction.operator {
            Sum => "MPI_SUM",
            Product => "MPI_PROD",
            Min => "MPI_MIN",
            Max => "MPI_MAX",
            And => "MPI_LAND",
            Or => "MPI_LOR",
            Xor => "MPI_LXOR",
            BitAnd => "MPI_BAND",
            BitOr => "MPI_BOR",
            BitXor => "MPI_BXOR",
            MinLoc => "MPI_MINLOC",
            MaxLoc => "MPI_MAXLOC",
            Replace | Keep => return None,
        },
    })
}
