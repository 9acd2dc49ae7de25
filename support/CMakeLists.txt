gpuleak_layer(support INTERFACE)
