//! Handles: the numbers and addresses by which a program names the library's objects.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::atomic::AtomicU8;

use super::{Binding, Constant, Out, Value, abi};
use crate::library::error::{Error, Result};
use crate::library::{Serialized, entry};
use crate::protocol::{Abi, Called};

/// The first handle that is not predefined. No ABI has a predefined one near it.
const FIRST: i64 = 0x7000_0000;
/// A freed handle is not given out again until this many others wait too, so that a stale copy is seen to be one.
const RESTING: usize = 64;

pub struct Predefined {
    pub number: usize,
    pub name: &'static str,
    pub values: Constant,
    pub symbol: &'static [AtomicU8],
}

impl Predefined {
    pub fn encode(&self, binding: Binding) -> i64 {
        match abi() {
            Abi::OpenMpi if binding != Binding::Fortran => self.symbol.as_ptr() as i64,
            abi => self.values.0[abi as usize].into(),
        }
    }
}

pub trait Object: Sized + 'static {
    const NOUN: &'static str;
    const CLASS: Constant;
    /// Whether even MPICH's handle is a pointer.
    const IS_POINTER: bool = false;

    /// The first is the null handle.
    fn table() -> &'static [Predefined];

    /// Makes a predefined one, when it is first used.
    fn named(name: &'static str) -> Result<Self> {
        Err(Error::new(Self::CLASS, format!("{name} names no {}", Self::NOUN)))
    }

    /// A call has been given it.
    fn on_use(_handle: &Handle<Self>) -> Result<()> {
        Ok(())
    }
}

pub struct Entry<T> {
    pub object: T,
    predefined: Option<&'static Predefined>,
    /// Its place in the table, and how many handles the program holds to it.
    held: Cell<(usize, u32)>,
}

pub struct Handle<T>(pub Rc<Entry<T>>);

/// An object that the program has a handle to.
#[derive(Clone)]
pub struct Held {
    pub object: Rc<dyn Any>,
    pub noun: &'static str,
    pub made: Called,
}

struct Table {
    held: Vec<Option<Held>>,
    vacant: VecDeque<usize>,
    predefined: Vec<Option<Rc<dyn Any>>>,
}

static TABLE: Serialized<RefCell<Table>> =
    Serialized(RefCell::new(Table { held: Vec::new(), vacant: VecDeque::new(), predefined: Vec::new() }));

pub fn held() -> Vec<Held> {
    TABLE.borrow().held.iter().flatten().cloned().collect()
}

impl<T: Object> Handle<T> {
    pub fn of_entry(object: &Rc<dyn Any>) -> Option<Self> {
        object.clone().downcast().ok().map(Self)
    }

    pub fn new(object: T) -> Self {
        Self(Rc::new(Entry { object, predefined: None, held: Cell::default() }))
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::of(T::table().iter().find(|row| row.name == name).unwrap_or(&T::table()[0]))
    }

    fn of(row: &'static Predefined) -> Result<Self> {
        let made = TABLE.borrow().predefined.get(row.number).cloned().flatten();
        if let Some(handle) = made.as_ref().and_then(Self::of_entry) {
            return Ok(handle);
        }
        let entry =
            Rc::new(Entry { object: T::named(row.name)?, predefined: Some(row), held: Cell::default() });
        let all = &mut TABLE.borrow_mut().predefined;
        all.resize(all.len().max(row.number + 1), None);
        all[row.number] = Some(entry.clone());
        Ok(Self(entry))
    }

    pub fn is_predefined(&self) -> bool {
        self.0.predefined.is_some()
    }

    /// The program has one handle fewer.
    pub fn release(&self) {
        let (place, count) = self.0.held.get();
        self.0.held.set((place, count.saturating_sub(1)));
        if count == 1 {
            let mut table = TABLE.borrow_mut();
            table.held[place] = None;
            table.vacant.push_back(place);
        }
    }

    pub fn is_held_once(&self) -> bool {
        self.0.held.get().1 == 1
    }

    /// Gives a callback a handle that lasts while it runs.
    pub fn lend<R>(&self, binding: Binding, work: impl FnOnce(i64) -> R) -> R {
        let result = work(self.clone().encode(binding));
        self.release();
        result
    }

    /// The same handle in another binding. One that is not predefined is the same in all.
    pub fn translate(number: i64, from: Binding, to: Binding) -> i64 {
        let number = if Self::width(from) == 4 { (number as i32).into() } else { number };
        T::table().iter().find(|row| row.encode(from) == number).map_or(number, |row| row.encode(to))
    }
}

impl<T: Object> Value for Option<Handle<T>> {
    fn width(binding: Binding) -> usize {
        if binding == Binding::Fortran || abi() == Abi::Mpich && !T::IS_POINTER { 4 } else { 8 }
    }

    fn decode(number: i64, binding: Binding) -> Result<Self> {
        let held = TABLE.borrow().held.get(number.wrapping_sub(FIRST) as usize).cloned().flatten();
        let handle = match held.and_then(|held| Handle::of_entry(&held.object)) {
            Some(handle) => handle,
            None => match T::table().iter().position(|row| row.encode(binding) == number) {
                Some(0) => return Ok(None),
                Some(place) => Handle::of(&T::table()[place])?,
                None => {
                    return Err(Error::new(T::CLASS, format!("the {} was freed, or never made", T::NOUN)));
                }
            },
        };
        T::on_use(&handle).map(|()| Some(handle))
    }

    /// The program has one handle more.
    fn encode(self, binding: Binding) -> i64 {
        let Some(Handle(entry)) = self else { return T::table()[0].encode(binding) };
        if let Some(row) = entry.predefined {
            return row.encode(binding);
        }
        let (mut place, count) = entry.held.get();
        if count == 0 {
            let made = entry::called();
            let Table { held, vacant, .. } = &mut *TABLE.borrow_mut();
            if vacant.len() < RESTING {
                vacant.push_front(held.len());
                held.push(None);
            }
            place = vacant.pop_front().unwrap_or_default();
            held[place] = Some(Held { object: entry.clone(), noun: T::NOUN, made });
        }
        entry.held.set((place, count + 1));
        FIRST + place as i64
    }
}

impl<T: Object> Value for Handle<T> {
    fn width(binding: Binding) -> usize {
        Option::<Self>::width(binding)
    }

    fn decode(number: i64, binding: Binding) -> Result<Self> {
        let null = || Error::new(T::CLASS, format!("the {} is {}", T::NOUN, T::table()[0].name));
        Option::decode(number, binding)?.ok_or_else(null)
    }

    fn encode(self, binding: Binding) -> i64 {
        Some(self).encode(binding)
    }
}

impl<T: Object> Out<Handle<T>> {
    pub fn create(&self, object: T) -> Result<()> {
        self.set(Handle::new(object))
    }

    /// For a call that would free it.
    pub fn get_own(&self) -> Result<Handle<T>> {
        let handle = self.get()?;
        match handle.0.predefined {
            Some(row) => Err(Error::new(T::CLASS, format!("{} cannot be freed", row.name))),
            None => Ok(handle),
        }
    }

    pub fn free(&self) -> Result<()> {
        self.get()?.release();
        self.set_as(None::<Handle<T>>)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.object
    }
}
