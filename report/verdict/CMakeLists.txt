report_layer(verdict profile)
