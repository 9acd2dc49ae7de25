report_layer(policy read)
