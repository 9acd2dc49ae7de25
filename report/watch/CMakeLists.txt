report_layer(watch render)
target_link_libraries(gpuleak_watch PRIVATE PkgConfig::microhttpd)
