warmgate_test(sim warmgate_sim sim_*.cc)
warmgate_test(trial warmgate_trial trial_*.cc)
