# find_package(gpuleak) gives gpuleak::gpuleak, the program, and gpuleak::steps, which provides <gpuleak.h>.
get_filename_component(gpuleak_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET gpuleak::gpuleak)
  add_executable(gpuleak::gpuleak IMPORTED)
  set_target_properties(gpuleak::gpuleak PROPERTIES IMPORTED_LOCATION "${gpuleak_PREFIX}/bin/gpuleak")
  add_library(gpuleak::steps INTERFACE IMPORTED)
  set_target_properties(gpuleak::steps PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${gpuleak_PREFIX}/include" INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
endif()
