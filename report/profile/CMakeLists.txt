report_layer(profile symbols)
