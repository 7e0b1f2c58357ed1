# An ordinary CTest suite. To make it a search:
#
#   cmake -S . -B build -DCMAKE_BUILD_TYPE=Debug -DMPIEXEC_EXECUTABLE="$(command -v rankfall-mpirun)"
#   cmake --build build
#   RANKFALL_CHECK=200 ctest --test-dir build --output-on-failure
cmake_minimum_required(VERSION 3.20)
project(halo C)
find_package(MPI REQUIRED)
enable_testing()

foreach(name halo halo-fixed)
  add_executable(${name} ../bugs/halo.c)
  target_link_libraries(${name} MPI::MPI_C)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:${name}>)
endforeach()
target_compile_definitions(halo-fixed PRIVATE FIXED)
