warmgate_test(sim warmgate_sim
  sim_api_test.cc
  sim_scheduler_test.cc)
