add_executable(rank rank.c)
add_executable(counts_signals counts_signals.c)
