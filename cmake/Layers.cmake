# gpuleak_layer(NAME TYPE USES LAYER... SOURCES FILE...) makes the current folder the target gpuleak_NAME.
#
# Its include root holds nothing but a link to this folder, so code can include only the layers that it USES, and those
# that they use.
function(gpuleak_layer name type)
  cmake_parse_arguments(PARSE_ARGV 2 layer "" "" "USES;SOURCES")
  add_library(gpuleak_${name} ${type} ${layer_SOURCES})
  list(TRANSFORM layer_USES PREPEND gpuleak_)
  if(type STREQUAL INTERFACE)
    set(scope INTERFACE)
  else()
    set(scope PUBLIC)
  endif()
  gpuleak_include_root(gpuleak_${name} ${scope} ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(gpuleak_${name} ${scope} ${layer_USES})
endfunction()

# Lets TARGET include FOLDER's headers by their path in the project.
function(gpuleak_include_root target scope folder)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${folder})
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${folder} ${root}/${path} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root})
endfunction()
