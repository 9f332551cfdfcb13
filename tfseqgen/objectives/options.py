"""The objectives' choices and defaults. They need no TensorFlow, so that `--help` can show them.

Those that depend on the backbone are in `networks.training_defaults`.
"""

# The first of each is the default.
BASELINES = ("leave_one_out", "greedy", "moving_average", "none")
ALGORITHMS = ("reinforce", "grpo", "ppo")

ALARMS = ("one_output", "nothing", "copy", "discriminator", "runaway")

KL_WEIGHT = 0.01  # In reward per nat, for a reward from 0 to 1.
LIKELIHOOD_BESIDE_ADVERSARY = 0.3
LIKELIHOOD_BESIDE_PREFERENCES = 0.2
# A chatbot is dull in its likeliest replies, so those are what its discriminator must see.
TEMPERATURE_OF_REPLIES = 0.5
NUM_SAMPLES = 4
GRPO_UPDATES = 1
PPO_UPDATES = 4
TRAINER_BATCH_TOKENS = 400
