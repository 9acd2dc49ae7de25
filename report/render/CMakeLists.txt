report_layer(render model)
target_link_libraries(gpuleak_render PRIVATE pugixml::pugixml protobuf::libprotobuf ZLIB::ZLIB)
target_include_directories(gpuleak_render SYSTEM PRIVATE ${GPULEAK_UTF8_INCLUDE} ${CMAKE_CURRENT_BINARY_DIR})

# Made when configuring, so that a linter finds the header without a build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profile.proto)
execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} profile.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
target_sources(gpuleak_render PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/profile.pb.cc)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html.mustache)
file(READ page.html.mustache page)
file(CONFIGURE OUTPUT page_template.h CONTENT "constexpr const char* kPageTemplate = R\"page(@page@)page\";\n" @ONLY)
