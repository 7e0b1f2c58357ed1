//! A small run of the imported job, since its variables may name hardware that no file describes.

use super::facts::Facts;
use super::size::Size;
use super::stack::Stack;
use crate::text::quote;
use crate::{Error, Outcome, Scenario};

/// Providers and components for adapters that are not modelled.
const FOREIGN: [&str; 13] =
    ["psm", "psm2", "psm3", "opx", "efa", "cxi", "gni", "ugni", "usnic", "cm", "ofi", "uct", "smcuda"];

/// Leaves out the variables that fail the job only for want of the user's real hardware. Any other failure is
/// the script's own, and stays.
pub(super) fn rehearse(toml: &str, size: &Size, stack: &mut Stack, facts: &mut Facts) -> Result<(), Error> {
    let Some(script) = facts.script.as_ref().filter(|_| !stack.env.is_empty()) else { return Ok(()) };
    let small = Scenario::unchecked("the imported scenario", toml.to_owned())
        .set("cluster.nodes", size.nodes.value.min(2))
        .set("job.ranks", size.nodes.value.min(2) * size.ranks_per_node.value.min(2))
        .set("job.ranks_per_node", size.ranks_per_node.value.min(2));
    let failure_without = |names: &[String]| {
        let scenario =
            names.iter().fold(small.clone(), |scenario, name| scenario.unset(&format!("job.env.{name}")));
        let report = scenario.run(1)?;
        Ok::<_, Error>(
            (report.outcome() != Outcome::Completed).then(|| report.cause().unwrap_or("a time-out")),
        )
    };
    let Some(cause) = failure_without(&[])? else { return Ok(()) };
    let suspects = stack.env.iter().filter(|(name, value)| names_unknown_hardware(name, value));
    let mut culprits: Vec<_> = suspects.map(|(name, _)| name.clone()).collect();
    if failure_without(&culprits)?.is_some() {
        let warning = format!("even a small job fails as imported ({cause}); `rankfall run` shows why");
        facts.warnings.add(&script.file, warning);
        return Ok(());
    }
    for index in (0..culprits.len()).rev() {
        let name = culprits.remove(index);
        if failure_without(&culprits)?.is_some() {
            culprits.push(name);
        }
    }
    for name in culprits {
        let setting = quote(&format!("{name}={}", stack.env.remove(&name).unwrap_or_default()));
        let warning = format!("ignored {setting}, which needs adapters or addresses that the scenario lacks");
        facts.warnings.add(&script.env[&name].place, warning);
    }
    Ok(())
}

fn names_unknown_hardware(name: &str, value: &str) -> bool {
    let is_about_interfaces = ["_if_include", "_if_exclude", "_IFACE"].iter().any(|end| name.ends_with(end));
    let chooses = name.ends_with("_PROVIDER") || ["OMPI_MCA_btl", "OMPI_MCA_pml"].contains(&name);
    is_about_interfaces
        || (chooses && value.split([',', ';']).any(|item| FOREIGN.contains(&item.to_lowercase().trim())))
}
