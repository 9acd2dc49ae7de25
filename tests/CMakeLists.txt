foreach(folder corpus unit simulator programs benchmarks)
  add_subdirectory(${folder})
endforeach()
