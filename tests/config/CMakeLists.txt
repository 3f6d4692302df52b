warmgate_test(config warmgate_config *.cc)
target_compile_definitions(config_test PRIVATE
  WARMGATE_CONFIG_EXAMPLES="${PROJECT_SOURCE_DIR}/config/examples")
