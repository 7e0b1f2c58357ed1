//! Info objects. The library keeps hints, and acts on almost none.

use std::cell::RefCell;

use super::abi::{Constant, Handle, Object, Predefined, class, constant, predefined};
use super::error::{Result, ensure};
use super::os;

/// In the order in which the keys were first set.
#[derive(Clone, Default)]
pub struct Hints {
    pub pairs: RefCell<Vec<Pair>>,
}

type Pair = (Vec<u8>, Vec<u8>);

pub type Info = Handle<Hints>;

impl Object for Hints {
    const NOUN: &str = "info object";
    const CLASS: Constant = class::INFO;

    fn table() -> &'static [Predefined] {
        predefined::INFO
    }

    fn named(_: &str) -> Result<Self> {
        let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        Ok(Self::of_environment(
            line.split(|&byte| byte == 0).filter(|word| !word.is_empty()).map(Vec::from).collect(),
        ))
    }
}

impl Hints {
    pub fn of(info: Option<Info>) -> Self {
        info.map(|info| Self::clone(&info)).unwrap_or_default()
    }

    pub fn of_environment(command: Vec<Vec<u8>>) -> Self {
        let hints = Self::default();
        if let [program, arguments @ ..] = &command[..] {
            hints.set(b"command", program);
            (!arguments.is_empty()).then(|| hints.set(b"argv", &arguments.join(&b' ')));
        }
        std::env::var("PMI_SIZE").iter().for_each(|size| hints.set(b"maxprocs", size.as_bytes()));
        os::identity().inspect(|identity| hints.set(b"host", identity.host.as_bytes()));
        hints
    }

    pub fn check_key(key: &[u8]) -> Result<()> {
        let fits = (1..=constant::MAX_INFO_KEY.address()).contains(&key.len());
        ensure!(fits, INFO_KEY, "a key has {} characters", key.len());
        Ok(())
    }

    pub fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.pairs.borrow().iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    pub fn set(&self, key: &[u8], value: &[u8]) {
        let mut pairs = self.pairs.borrow_mut();
        match pairs.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.into(),
            None => pairs.push((key.into(), value.into())),
        }
    }

    pub fn update(&self, info: Option<Info>) -> Result<()> {
        Self::of(info).pairs.take().iter().for_each(|(key, value)| self.set(key, value));
        Ok(())
    }

    /// For memory that the library allocates.
    pub fn alignment(&self) -> usize {
        let asked = self
            .get(b"mpi_minimum_memory_alignment")
            .and_then(|text| str::from_utf8(&text).ok()?.parse().ok());
        asked.filter(|bytes: &usize| bytes.is_power_of_two()).unwrap_or_default().max(64)
    }

    /// With these for the keys that it lacks.
    pub fn with_defaults(self, defaults: &[(&str, &str)]) -> Self {
        for (key, value) in defaults.iter().filter(|(key, _)| self.get(key.as_bytes()).is_none()) {
            self.set(key.as_bytes(), value.as_bytes());
        }
        self
    }
}
