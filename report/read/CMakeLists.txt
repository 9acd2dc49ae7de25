report_layer(read model ledger storage)
