//! Errors, their classes, and the handlers that they go to.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

pub use super::abi::class;
use super::abi::{Binding, Callback, Constant, Handle, Object, Predefined, Value, abi, predefined};
use super::communicator::Comm;
use super::{Serialized, audit, entry, file, link};
use crate::protocol::{Failure, Order};
use crate::{ERROR_CLASSES, ErrorClass};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone)]
pub struct Error {
    pub code: i32,
    pub detail: Cow<'static, str>,
}

/// Returns an error of this class unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $class:ident, $($detail:tt)+) => {
        if !$condition {
            return Err($crate::library::error::Error::new($crate::library::error::class::$class, format!($($detail)+)));
        }
    };
}

pub(crate) use ensure;

impl Error {
    #[cold]
    pub fn new(class: Constant, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { code: class.get(), detail: detail.into() }
    }

    /// For the code that a callback has returned.
    pub fn check(code: i32) -> Result<()> {
        if code == 0 {
            Ok(())
        } else {
            Err(Self { code, detail: "a callback of the program's failed".into() })
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::ProcessFailed => Self::new(class::PROC_FAILED, "a process has failed"),
            Failure::Revoked => Self::new(class::REVOKED, "the communicator was revoked"),
            Failure::Truncated => Self::new(class::TRUNCATE, "a message does not fit"),
            Failure::Other => Self::new(class::OTHER, "a transport has failed"),
        }
    }
}

fn predefined_class(code: i32) -> Option<&'static ErrorClass> {
    ERROR_CLASSES.iter().find(|class| code == Constant(class.codes))
}

/// A class or a code that the program has added.
pub struct Added {
    pub class: i32,
    pub text: Vec<u8>,
}

/// They are numbered on from `MPI_ERR_LASTCODE`. `None` was removed.
pub static ADDED: Serialized<RefCell<Vec<Option<Added>>>> = Serialized(RefCell::new(Vec::new()));

pub fn place_of_added(code: i32) -> usize {
    code.wrapping_sub(class::LASTCODE.get() + 1) as usize
}

pub fn last_used_code() -> i32 {
    class::LASTCODE.get() + ADDED.borrow().len() as i32
}

/// A code's class and text.
pub fn describe(code: i32) -> Result<(i32, Vec<u8>)> {
    if let Some(Some(added)) = ADDED.borrow().get(place_of_added(code)) {
        return Ok((added.class, added.text.clone()));
    }
    ensure!((0..=class::LASTCODE.get()).contains(&code), ARG, "{code} is no error code");
    let class = predefined_class(code);
    Ok((code, class.map_or("Unknown error class", |class| class.texts[abi() as usize]).into()))
}

pub enum Handler {
    Fatal,
    Returning,
    /// With the noun of the objects that it is for.
    Own(Callback, &'static str),
}

pub type Errhandler = Handle<Handler>;

impl Object for Handler {
    const NOUN: &str = "error handler";
    const CLASS: Constant = class::ARG;

    fn table() -> &'static [Predefined] {
        predefined::ERRHANDLER
    }

    fn named(name: &str) -> Result<Self> {
        Ok(if name == "MPI_ERRORS_RETURN" { Self::Returning } else { Self::Fatal })
    }
}

/// An object that has an error handler.
pub trait Handled: Object {
    fn handler(&self) -> &RefCell<Errhandler>;

    fn set_handler(&self, handler: Errhandler) -> Result<()> {
        if let Handler::Own(_, noun) = *handler {
            ensure!(noun == Self::NOUN, ARG, "the error handler is for a {noun}");
        }
        self.handler().replace(handler);
        Ok(())
    }
}

trait Owns {
    fn handler(&self) -> Errhandler;
    fn number(self: Rc<Self>, binding: Binding) -> i64;
}

impl<T: Handled> Owns for super::abi::Entry<T> {
    fn handler(&self) -> Errhandler {
        self.object.handler().borrow().clone()
    }

    fn number(self: Rc<Self>, binding: Binding) -> i64 {
        Handle(self).lend(binding, |number| number)
    }
}

/// The object whose handler gets a call's errors. With none, they are fatal.
#[derive(Clone)]
pub struct Owner(Option<Rc<dyn Owns>>);

/// An error on its way to the program.
pub struct Raised {
    code: i32,
    handler: Option<(Callback, i64)>,
}

impl Owner {
    pub fn of<T: Handled>(handle: &Handle<T>) -> Self {
        Self(Some(handle.0.clone()))
    }

    /// For a call that names no such object. MPI 4 moved its errors from the world to `MPI_COMM_SELF`.
    pub fn by_default(function: &str) -> Self {
        if function.starts_with("MPI_File_") {
            return Self(file::null_file().ok().map(|file| file as _));
        }
        let owners = ["MPI_COMM_SELF", "MPI_COMM_WORLD"].into_iter().flat_map(Comm::named);
        owners.map(|comm| Self::of(&comm)).find(|owner| !owner.is_fatal()).unwrap_or(Self(None))
    }

    pub fn is_fatal(&self) -> bool {
        self.0.as_ref().is_none_or(|owner| matches!(*owner.handler(), Handler::Fatal))
    }

    pub fn raise(self, error: Error) -> Raised {
        if !self.is_fatal() && link::is_open() {
            link::tell(&Order::Returned, |_| Ok(()));
        }
        match self.0.map(|owner| (owner.handler(), owner)) {
            Some((handler, owner)) if let Handler::Own(callback, _) = *handler => {
                Raised { code: error.code, handler: Some((callback, owner.number(callback.binding))) }
            }
            Some((handler, _)) if let Handler::Returning = *handler => Raised::returned(error.code),
            _ if link::is_open() => {
                let code = describe(error.code).map_or(error.code, |(class, _)| class);
                let class = predefined_class(code).map_or("MPI_ERR_OTHER", |class| class.name);
                link::last(&Order::Reject { class: class.into(), detail: error.detail.into() })
            }
            _ => {
                audit::reject(&format!("{{0}} fails: {}.", error.detail));
                audit::tell();
                entry::die(&error)
            }
        }
    }
}

impl Raised {
    pub fn returned(code: i32) -> Self {
        Self { code, handler: None }
    }

    pub fn deliver(self) -> i32 {
        let mut code = self.code;
        if let Some((callback, mut object)) = self.handler {
            callback.call(&[&raw mut object as usize, &raw mut code as usize]);
        }
        code
    }
}

/// What has the handler of `MPI_FILE_NULL`.
pub struct NullFile(pub RefCell<Errhandler>);

impl Owns for NullFile {
    fn handler(&self) -> Errhandler {
        self.0.borrow().clone()
    }

    fn number(self: Rc<Self>, binding: Binding) -> i64 {
        None::<file::File>.encode(binding)
    }
}
