warmgate_test(config warmgate_config cluster_test.cc load_test.cc providers_test.cc transport_test.cc values_test.cc)
target_compile_definitions(config_test PRIVATE
  WARMGATE_CONFIG_EXAMPLES="${PROJECT_SOURCE_DIR}/config/examples")
