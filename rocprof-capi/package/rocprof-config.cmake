# find_package(rocprof) gives:
#   rocprof::rocprof         the shared library
#   rocprof::static          the static one
#   rocprof::disabled        the header, with everything compiled out
#   rocprof_FORTRAN_MODULE   the source file of the Fortran module

get_filename_component(_rocprof_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(rocprof_FORTRAN_MODULE "${_rocprof_prefix}/include/rocprof.f90")

if(NOT TARGET rocprof::rocprof)
  add_library(rocprof::rocprof SHARED IMPORTED)
  set_target_properties(rocprof::rocprof PROPERTIES
    IMPORTED_LOCATION "${_rocprof_prefix}/lib/librocprof.so.0"
    IMPORTED_SONAME librocprof.so.0)

  add_library(rocprof::static STATIC IMPORTED)
  set_target_properties(rocprof::static PROPERTIES
    IMPORTED_LOCATION "${_rocprof_prefix}/lib/librocprof.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m;rt;util")

  add_library(rocprof::disabled INTERFACE IMPORTED)
  set_target_properties(rocprof::disabled PROPERTIES INTERFACE_COMPILE_DEFINITIONS ROCPROF_DISABLE)

  set_target_properties(rocprof::rocprof rocprof::static rocprof::disabled PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_rocprof_prefix}/include")
endif()
unset(_rocprof_prefix)
