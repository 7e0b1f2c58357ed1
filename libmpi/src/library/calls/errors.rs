//! Error codes, and error handlers.

use super::prelude::*;
use crate::library::communicator::Communicator;
use crate::library::error::{self, ADDED, Added, Handled, Handler, Owner};
use crate::library::file::{OpenFile, null_file};
use crate::library::session::Instance;
use crate::library::window::Window;

pub fn MPI_Error_class(code: i32, class: Out<i32>) -> Result<()> {
    class.set(error::describe(code)?.0)
}

pub fn MPI_Error_string(code: i32, text: OutText, length: Out<Length>) -> Result<()> {
    length.set(text.set(&error::describe(code)?.1, constant::MAX_ERROR_STRING.address())?)
}

pub fn MPI_Add_error_class(class: Out<i32>) -> Result<()> {
    add(error::last_used_code() + 1, class)
}

pub fn MPI_Add_error_code(class: i32, code: Out<i32>) -> Result<()> {
    error::describe(class).and_then(|_| add(class, code))
}

fn add(class: i32, code: Out<i32>) -> Result<()> {
    ADDED.borrow_mut().push(Some(Added { class, text: Vec::new() }));
    code.set(error::last_used_code())
}

fn change(code: i32, change: impl FnOnce(&mut Option<Added>)) -> Result<()> {
    let mut all = ADDED.borrow_mut();
    let added = all.get_mut(error::place_of_added(code)).filter(|added| added.is_some());
    added
        .map(change)
        .ok_or_else(|| Error::new(class::ARG, format!("the program has not added the code {code}")))
}

pub fn MPI_Add_error_string(code: i32, Text(text): Text) -> Result<()> {
    change(code, |added| added.iter_mut().for_each(|added| added.text.clone_from(&text)))
}

pub fn MPI_Remove_error_string(code: i32) -> Result<()> {
    MPI_Add_error_string(code, Text(Vec::new()))
}

pub fn MPI_Remove_error_code(code: i32) -> Result<()> {
    let is_needed = |(place, added): (usize, &Option<Added>)| {
        added.as_ref().is_some_and(|it| {
            if place == error::place_of_added(code) { !it.text.is_empty() } else { it.class == code }
        })
    };
    ensure!(!ADDED.borrow().iter().enumerate().any(is_needed), ARG, "it still has a string, or codes");
    change(code, |added| *added = None)?;
    while ADDED.borrow_mut().pop_if(|last| last.is_none()).is_some() {}
    Ok(())
}

pub fn MPI_Remove_error_class(class: i32) -> Result<()> {
    MPI_Remove_error_code(class)
}

pub fn MPI_Errhandler_free(handler: InOut<Errhandler>) -> Result<()> {
    handler.free()
}

fn create<T: Handled>(function: Callback, handler: Out<Errhandler>) -> Result<()> {
    ensure!(function.address != 0, ARG, "the function is a null pointer");
    handler.create(Handler::Own(function, T::NOUN))
}

fn get(object: &impl Handled, handler: Out<Errhandler>) -> Result<()> {
    handler.set(object.handler().borrow().clone())
}

fn call(owner: Owner, code: i32) -> Result<()> {
    owner.raise(Error { code, detail: "the program has called the error handler".into() }).deliver();
    Ok(())
}

pub fn MPI_Comm_create_errhandler(
    function: MPI_Comm_errhandler_function,
    handler: Out<Errhandler>,
) -> Result<()> {
    create::<Communicator>(function, handler)
}

pub fn MPI_Comm_set_errhandler(comm: Comm, handler: Errhandler) -> Result<()> {
    comm.set_handler(handler)
}

pub fn MPI_Comm_get_errhandler(comm: Comm, handler: Out<Errhandler>) -> Result<()> {
    get(&*comm, handler)
}

pub fn MPI_Comm_call_errhandler(comm: Comm, code: i32) -> Result<()> {
    call(Owner::of(&comm), code)
}

pub fn MPI_Errhandler_create(function: MPI_Comm_errhandler_function, handler: Out<Errhandler>) -> Result<()> {
    MPI_Comm_create_errhandler(function, handler)
}

pub fn MPI_Errhandler_set(comm: Comm, handler: Errhandler) -> Result<()> {
    comm.set_handler(handler)
}

pub fn MPI_Errhandler_get(comm: Comm, handler: Out<Errhandler>) -> Result<()> {
    get(&*comm, handler)
}

pub fn MPI_Win_create_errhandler(
    function: MPI_Win_errhandler_function,
    handler: Out<Errhandler>,
) -> Result<()> {
    create::<Window>(function, handler)
}

pub fn MPI_Win_set_errhandler(window: Win, handler: Errhandler) -> Result<()> {
    window.set_handler(handler)
}

pub fn MPI_Win_get_errhandler(window: Win, handler: Out<Errhandler>) -> Result<()> {
    get(&*window, handler)
}

pub fn MPI_Win_call_errhandler(window: Win, code: i32) -> Result<()> {
    call(Owner::of(&window), code)
}

pub fn MPI_File_create_errhandler(
    function: MPI_File_errhandler_function,
    handler: Out<Errhandler>,
) -> Result<()> {
    create::<OpenFile>(function, handler)
}

pub fn MPI_File_set_errhandler(file: Option<File>, handler: Errhandler) -> Result<()> {
    match file {
        Some(file) => file.set_handler(handler),
        None => null_file().map(|null| _ = null.0.replace(handler)),
    }
}

pub fn MPI_File_get_errhandler(file: Option<File>, handler: Out<Errhandler>) -> Result<()> {
    match file {
        Some(file) => get(&*file, handler),
        None => handler.set(null_file()?.0.borrow().clone()),
    }
}

pub fn MPI_File_call_errhandler(_file: Option<File>, code: i32) -> Result<()> {
    call(crate::library::entry::owner(), code)
}

pub fn MPI_Session_create_errhandler(
    function: MPI_Session_errhandler_function,
    handler: Out<Errhandler>,
) -> Result<()> {
    create::<Instance>(function, handler)
}

pub fn MPI_Session_set_errhandler(session: Session, handler: Errhandler) -> Result<()> {
    session.set_handler(handler)
}

pub fn MPI_Session_get_errhandler(session: Session, handler: Out<Errhandler>) -> Result<()> {
    get(&*session, handler)
}

pub fn MPI_Session_call_errhandler(session: Session, code: i32) -> Result<()> {
    call(Owner::of(&session), code)
}

pub fn MPIX_Delete_error_class(code: i32) -> Result<()> {
    MPI_Remove_error_class(code)
}

pub fn MPIX_Delete_error_code(code: i32) -> Result<()> {
    MPI_Remove_error_code(code)
}

pub fn MPIX_Delete_error_string(code: i32) -> Result<()> {
    MPI_Remove_error_string(code)
}
