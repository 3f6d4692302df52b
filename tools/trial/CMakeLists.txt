# It never links the router, so that it measures Warmgate as it does any other server.
add_library(warmgate_trial STATIC)
warmgate_sources(warmgate_trial *.cc)
target_link_libraries(warmgate_trial
  PUBLIC warmgate_transport
  PRIVATE warmgate_journal warmgate_version)
warmgate_embed(warmgate_trial grafanaDashboard
               ${PROJECT_SOURCE_DIR}/tools/packaging/monitoring/grafana-dashboard.json)
