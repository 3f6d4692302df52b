# The workloads stand alone, so that a test can play them in virtual time.
add_library(warmgate_workloads STATIC
  conversations.cc
  families.cc
  plan.cc
  replay.cc
  trace_file.cc
  workload.cc)
target_link_libraries(warmgate_workloads PUBLIC warmgate_config PRIVATE warmgate_json)

# It never links the router, so that it measures Warmgate as it does any other server.
add_library(warmgate_trial STATIC
  call.cc
  chunk.cc
  compare/answer.cc
  compare/compare.cc
  compare/comparison.cc
  evidence/folder.cc
  evidence/manifest.cc
  evidence/metrics_page.cc
  evidence/network.cc
  evidence/witness.cc
  reconcile/join.cc
  reconcile/reconcile.cc
  reconcile/report.cc
  record.cc
  request.cc
  runner.cc
  session.cc
  stream_check.cc
  summary.cc
  sweep/chart.cc
  sweep/dashboard.cc
  sweep/html.cc
  sweep/rate_search.cc
  sweep/sweep.cc
  tally.cc
  trial.cc)
target_link_libraries(warmgate_trial
  PUBLIC warmgate_json warmgate_transport warmgate_workloads
  PRIVATE warmgate_journal warmgate_version simdjson::simdjson)
warmgate_embed(warmgate_trial grafanaDashboard
               ${PROJECT_SOURCE_DIR}/tools/packaging/monitoring/grafana-dashboard.json)
