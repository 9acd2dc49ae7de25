report_layer(profile symbols growth)
