warmgate_test(sim warmgate_sim
  sim_anthropic_test.cc
  sim_api_test.cc
  sim_openai_test.cc
  sim_scheduler_test.cc)
warmgate_test(trial warmgate_trial
  trial_judging_test.cc
  trial_measuring_test.cc
  trial_workload_test.cc)
