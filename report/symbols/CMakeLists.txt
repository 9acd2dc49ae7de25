report_layer(symbols read)
target_link_libraries(gpuleak_symbols PUBLIC PkgConfig::libdw)
