add_library(virtual_clock SHARED clock.c waits.c)
target_compile_definitions(virtual_clock PRIVATE _GNU_SOURCE)
target_link_libraries(virtual_clock PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(virtual_clock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
