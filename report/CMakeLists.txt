find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
# Its pkg-config file defines a macro that is meant for building it, and the layers share one precompiled header.
set_property(TARGET PkgConfig::utf8proc PROPERTY INTERFACE_COMPILE_OPTIONS "")
find_package(Protobuf REQUIRED)
find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
find_path(GPULEAK_UTF8_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

# A layer made of every source in the current folder.
function(report_layer name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  gpuleak_layer(${name} STATIC USES ${ARGN} SOURCES ${sources})
  set_property(GLOBAL APPEND PROPERTY GPULEAK_REPORT_LAYERS gpuleak_${name})
endfunction()

foreach(folder model read symbols growth profile verdict policy findings render watch supervise doctor cli)
  add_subdirectory(${folder})
endforeach()

get_property(layers GLOBAL PROPERTY GPULEAK_REPORT_LAYERS)
gpuleak_precompile(HEADERS ${GPULEAK_STANDARD_HEADERS} spdlog/fmt/fmt.h TARGETS ${layers})
gpuleak_precompile(HEADERS ${GPULEAK_STANDARD_HEADERS} spdlog/spdlog.h CLI/CLI.hpp TARGETS gpuleak)
# Nothing in the command line is hot, and optimising CLI11 once for each command takes a sixth of the whole build.
target_compile_options(gpuleak PRIVATE -O0)
