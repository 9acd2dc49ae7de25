# It uses no other layer, so it cannot include anything that has a time in it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
gpuleak_layer(growth STATIC SOURCES ${sources})
