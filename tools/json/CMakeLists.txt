add_library(warmgate_json STATIC build.cc json.cc)
target_link_libraries(warmgate_json PUBLIC warmgate_config PRIVATE rapidjson)
