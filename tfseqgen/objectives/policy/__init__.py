"""Policy-gradient objectives: REINFORCE, GRPO and PPO, and their losses."""
