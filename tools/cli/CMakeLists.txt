add_executable(warmgate
  check_command.cc
  demo_burst.cc
  demo_command.cc
  journal_command.cc
  main.cc
  serve_command.cc
  sim_command.cc
  trial_command.cc)
target_link_libraries(warmgate PRIVATE warmgate_gateway warmgate_sim warmgate_trial CLI11::CLI11
                                       rapidjson spdlog::spdlog)
target_compile_definitions(warmgate PRIVATE WARMGATE_VERSION="${PROJECT_VERSION}")
set_target_properties(warmgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
