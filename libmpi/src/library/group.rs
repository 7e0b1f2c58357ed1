//! Ordered sets of processes, which are named by their ranks in the job.

use std::ops::Range;
use std::rc::Rc;

use super::abi::{Constant, Handle, Object, Predefined, class, constant, predefined};
use super::error::{Error, Result};
use super::os;

#[derive(Clone)]
pub enum Members {
    /// The world takes no memory, however large it is.
    Consecutive(Range<u32>),
    Listed(Rc<Listed>),
}

pub struct Listed {
    processes: Vec<u32>,
    /// The numbers, sorted by their processes.
    sorted: Vec<u32>,
}

pub type Group = Handle<Members>;

impl Object for Members {
    const NOUN: &str = "group";
    const CLASS: Constant = class::GROUP;

    fn table() -> &'static [Predefined] {
        predefined::GROUP
    }

    fn named(_: &str) -> Result<Self> {
        Ok(Self::Consecutive(0..0))
    }
}

pub fn own_process() -> u32 {
    os::identity().map_or(0, |identity| identity.rank)
}

impl Members {
    pub fn len(&self) -> usize {
        match self {
            Self::Consecutive(range) => range.len(),
            Self::Listed(listed) => listed.processes.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, number: usize) -> Option<u32> {
        match self {
            Self::Consecutive(range) => range.clone().nth(number),
            Self::Listed(listed) => listed.processes.get(number).copied(),
        }
    }

    /// For a number that the program gave.
    pub fn process(&self, number: i32) -> Result<u32> {
        let outside = || Error::new(class::RANK, format!("there is no rank {number} among {}", self.len()));
        self.get(number as usize).ok_or_else(outside)
    }

    pub fn number_of(&self, process: u32) -> Option<usize> {
        match self {
            Self::Consecutive(range) => range.contains(&process).then(|| (process - range.start) as usize),
            Self::Listed(listed) => {
                let found =
                    listed.sorted.binary_search_by_key(&process, |&number| listed.processes[number as usize]);
                Some(listed.sorted[found.ok()?] as usize)
            }
        }
    }

    pub fn rank_of(&self, process: u32) -> i32 {
        self.number_of(process).map_or(constant::UNDEFINED.get(), |number| number as i32)
    }

    pub fn contains(&self, process: u32) -> bool {
        self.number_of(process).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.len()).filter_map(|number| self.get(number))
    }

    pub fn to_vec(&self) -> Vec<u32> {
        self.iter().collect()
    }

    /// `MPI_IDENT`, `MPI_SIMILAR` or `MPI_UNEQUAL`, which every ABI numbers in that order.
    pub fn compare(&self, other: &Self) -> i32 {
        match self.len() == other.len() && self.iter().all(|process| other.contains(process)) {
            true if self.iter().eq(other.iter()) => constant::IDENT.get(),
            true => constant::SIMILAR.get(),
            false => constant::UNEQUAL.get(),
        }
    }

    pub fn into_group(self) -> Result<Group> {
        if self.is_empty() { Group::named("MPI_GROUP_EMPTY") } else { Ok(Group::new(self)) }
    }
}

impl FromIterator<u32> for Members {
    fn from_iter<I: IntoIterator<Item = u32>>(processes: I) -> Self {
        let processes: Vec<u32> = processes.into_iter().collect();
        let mut sorted: Vec<u32> = (0..processes.len() as u32).collect();
        sorted.sort_by_key(|&number| processes[number as usize]);
        Self::Listed(Rc::new(Listed { processes, sorted }))
    }
}
