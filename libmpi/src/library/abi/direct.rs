//! The functions that return something other than an error code, and the predefined callbacks.

#![allow(non_snake_case)]

use super::{Binding, Handle, load, store};
use crate::library::calls::prelude::{
    Comm, Datatype, Errhandler, File, Group, Info, Message, Op, Request, Session, Win,
};
use crate::library::entry;

/// One function under several names.
macro_rules! functions {
    ($($($name:ident)+: $signature:tt -> $result:ty $body:block)+) => {$($(
        #[cfg_attr(loaded, unsafe(no_mangle))]
        pub extern "C" fn $name $signature -> $result $body
    )+)+};
}

fn translate<T: super::Object>(_: Option<Handle<T>>, handle: i64, from: Binding, to: Binding) -> i64 {
    Handle::<T>::translate(handle, from, to)
}

macro_rules! conversions {
    ($($handle:ty: $($to_fortran:ident)+, $($to_c:ident)+;)+) => {$(functions! {
        $($to_fortran)+: (handle: i64) -> i64 { translate(None::<$handle>, handle, Binding::C, Binding::Fortran) }
        $($to_c)+: (handle: i64) -> i64 { translate(None::<$handle>, handle, Binding::Fortran, Binding::C) }
    })+};
}

conversions! {
    Comm: MPI_Comm_c2f PMPI_Comm_c2f MPI_Comm_toint PMPI_Comm_toint,
        MPI_Comm_f2c PMPI_Comm_f2c MPI_Comm_fromint PMPI_Comm_fromint;
    Datatype: MPI_Type_c2f PMPI_Type_c2f MPI_Type_toint PMPI_Type_toint,
        MPI_Type_f2c PMPI_Type_f2c MPI_Type_fromint PMPI_Type_fromint;
    Errhandler: MPI_Errhandler_c2f PMPI_Errhandler_c2f MPI_Errhandler_toint PMPI_Errhandler_toint,
        MPI_Errhandler_f2c PMPI_Errhandler_f2c MPI_Errhandler_fromint PMPI_Errhandler_fromint;
    File: MPI_File_c2f PMPI_File_c2f MPI_File_toint PMPI_File_toint,
        MPI_File_f2c PMPI_File_f2c MPI_File_fromint PMPI_File_fromint;
    Group: MPI_Group_c2f PMPI_Group_c2f MPI_Group_toint PMPI_Group_toint,
        MPI_Group_f2c PMPI_Group_f2c MPI_Group_fromint PMPI_Group_fromint;
    Info: MPI_Info_c2f PMPI_Info_c2f MPI_Info_toint PMPI_Info_toint,
        MPI_Info_f2c PMPI_Info_f2c MPI_Info_fromint PMPI_Info_fromint;
    Message: MPI_Message_c2f PMPI_Message_c2f MPI_Message_toint PMPI_Message_toint,
        MPI_Message_f2c PMPI_Message_f2c MPI_Message_fromint PMPI_Message_fromint;
    Op: MPI_Op_c2f PMPI_Op_c2f MPI_Op_toint PMPI_Op_toint,
        MPI_Op_f2c PMPI_Op_f2c MPI_Op_fromint PMPI_Op_fromint;
    Request: MPI_Request_c2f PMPI_Request_c2f MPI_Request_toint PMPI_Request_toint,
        MPI_Request_f2c PMPI_Request_f2c MPI_Request_fromint PMPI_Request_fromint;
    Session: MPI_Session_c2f PMPI_Session_c2f MPI_Session_toint PMPI_Session_toint,
        MPI_Session_f2c PMPI_Session_f2c MPI_Session_fromint PMPI_Session_fromint;
    Win: MPI_Win_c2f PMPI_Win_c2f MPI_Win_toint PMPI_Win_toint,
        MPI_Win_f2c PMPI_Win_f2c MPI_Win_fromint PMPI_Win_fromint;
}

functions! {
    MPI_Wtime PMPI_Wtime mpi_wtime_ pmpi_wtime_ ompi_wtime_f: () -> f64 { entry::seconds() }
    MPI_Wtick PMPI_Wtick mpi_wtick_ pmpi_wtick_ ompi_wtick_f: () -> f64 { 1e-9 }
    MPI_Pcontrol PMPI_Pcontrol mpi_pcontrol_ pmpi_pcontrol_ ompi_pcontrol_f: () -> i32 { 0 }
    MPI_Aint_add PMPI_Aint_add: (base: i64, offset: i64) -> i64 { base.wrapping_add(offset) }
    MPI_Aint_diff PMPI_Aint_diff: (end: i64, start: i64) -> i64 { end.wrapping_sub(start) }
    mpi_aint_add_ pmpi_aint_add_ ompi_aint_add_f: (base: &i64, offset: &i64) -> i64 { base.wrapping_add(*offset) }
    mpi_aint_diff_ pmpi_aint_diff_ ompi_aint_diff_f: (end: &i64, start: &i64) -> i64 { end.wrapping_sub(*start) }
    MPIX_Query_cuda_support MPIX_Query_hip_support MPIX_Query_rocm_support MPIX_Query_ze_support
    PMPIX_Query_cuda_support PMPIX_Query_hip_support PMPIX_Query_ze_support: () -> i32 { 0 }
    mpi_f_sync_reg_ pmpi_f_sync_reg_ ompi_f_sync_reg_f: () -> () {}

    MPIR_Dup_fn OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN:
    (_object: usize, _key: usize, _extra: usize, value: i64, copy: &mut i64, is_copied: &mut i32) -> i32 {
        (*copy, *is_copied) = (value, 1);
        0
    }
    OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN:
    (_object: usize, _key: usize, _extra: usize, _value: i64, _copy: usize, is_copied: &mut i32) -> i32 {
        *is_copied = 0;
        0
    }
    OMPI_C_MPI_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN
    OMPI_C_MPI_WIN_NULL_DELETE_FN: () -> i32 { 0 }

    mpi_dup_fn_:
    (_object: usize, _key: usize, _extra: usize, value: usize, copy: usize, is_copied: &mut i32, code: &mut i32) -> () {
        store(copy, 4, load(value, 4));
        (*is_copied, *code) = (1, 0);
    }
    mpi_comm_dup_fn_ mpi_type_dup_fn_ mpi_win_dup_fn_:
    (_object: usize, _key: usize, _extra: usize, value: usize, copy: usize, is_copied: &mut i32, code: &mut i32) -> () {
        store(copy, 8, load(value, 8));
        (*is_copied, *code) = (1, 0);
    }
    mpi_null_copy_fn_ mpi_comm_null_copy_fn_ mpi_type_null_copy_fn_ mpi_win_null_copy_fn_:
    (_object: usize, _key: usize, _extra: usize, _value: usize, _copy: usize, is_copied: &mut i32, code: &mut i32) -> () {
        (*is_copied, *code) = (0, 0);
    }
    mpi_null_delete_fn_ mpi_comm_null_delete_fn_ mpi_type_null_delete_fn_ mpi_win_null_delete_fn_:
    (_object: usize, _key: usize, _value: usize, _extra: usize, code: &mut i32) -> () { *code = 0 }
    mpi_conversion_fn_null_: () -> () {}
}
