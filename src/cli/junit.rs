//! JUnit XML, for a CI's page of results.

use std::path::Path;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Status;
use crate::text::escape;
use crate::{Error, files};

pub struct Case {
    /// Neighbours with the same one share a suite.
    pub suite: String,
    pub name: String,
    pub status: Status,
    /// Why it did not pass. The first line is its summary.
    pub lines: Vec<String>,
    pub took: Duration,
}

pub fn write(path: &Path, title: &str, cases: &[Case]) -> Result<(), Error> {
    let mut report = Report::new(title);
    for cases in cases.chunk_by(|a, b| a.suite == b.suite) {
        let mut suite = TestSuite::new(&*escape(&cases[0].suite));
        suite.add_test_cases(cases.iter().map(test_case));
        report.add_test_suite(suite);
    }
    let xml = report
        .to_string()
        .map_err(|cause| Error::input(format!("cannot write {}: {cause}", path.display())))?;
    files::write_whole(path, xml)
}

fn test_case(case: &Case) -> TestCase {
    let mut status = match case.status {
        Status::Done => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Incomplete | Status::BadInput => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let lines: Vec<_> = case.lines.iter().map(|line| escape(line)).collect();
    if let Some(summary) = lines.first() {
        status.set_message(&**summary).set_description(lines.join("\n"));
    }
    let mut test_case = TestCase::new(&*escape(&case.name), status);
    test_case.set_classname(&*escape(&case.suite)).set_time(case.took);
    test_case
}
