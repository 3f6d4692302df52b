add_executable(warmgate
  check_command.cc
  demo_burst.cc
  demo_command.cc
  demo_rig.cc
  demo_serve.cc
  flags.cc
  journal_command.cc
  journal_flags.cc
  main.cc
  preflight_command.cc
  reload_command.cc
  serve_command.cc
  shell_help.cc
  sim_command.cc
  sim_flags.cc
  trial_command.cc
  trial_flags.cc)
target_link_libraries(warmgate PRIVATE warmgate_gateway warmgate_preflight warmgate_sim
                                       warmgate_trial warmgate_version CLI11::CLI11 rapidjson
                                       spdlog::spdlog)
set_target_properties(warmgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
