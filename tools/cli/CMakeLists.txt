add_executable(warmgate)
warmgate_sources(warmgate *.cc)
target_link_libraries(warmgate PRIVATE warmgate_gateway warmgate_preflight warmgate_sim
                                       warmgate_trial warmgate_version CLI11::CLI11
                                       OpenSSL::Crypto spdlog::spdlog)
set_target_properties(warmgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
