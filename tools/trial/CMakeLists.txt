# The workloads stand alone, so that a test can play them in virtual time.
add_library(warmgate_workloads STATIC
  conversations.cc
  families.cc
  plan.cc
  replay.cc
  trace_file.cc
  workload.cc)
target_link_libraries(warmgate_workloads PUBLIC warmgate_config PRIVATE rapidjson)

# It never links the router, so that it measures Warmgate as it does any other server.
add_library(warmgate_trial STATIC
  call.cc
  folder.cc
  record.cc
  runner.cc
  stream_check.cc
  summary.cc
  tally.cc
  trial.cc)
target_link_libraries(warmgate_trial PUBLIC warmgate_workloads warmgate_transport
                      PRIVATE rapidjson simdjson::simdjson)
