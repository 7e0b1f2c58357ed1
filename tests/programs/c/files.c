#include "check.h"

static void checks(void) {
  MPI_File file;
  MPI_Datatype every_nth;
  MPI_Status status;
  MPI_Offset length;
  int own[3] = {me, me + size, me + 2 * size}, all[256], count;
  CHECK(class_of(MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)) == MPI_ERR_NO_SUCH_FILE);
  MPI_File_open(WORLD, "numbers", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &every_nth);
  MPI_Type_commit(&every_nth);
  MPI_File_set_view(file, me * sizeof(int), MPI_INT, every_nth, "native", MPI_INFO_NULL);
  MPI_File_write_all(file, own, 3, MPI_INT, &status);

  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_File_sync(file), MPI_Barrier(WORLD);
  MPI_File_seek_shared(file, 0, MPI_SEEK_END);
  own[0] = 3 * size + me;
  MPI_File_write_ordered(file, own, 1, MPI_INT, &status);
  MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
  MPI_File_read_at(file, 0, all, 256, MPI_INT, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  MPI_File_get_size(file, &length);
  CHECK(count == 4 * size && length == count * (int)sizeof(int));
  for (int i = 0; i < count; i++) CHECK(all[i] == i);
  MPI_File_close(&file), MPI_Type_free(&every_nth);
}
