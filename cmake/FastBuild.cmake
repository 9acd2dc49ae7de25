# ccache and precompiled headers. Most of a file's build time goes to the headers of the standard library and its kin.
# Only those are precompiled, so no edit to the project makes a precompiled header stale.

find_program(GPULEAK_CCACHE ccache)
if(GPULEAK_CCACHE)
  # ccache needs the sloppiness for precompiled headers. In depend mode a miss costs no run of the preprocessor.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 ${GPULEAK_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

set(GPULEAK_GUEST_HEADERS algorithm array atomic bit optional span string_view tuple utility)
set(GPULEAK_STANDARD_HEADERS ${GPULEAK_GUEST_HEADERS}
  chrono cmath filesystem functional map memory mutex numeric set sstream string thread unordered_map vector)

# gpuleak_precompile(HEADERS HEADER... TARGETS TARGET...): the first target precompiles the system headers, and the
# others, which must have the same flags, share the result.
function(gpuleak_precompile)
  cmake_parse_arguments(PARSE_ARGV 0 given "" "" "HEADERS;TARGETS")
  list(TRANSFORM given_HEADERS REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  list(POP_FRONT given_TARGETS first)
  target_precompile_headers(${first} PRIVATE ${given_HEADERS})
  foreach(target IN LISTS given_TARGETS)
    target_precompile_headers(${target} REUSE_FROM ${first})
  endforeach()
endfunction()
