# The workloads stand alone, so that a test can play them in virtual time.
add_library(warmgate_workloads STATIC
  conversations.cc
  families.cc
  plan.cc
  replay.cc
  trace_file.cc
  workload.cc)
target_link_libraries(warmgate_workloads PUBLIC warmgate_config PRIVATE rapidjson)
