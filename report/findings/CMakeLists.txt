report_layer(findings verdict policy)
