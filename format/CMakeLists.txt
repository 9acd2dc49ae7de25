gpuleak_layer(format INTERFACE USES support)
