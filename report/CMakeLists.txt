find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)

file(GLOB sources CONFIGURE_DEPENDS model/*.cpp policy/*.cpp read/*.cpp render/*.cpp symbols/*.cpp verdict/*.cpp)
add_library(gpuleak_report STATIC ${sources})
# A wheel cannot carry a shared spdlog, which would need a newer libstdc++ than old systems have.
target_link_libraries(gpuleak_report PUBLIC gpuleak_ledger nlohmann_json::nlohmann_json PkgConfig::libdw
  $<IF:$<BOOL:${SKBUILD}>,spdlog::spdlog_header_only,spdlog::spdlog>)
# An error about a value of the wrong type then names the field.
target_compile_definitions(gpuleak_report PUBLIC JSON_DIAGNOSTICS=1)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS render/page.html.mustache)
file(READ render/page.html.mustache page)
file(CONFIGURE OUTPUT page_template.h CONTENT "constexpr const char* kPageTemplate = R\"page(@page@)page\";\n" @ONLY)
set_source_files_properties(render/html.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(gpuleak_report PUBLIC GPULEAK_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp doctor/*.cpp supervise/*.cpp)
add_executable(gpuleak ${sources})
target_link_libraries(gpuleak PRIVATE gpuleak_report gpuleak_cuda_headers CLI11::CLI11 Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(gpuleak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(gpuleak gpuleak_preload)
install(TARGETS gpuleak RUNTIME DESTINATION bin)
