add_library(gpuleak_ledger STATIC
  checkpoint.cpp cuda_rules.cpp gl_rules.cpp history.cpp host_rules.cpp ledger.cpp meter_rules.cpp object_graph.cpp
  pool_rules.cpp thread_rules.cpp)
target_link_libraries(gpuleak_ledger PUBLIC gpuleak_format PRIVATE gpuleak_guest)
