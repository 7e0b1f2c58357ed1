//! The lines of Slurm's `topology.conf`. A block of `topology/block` is read as a switch.

use super::facts::{Facts, Switch, distinct};
use super::slurm::Record;
use crate::Error;
use crate::text::quote;

pub(super) fn read(record: &Record, facts: &mut Facts) -> Result<(), Error> {
    record.warn_of_keys_other_than(&["Nodes", "Switches"], facts);
    let place = &record.place;
    let [name] = &facts.expand(record.subject()?, place)?[..] else {
        return Err(place.error(format!("{} is not the name of one switch", quote(record.subject()?))));
    };
    let [nodes, switches] = ["Nodes", "Switches"].map(|key| record.get(key).filter(|&list| list != "(null)"));
    if nodes.or(switches).is_none() && record.get("BlockName").is_none() {
        return Err(place.error(format!("the switch {} has neither Nodes nor Switches", quote(name))));
    }
    // `scontrol show topology` gives an upper switch every node beneath it.
    let nodes = nodes.filter(|_| record.get("Level").is_none_or(|level| level == "0"));
    let switch = Switch {
        name: name.clone(),
        nodes: distinct(facts.add_hosts(nodes.unwrap_or(""), place)?),
        switches: distinct(facts.expand(switches.unwrap_or(""), place)?),
    };
    facts.tree.switches.push(place.states(switch));
    Ok(())
}
