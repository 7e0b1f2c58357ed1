//! The tool interface, which has no variables and no categories.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::prelude::*;

static USERS: AtomicU32 = AtomicU32::new(0);

fn ready() -> Result<()> {
    if USERS.load(Relaxed) > 0 { Ok(()) } else { Err(Error::new(constant::T_ERR_NOT_INITIALIZED, "")) }
}

fn refuse(code: Constant) -> Result<()> {
    ready().and(Err(Error::new(code, "")))
}

pub fn MPI_T_init_thread(required: i32, provided: Out<i32>) -> Result<()> {
    USERS.fetch_add(1, Relaxed);
    provided.set(required.min(constant::THREAD_SERIALIZED.get()))
}

pub fn MPI_T_finalize() -> Result<()> {
    ready().map(|()| _ = USERS.fetch_sub(1, Relaxed))
}

pub fn MPI_T_pvar_session_create(session: Out<Tool>) -> Result<()> {
    ready().and_then(|()| session.set(Tool(1)))
}

pub fn MPI_T_pvar_session_free(session: InOut<Tool>) -> Result<()> {
    ready().and_then(|()| session.set(Tool(0)))
}

pub fn MPI_T_cvar_get_num(count: Out<i32>) -> Result<()> {
    ready().and_then(|()| count.set(0))
}

pub fn MPI_T_pvar_get_num(count: Out<i32>) -> Result<()> {
    ready().and_then(|()| count.set(0))
}

pub fn MPI_T_category_get_num(count: Out<i32>) -> Result<()> {
    ready().and_then(|()| count.set(0))
}

pub fn MPI_T_category_changed(count: Out<i32>) -> Result<()> {
    ready().and_then(|()| count.set(0))
}

pub fn MPI_T_cvar_get_index(_name: Text, _index: Out<i32>) -> Result<()> {
    refuse(constant::T_ERR_INVALID_NAME)
}

pub fn MPI_T_category_get_index(_name: Text, _index: Out<i32>) -> Result<()> {
    refuse(constant::T_ERR_INVALID_NAME)
}

pub fn MPI_T_pvar_get_index(_name: Text, _class: i32, _index: Out<i32>) -> Result<()> {
    refuse(constant::T_ERR_INVALID_NAME)
}

pub fn MPI_T_cvar_get_info(_index: i32, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_pvar_get_info(_index: i32, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_category_get_info(_index: i32, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_category_get_cvars(_index: i32, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_category_get_pvars(_index: i32, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_category_get_categories(_index: i32, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_cvar_handle_alloc(_index: i32, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_pvar_handle_alloc(_session: Tool, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_INDEX)
}

pub fn MPI_T_cvar_handle_free(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_cvar_read(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_cvar_write(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_enum_get_info(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_enum_get_item(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_pvar_handle_free(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_pvar_read(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_pvar_readreset(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_pvar_reset(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_pvar_start(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_pvar_stop(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_pvar_write(_handle: Const<Buffer>, _rest: Unread) -> Result<()> {
    refuse(constant::T_ERR_INVALID_HANDLE)
}

pub fn MPI_T_event_get_num(count: Out<i32>) -> Result<()> {
    ready().and_then(|()| count.set(0))
}

pub fn MPI_T_source_get_num(count: Out<i32>) -> Result<()> {
    ready().and_then(|()| count.set(0))
}
