//! The sentence for each way in which a property breaks.

use rankfall_models::{Action, Breach};
use rankfall_sim::Span;

use super::{Phrase, Run};

impl Run {
    pub(super) fn breach(&self, breach: Breach) -> String {
        let (outcome, deadline) = (self.outcome, self.model.spec().deadline);
        match breach {
            Breach::MatchedTwice { from, to } => {
                format!("Rank {to} matched a message from rank {from} twice, or one never sent.")
            }
            Breach::DeliveredTwice { to } => {
                format!("The transport handed rank {to} a packet twice, or one that was for another rank.")
            }
            Breach::Skipped { from, to } => {
                format!("A message from rank {from} never reached rank {to}, though a later one did.")
            }
            Breach::Overtaken { from, to } => {
                format!("A message from rank {from} to rank {to} overtook an earlier one.")
            }
            Breach::ShortReceive { from, to, sent, received } => format!(
                "A receive of rank {to} succeeded with {} of the {} bytes that rank {from} sent.",
                received.0, sent.0
            ),
            Breach::Garbled { from, to } => {
                format!(
                    "A receive of rank {to} succeeded with bytes that are not where rank {from} had them."
                )
            }
            Breach::IllegalTransition(transition) => {
                format!("A machine made a move that its table lacks ({transition}).")
            }
            Breach::ActedAfterDeath(rank, action) => {
                let action = match action {
                    Action::Call => "made a call",
                    Action::Send => "sent a message",
                    Action::Match => "matched a message",
                };
                format!("Rank {rank} {action} after its death.")
            }
            Breach::Leaked { rank, resource, amount } => {
                format!(
                    "Rank {rank} still held {} of `{resource}` after MPI_Finalize.",
                    resource.amount(amount)
                )
            }
            Breach::ReleasedTooMuch { rank, resource } => {
                format!("Rank {rank} gave back more of `{resource}` than it took.")
            }
            Breach::WaitsForEver => "The job waits for ever: nothing fails it, and nothing ends it.".into(),
            Breach::StoodStill(length) => {
                format!("The job stood still for {length}, which is past the deadline of {deadline}.")
            }
            Breach::RanAlone => "The launcher gave 0, but ranks ran alone, each as rank 0 of 1.".into(),
            Breach::Unfinished => "The launcher gave 0, though not every rank finished.".into(),
            Breach::FailedByTransient(total) => {
                let over = if total == Span::ZERO { "at once".into() } else { format!("in {total}") };
                format!(
                    "The job {outcome} from a network fault that was over {over}; it completes without it."
                )
            }
            Breach::WorkingPathUnused => {
                format!("The job {outcome}, though a permitted, working path still joined all its ranks.")
            }
            Breach::Orphans(ranks) => {
                format!("The launcher left {} running for over {deadline}.", ranks.phrase())
            }
            Breach::Deadlock => self.deadlock(),
        }
    }
}
