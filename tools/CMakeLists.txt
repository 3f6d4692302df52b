add_subdirectory(sim)
add_subdirectory(trial)
add_subdirectory(cli)
add_subdirectory(bench)
