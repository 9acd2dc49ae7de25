add_executable(churn churn.cpp ../cuda/door_linked.cpp)
target_include_directories(churn PRIVATE ../cuda)
target_link_libraries(churn PRIVATE cuda_support simulated_cuda)

add_executable(crowd crowd.c)
target_link_libraries(crowd PRIVATE ${CMAKE_DL_LIBS})

# Twins with the same layout, so that only the file tells their stacks apart.
foreach(twin first second)
  add_library(twin_${twin} MODULE twin.c)
  target_link_libraries(twin_${twin} PRIVATE simulated_cuda)
endforeach()
target_compile_definitions(twin_first PRIVATE TWIN_LINE=100)
target_compile_definitions(twin_second PRIVATE TWIN_LINE=200)
add_executable(reload reload.c)
target_link_libraries(reload PRIVATE simulated_cuda ${CMAKE_DL_LIBS})
