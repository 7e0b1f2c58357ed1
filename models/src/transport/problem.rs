//! An error of a component, and what its reaction does to the rank.

use rankfall_sim::CauseId;

use crate::Rank;
use crate::component::Component;
use crate::event::Notice;
use crate::happening::{Happening, Killer, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::Signal;

#[derive(Clone, Copy)]
pub(super) struct Problem {
    component: Component,
    trouble: Trouble,
    parent: Option<CauseId>,
}

/// The call fails for this reason, unless the rank has already died of it.
pub struct Halted(pub CauseId);

impl Problem {
    pub fn new(component: Component, trouble: Trouble, parent: impl Into<Option<CauseId>>) -> Self {
        Self { component, trouble, parent: parent.into() }
    }

    #[cold]
    pub fn report(self, site: &mut Site, rank: Rank, reaction: Reaction) -> CauseId {
        let Site { cx, os, .. } = site;
        let Self { component, trouble, parent } = self;
        let cause = cx.record(parent, Happening::Trouble { rank, component, trouble });
        if !matches!(reaction, Reaction::Ignore | Reaction::Retry) {
            cx.notify(Notice::Output(rank, cause));
        }
        match reaction {
            Reaction::Ignore | Reaction::Retry | Reaction::Log | Reaction::Copy => {}
            Reaction::Fail => cx.notify(Notice::Error(rank, cause)),
            Reaction::Assert => os.quit(cx, rank, 1, Some(cause)),
            Reaction::Exit => os.quit(cx, rank, 255, Some(cause)),
            Reaction::Abort => os.signal(cx, rank, Signal::Abrt, Killer::Itself, cause),
            Reaction::Segv => os.signal(cx, rank, Signal::Segv, Killer::Kernel, cause),
            Reaction::Bus => os.signal(cx, rank, Signal::Bus, Killer::Kernel, cause),
        }
        cause
    }

    pub fn is_of_ucx(self) -> bool {
        self.component.is_ucx()
    }

    /// Whether sends wait for ever for what is missing, and report nothing.
    pub fn is_endless(self) -> bool {
        matches!((self.component, self.trouble), (Component::Provider(_), Trouble::NoLane { .. }))
    }

    pub fn fail(self, site: &mut Site, rank: Rank) -> Halted {
        Halted(self.report(site, rank, Reaction::Log))
    }
}

/// Reports an error of the MPI library itself.
pub fn report(
    site: &mut Site,
    rank: Rank,
    trouble: Trouble,
    parent: Option<CauseId>,
    reaction: Reaction,
) -> CauseId {
    Problem::new(Component::Library, trouble, parent).report(site, rank, reaction)
}
