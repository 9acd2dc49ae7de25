add_executable(rank rank.c)
