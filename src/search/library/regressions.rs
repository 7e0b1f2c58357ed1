//! A folder of scenarios that once failed.

use std::hash::Hasher;
use std::io;
use std::path::PathBuf;

use rankfall_models::Budget;
use rankfall_sim::Digest;

use super::{FaultPlan, Finding};
use crate::scenario::{Allowance, NO_CAUSE};
use crate::search::check::{Case, file_name};
use crate::{Error, Scenario, files};

/// With no folder it holds nothing and saves nothing.
#[derive(Clone, Debug, Default)]
pub struct Regressions(pub Option<PathBuf>);

impl Regressions {
    /// Each with the code of `like`, in the order of their names.
    pub fn load(&self, like: &Scenario) -> Result<Vec<(PathBuf, Case)>, Error> {
        let Some(folder) = &self.0 else { return Ok(Vec::new()) };
        let listed =
            std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = match listed {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            listed => listed.map_err(|cause| {
                Error::input(format!("cannot read the folder {}: {}", folder.display(), cause.kind()))
            })?,
        };
        paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")));
        paths.sort();
        let load = |path: PathBuf| {
            let scenario = like.rewritten(&path.display().to_string(), files::read_text(&path)?);
            Ok((path, Case::of(&scenario)?))
        };
        paths.into_iter().map(load).collect()
    }

    /// What they still break.
    pub fn recurring(
        &self,
        like: &Scenario,
        allowed: &[Allowance],
        budget: Budget,
    ) -> Result<Vec<Finding>, Error> {
        let mut findings = Vec::new();
        for (path, case) in self.load(like)? {
            let plan = FaultPlan { case: Box::new(case), budget };
            let report = plan.run()?;
            let is_allowed =
                |property| allowed.iter().any(|it| it.covers(property, report.cause().unwrap_or(NO_CAUSE)));
            let broken = report.violations().into_iter().filter(|(property, _)| !is_allowed(property));
            findings.extend(broken.map(|(property, text)| Finding {
                property,
                text: text.into(),
                plan: plan.clone(),
                file: Some(path.clone()),
            }));
        }
        Ok(findings)
    }

    /// The name ends in a hash of the case, so that a new failure never replaces an old one.
    pub fn save(&self, case: &Case, title: &str, toml: &str) -> Result<Option<PathBuf>, Error> {
        let Some(folder) = &self.0 else { return Ok(None) };
        let mut digest = Digest::default();
        digest.write(case.to_toml("").as_bytes());
        let path =
            folder.join(file_name(&case.job.scenario, [title, &format!("{:08x}", digest.finish() as u32)]));
        files::make_folder(folder)?;
        files::write_whole(&path, toml)?;
        Ok(Some(path))
    }
}
