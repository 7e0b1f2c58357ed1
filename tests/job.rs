//! Running a scenario through the library, and reading its result.

use std::fmt;
use std::ops::Index;
use std::time::Duration;

use rankfall::{Outcome, Report, Scenario};
use serde_json::Value;

pub const INFINIBAND: &str = "[{ kind = 'infiniband' }]";

pub struct Ran {
    pub report: Report,
    json: Value,
}

#[track_caller]
pub fn scenario(toml: &str) -> Scenario {
    Scenario::parse(toml).unwrap()
}

/// At seed 1.
#[track_caller]
pub fn run(scenario: &Scenario) -> Ran {
    let report = scenario.run(1).unwrap();
    Ran { json: serde_json::from_str(&report.to_json()).unwrap(), report }
}

impl Ran {
    #[track_caller]
    pub fn completes(self) -> Self {
        assert_eq!((self.report.outcome(), self.report.cause()), (Outcome::Completed, None), "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails_from(self, cause: &str) -> Self {
        assert!(
            self.report.outcome() != Outcome::Completed && self.report.cause() == Some(cause),
            "{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(self.report.log().iter().any(|line| line.contains(text)), "no {text:?} in {self:?}");
        self
    }

    pub fn seconds(&self) -> f64 {
        self.report.time().as_secs_f64()
    }

    /// When the cause struck.
    pub fn struck(&self) -> Duration {
        Duration::from_nanos(self["cause"]["time_ns"].as_u64().unwrap())
    }

    /// The entry of `resources` with this name, or null.
    pub fn resource(&self, name: &str) -> &Value {
        self["resources"]
            .as_array()
            .unwrap()
            .iter()
            .find(|usage| usage["name"] == name)
            .unwrap_or(&Value::Null)
    }

    pub fn peak(&self, resource: &str) -> u64 {
        self.resource(resource)["peak"].as_u64().unwrap_or(0)
    }
}

impl Index<&str> for Ran {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.json[key]
    }
}

impl fmt::Debug for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}
