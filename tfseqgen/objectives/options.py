"""Choices that the command line shows. They need no TensorFlow."""

BASELINES = ("leave_one_out", "greedy", "moving_average", "none")
ALGORITHMS = ("reinforce", "grpo", "ppo")
