warmgate_test(sim warmgate_sim
  sim_anthropic_test.cc
  sim_api_test.cc
  sim_openai_test.cc
  sim_scheduler_test.cc)
