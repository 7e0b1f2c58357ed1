//! The values that a program caches on communicators, datatypes and windows.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::Serialized;
use super::abi::{Binding, Callback, Constant, Handle, InOut, Object, abi, class, constant};
use super::error::{Error, Result};
use crate::protocol::Abi;

/// No ABI has a predefined key near it.
const FIRST_KEY: i32 = 0x1000;
/// The standard ABI's `MPI_COMM_DUP_FN` and its like.
const DUPLICATING: usize = 1;

pub struct Key {
    number: i32,
    noun: &'static str,
    copy: Callback,
    delete: Callback,
    extra: i64,
    /// What MPICH's layers for other languages call the two through.
    pub proxies: Cell<Option<[Callback; 2]>>,
}

/// A key that the program has freed lasts while it is set anywhere.
struct Slot(Weak<Key>, Option<Rc<Key>>);

static KEYS: Serialized<RefCell<Vec<Slot>>> = Serialized(RefCell::new(Vec::new()));

#[derive(Clone)]
pub enum Cached {
    Pointer(i64),
    /// From Fortran, or predefined. C is given its address.
    Integer(Rc<Cell<i64>>),
}

impl Cached {
    pub fn new(value: i64, binding: Binding) -> Self {
        if binding == Binding::Fortran { Self::integer(value) } else { Self::Pointer(value) }
    }

    pub fn integer(value: i64) -> Self {
        Self::Integer(Rc::new(Cell::new(value)))
    }

    fn seen_from(&self, binding: Binding) -> i64 {
        match self {
            Self::Pointer(value) => *value,
            Self::Integer(value) if binding == Binding::Fortran => value.get(),
            Self::Integer(value) => value.as_ptr() as i64,
        }
    }
}

/// In the order in which they were set.
#[derive(Default)]
pub struct Attributes(RefCell<Vec<(Rc<Key>, Cached)>>);

pub trait Caching: Object {
    fn attributes(&self) -> &Attributes;

    /// `is` says whether the key is a given one.
    fn predefined_attribute(&self, _is: impl Fn(Constant) -> bool) -> Option<Cached> {
        None
    }
}

pub fn create_key<T: Caching>(copy: Callback, delete: Callback, extra: i64) -> i32 {
    let mut keys = KEYS.borrow_mut();
    let number = FIRST_KEY + keys.len() as i32;
    let key = Rc::new(Key { number, noun: T::NOUN, copy, delete, extra, proxies: Cell::new(None) });
    keys.push(Slot(Rc::downgrade(&key), Some(key)));
    number
}

pub fn find_key(number: i32) -> Option<Rc<Key>> {
    KEYS.borrow().get(number.wrapping_sub(FIRST_KEY) as usize)?.0.upgrade()
}

fn key<T: Caching>(number: i32) -> Result<Rc<Key>> {
    let invalid =
        || Error::new(class::KEYVAL, format!("{number} is no key that the program has for a {}", T::NOUN));
    find_key(number).filter(|key| key.noun == T::NOUN).ok_or_else(invalid)
}

pub fn free_key<T: Caching>(number: InOut<i32>) -> Result<()> {
    let place = key::<T>(number.get()?)?.number - FIRST_KEY;
    KEYS.borrow_mut()[place as usize].1 = None;
    number.set(constant::KEYVAL_INVALID.get())
}

impl<T: Caching> Handle<T> {
    fn find(&self, number: i32) -> Option<(Rc<Key>, Cached)> {
        self.attributes().0.borrow().iter().find(|(key, _)| key.number == number).cloned()
    }

    pub fn attribute(&self, number: i32, binding: Binding) -> Result<Option<i64>> {
        // MPICH numbers a predefined key one higher in Fortran.
        let is = |known: Constant| number == known || abi() == Abi::Mpich && number.wrapping_sub(1) == known;
        match self.predefined_attribute(is).or_else(|| Some(self.find(number)?.1)) {
            Some(value) => Ok(Some(value.seen_from(binding))),
            None => key::<T>(number).map(|_| None),
        }
    }

    pub fn set_attribute(&self, number: i32, value: Cached) -> Result<()> {
        let key = key::<T>(number)?;
        self.delete_attribute(number)?;
        self.attributes().0.borrow_mut().push((key, value));
        Ok(())
    }

    pub fn delete_attribute(&self, number: i32) -> Result<()> {
        let Some((key, value)) = self.find(number) else { return key::<T>(number).map(drop) };
        let Key { delete, extra, .. } = *key;
        let (number, value) = (number.into(), value.seen_from(delete.binding));
        Error::check(self.lend(delete.binding, |object| match key.proxies.get() {
            _ if delete.address == 0 => 0,
            Some([_, proxy]) => proxy.invoke(&[delete.address as i64, object, number, 0, value, extra], &[]),
            None => delete.invoke(&[object, number, value, extra], &[]),
        }))?;
        self.attributes().0.borrow_mut().retain(|(other, _)| !Rc::ptr_eq(other, &key));
        Ok(())
    }

    /// The newest first.
    pub fn delete_attributes(&self) -> Result<()> {
        let newest = || self.attributes().0.borrow().last().map(|(key, _)| key.number);
        std::iter::from_fn(newest).try_for_each(|number| self.delete_attribute(number))
    }

    pub fn copy_attributes(&self, to: &T) -> Result<()> {
        let all = self.attributes().0.borrow().clone();
        for (key, cached) in all {
            let Key { copy, extra, number, .. } = *key;
            let (number, value) = (number.into(), cached.seen_from(copy.binding));
            let (mut copied, mut is_copied) = (value, i32::from(copy.address == DUPLICATING));
            let results = [&raw mut copied as usize, &raw mut is_copied as usize];
            Error::check(self.lend(copy.binding, |object| match key.proxies.get() {
                _ if copy.address <= DUPLICATING => 0,
                Some([proxy, _]) => {
                    proxy.invoke(&[copy.address as i64, object, number, extra, 0, value], &results)
                }
                None => copy.invoke(&[object, number, extra, value], &results),
            }))?;
            if is_copied != 0 {
                let cached = if copied == value { cached } else { Cached::new(copied, copy.binding) };
                to.attributes().0.borrow_mut().push((key, cached));
            }
        }
        Ok(())
    }
}
