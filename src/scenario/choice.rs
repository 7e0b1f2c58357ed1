//! `[[choice]]`, checked and written.

use std::collections::BTreeMap;

use rankfall_models::{Answer, Buffering, Choice, Choices, Manner, Rank};
use rankfall_sim::Span;
use toml_edit::{ArrayOfTables, Table};

use super::file::{File, given};
use super::problem::{Flaw, Key, Problem};
use super::ranks::World;
use super::{file, number};

/// Which question a choice answers: its rank, the key of its answer, and its `nth`.
pub type QuestionId = (Rank, &'static str, u64);

pub fn question_id(choice: &Choice) -> QuestionId {
    let key = match choice.answer {
        Answer::Sender(_) => "sender",
        Answer::Request(_) => "request",
        Answer::Buffered(_) => "buffered",
    };
    (choice.rank, key, choice.nth)
}

/// A rank that is absent is an error, unless one of the jobs that an override shrank had it.
pub fn check_all(
    file: &File,
    world: World,
    larger: &dyn Fn() -> Vec<World>,
    warnings: &mut Vec<String>,
) -> Result<Choices, Problem> {
    let (mut made, mut answered) = (Vec::new(), BTreeMap::new());
    for (index, given) in file.choice.iter().enumerate() {
        let key = Key::of("choice").item(index);
        let fits_larger = || larger().into_iter().any(|world| check(given, &key, world).is_ok());
        match check(given, &key, world) {
            Ok(choice) => {
                if let Some(other) = answered.insert(question_id(&choice), index + 1) {
                    let problem = key.wrong(format!("it answers the same question as choice {other}"));
                    return Err(problem.help("`nth` says which of the rank's questions is meant"));
                }
                made.push(choice);
            }
            Err(problem) if problem.flaw == Flaw::Absent && fits_larger() => {
                warnings.push(format!("choice {} is skipped: the smaller job lacks its ranks", index + 1));
            }
            Err(problem) => return Err(problem),
        }
    }
    let file::Job { buffering, synchronize, polls, ref slow_rank, slow_by, .. } = file.job;
    let job = Key::of("job");
    let of_programs = given!(file.job, synchronize polls slow_rank slow_by).next();
    if let Some(key) = of_programs.filter(|_| file.job.command.0.is_empty()) {
        return Err(job.join(key).wrong("it applies only to a real program"));
    }
    if slow_by.is_some() {
        job.require("slow_rank", slow_rank.as_ref(), "`slow_by`")?;
    }
    let slow = slow_rank.as_ref().map(|rank| world.rank(&job.join("slow_rank"), &rank.0)).transpose()?;
    let manner = Manner {
        synchronizes: synchronize.is_some_and(|it| it.0),
        polls: polls.map(|word| word.0),
        slow: slow.map(|rank| (rank, slow_by.map_or(Span::millis(1), |span| span.0))),
    };
    Ok(Choices { buffering: buffering.map_or(Buffering::Stack, |word| word.0), manner, made })
}

fn check(given: &file::Choice, key: &Key, world: World) -> Result<Choice, Problem> {
    let answer = match (&given.sender, given.request, given.buffered) {
        (Some(sender), None, None) => Answer::Sender(world.rank(&key.join("sender"), &sender.0)?),
        (None, Some(request), None) => Answer::Request(request.0 as u32),
        (None, None, Some(buffered)) => Answer::Buffered(buffered.0),
        _ => return Err(key.wrong("a choice needs exactly one of `sender`, `request` and `buffered`")),
    };
    let rank = given.rank.as_ref().map(|rank| world.rank(&key.join("rank"), &rank.0)).transpose()?;
    Ok(Choice { rank: rank.unwrap_or_default(), nth: given.nth.map_or(1, |nth| nth.0), answer })
}

/// The `[[choice]]` tables that read back as these.
pub fn choice_tables(choices: &[Choice]) -> ArrayOfTables {
    let table = |choice: &Choice| {
        let ((rank, key, nth), mut table) = (question_id(choice), Table::new());
        table["rank"] = i64::from(rank.0).into();
        table["nth"] = number(nth).into();
        table[key] = match choice.answer {
            Answer::Sender(sender) => i64::from(sender.0).into(),
            Answer::Request(index) => i64::from(index).into(),
            Answer::Buffered(is_buffered) => is_buffered.into(),
        };
        table
    };
    choices.iter().map(table).collect()
}
