/* The standard ABI of MPI 5, as far as rankfall's library has it. */
#ifndef RANKFALL_MPI_H
#define RANKFALL_MPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MPI_ABI_VERSION 1
#define MPI_ABI_SUBVERSION 0

typedef intptr_t MPI_Aint;
typedef long long MPI_Offset;
typedef long long MPI_Count;
typedef int MPI_Fint;
typedef struct {
  int MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_internal[5];
} MPI_Status;
typedef MPI_Status MPI_F08_status;
typedef struct MPI_ABI_T_handle *MPI_T_handle, *MPI_T_enum, *MPI_T_cvar_handle, *MPI_T_pvar_handle,
    *MPI_T_pvar_session;

/* handles */
#define MPI_LONG_LONG_INT MPI_LONG_LONG
#define MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX

/* constants */
#define MPI_STATUSES_IGNORE MPI_STATUS_IGNORE
#define MPI_ERRCODES_IGNORE ((int *)0)
#define MPI_ARGV_NULL ((char **)0)
#define MPI_ARGVS_NULL ((char ***)0)
#define MPI_UNWEIGHTED ((int *)10)
#define MPI_WEIGHTS_EMPTY ((int *)11)
#define MPI_ERR_PROC_FAILED MPIX_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED_PENDING MPIX_ERR_PROC_FAILED_PENDING
#define MPI_ERR_REVOKED MPIX_ERR_REVOKED

typedef void MPI_User_function(void *, void *, int *, MPI_Datatype *);
typedef void MPI_User_function_c(void *, void *, MPI_Count *, MPI_Datatype *);
typedef int MPI_Grequest_query_function(void *, MPI_Status *);
typedef int MPI_Grequest_free_function(void *);
typedef int MPI_Grequest_cancel_function(void *, int);
typedef int MPI_Datarep_extent_function(MPI_Datatype, MPI_Aint *, void *);
typedef int MPI_Datarep_conversion_function(void *, MPI_Datatype, int, void *, MPI_Offset, void *);
typedef int MPI_Datarep_conversion_function_c(void *, MPI_Datatype, MPI_Count, void *, MPI_Offset, void *);
typedef int MPI_Comm_copy_attr_function(MPI_Comm, int, void *, void *, void *, int *);
typedef int MPI_Type_copy_attr_function(MPI_Datatype, int, void *, void *, void *, int *);
typedef int MPI_Win_copy_attr_function(MPI_Win, int, void *, void *, void *, int *);
typedef int MPI_Comm_delete_attr_function(MPI_Comm, int, void *, void *);
typedef int MPI_Type_delete_attr_function(MPI_Datatype, int, void *, void *);
typedef int MPI_Win_delete_attr_function(MPI_Win, int, void *, void *);
typedef void MPI_Comm_errhandler_function(MPI_Comm *, int *, ...);
typedef void MPI_File_errhandler_function(MPI_File *, int *, ...);
typedef void MPI_Session_errhandler_function(MPI_Session *, int *, ...);
typedef void MPI_Win_errhandler_function(MPI_Win *, int *, ...);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn, MPI_Handler_function;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;

#define MPI_COMM_NULL_COPY_FN ((MPI_Comm_copy_attr_function *)0)
#define MPI_COMM_DUP_FN ((MPI_Comm_copy_attr_function *)1)
#define MPI_COMM_NULL_DELETE_FN ((MPI_Comm_delete_attr_function *)0)
#define MPI_TYPE_NULL_COPY_FN ((MPI_Type_copy_attr_function *)0)
#define MPI_TYPE_DUP_FN ((MPI_Type_copy_attr_function *)1)
#define MPI_TYPE_NULL_DELETE_FN ((MPI_Type_delete_attr_function *)0)
#define MPI_WIN_NULL_COPY_FN ((MPI_Win_copy_attr_function *)0)
#define MPI_WIN_DUP_FN ((MPI_Win_copy_attr_function *)1)
#define MPI_WIN_NULL_DELETE_FN ((MPI_Win_delete_attr_function *)0)
#define MPI_NULL_COPY_FN MPI_COMM_NULL_COPY_FN
#define MPI_DUP_FN MPI_COMM_DUP_FN
#define MPI_NULL_DELETE_FN MPI_COMM_NULL_DELETE_FN
#define MPI_CONVERSION_FN_NULL ((MPI_Datarep_conversion_function *)0)
#define MPI_CONVERSION_FN_NULL_C ((MPI_Datarep_conversion_function_c *)0)

#define RANKFALL_FUNCTION(result, name, parameters) \
  result name parameters;                           \
  result P##name parameters;
#define RANKFALL_CONVERSIONS(stem, handle)             \
  RANKFALL_FUNCTION(MPI_Fint, stem##_c2f, (handle))    \
  RANKFALL_FUNCTION(handle, stem##_f2c, (MPI_Fint))    \
  RANKFALL_FUNCTION(int, stem##_toint, (handle))       \
  RANKFALL_FUNCTION(handle, stem##_fromint, (int))

/* functions */
RANKFALL_FUNCTION(double, MPI_Wtime, (void))
RANKFALL_FUNCTION(double, MPI_Wtick, (void))
RANKFALL_FUNCTION(MPI_Aint, MPI_Aint_add, (MPI_Aint, MPI_Aint))
RANKFALL_FUNCTION(MPI_Aint, MPI_Aint_diff, (MPI_Aint, MPI_Aint))
RANKFALL_FUNCTION(int, MPI_Pcontrol, (const int, ...))

/* A call of one of these stops the job. They are here so that programs which mention them compile. */
RANKFALL_FUNCTION(int, MPI_Comm_spawn, (const char *, char *[], int, MPI_Info, int, MPI_Comm, MPI_Comm *, int[]))
RANKFALL_FUNCTION(int, MPI_Comm_spawn_multiple,
                  (int, char *[], char **[], const int[], const MPI_Info[], int, MPI_Comm, MPI_Comm *, int[]))
RANKFALL_FUNCTION(int, MPI_Comm_accept, (const char *, MPI_Info, int, MPI_Comm, MPI_Comm *))
RANKFALL_FUNCTION(int, MPI_Comm_connect, (const char *, MPI_Info, int, MPI_Comm, MPI_Comm *))
RANKFALL_FUNCTION(int, MPI_Comm_join, (int, MPI_Comm *))
RANKFALL_FUNCTION(int, MPI_Open_port, (MPI_Info, char *))
RANKFALL_FUNCTION(int, MPI_Close_port, (const char *))
RANKFALL_FUNCTION(int, MPI_Publish_name, (const char *, MPI_Info, const char *))
RANKFALL_FUNCTION(int, MPI_Unpublish_name, (const char *, MPI_Info, const char *))
RANKFALL_FUNCTION(int, MPI_Lookup_name, (const char *, MPI_Info, char *))
RANKFALL_FUNCTION(int, MPI_Psend_init,
                  (const void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request *))
RANKFALL_FUNCTION(int, MPI_Precv_init, (void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request *))
RANKFALL_FUNCTION(int, MPI_Pready, (int, MPI_Request))
RANKFALL_FUNCTION(int, MPI_Pready_list, (int, const int[], MPI_Request))
RANKFALL_FUNCTION(int, MPI_Pready_range, (int, int, MPI_Request))
RANKFALL_FUNCTION(int, MPI_Parrived, (MPI_Request, int, int *))

#undef RANKFALL_CONVERSIONS
#undef RANKFALL_FUNCTION

#ifdef __cplusplus
}
#endif
#endif
