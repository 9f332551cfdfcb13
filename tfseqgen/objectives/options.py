"""The objectives' choices and defaults. They need no TensorFlow, so that `--help` can show them.

Those that depend on the backbone are in `networks.training_defaults`.
"""

# The first of each is the default.
BASELINES = ("leave_one_out", "greedy", "moving_average", "none")
ALGORITHMS = ("reinforce", "grpo", "ppo")
GAN_ESTIMATORS = ("reinforce", "softmax")
GAN_LOSSES = ("logistic", "pairwise", "hinge", "wasserstein")

_ANCHOR_ADVICE = "hold the model with a KL penalty or MaximumLikelihood"
# Each alarm's name, and its likely cure.
ALARMS = {
    "one_output": f"lower the learning rate, add an entropy bonus, or {_ANCHOR_ADVICE}",
    "nothing": f"make sure that the reward does not favour silence, or {_ANCHOR_ADVICE}",
    "copy": "make sure that the targets or the reward differ from the input, or add noise to it",
    "discriminator": (
        "train the model by likelihood for longer first, slow the discriminator down, or use the "
        "Wasserstein loss"
    ),
    "runaway": "read some outputs, and set a kl_target or raise kl_weight",
}

KL_WEIGHT = 0.01  # In reward per nat, for a reward from 0 to 1.
# Beside a reward in nats, which is scaled within each group of samples.
KL_WEIGHT_BESIDE_NATS = 0.03
LIKELIHOOD_BESIDE_NATS = 0.3
LIKELIHOOD_BESIDE_ADVERSARY = 0.3
# The shares of a run's minutes that go to the second network, before the model's first step.
REVERSE_MODEL_SHARE = 0.25
WARM_UP_SHARE = 0.25
LIKELIHOOD_BESIDE_PREFERENCES = 0.2
# A chatbot is dull in its likeliest replies, so those are what its discriminator must see.
TEMPERATURE_OF_REPLIES = 0.5
TEMPERATURE_OF_RANKED_REPLIES = 0.7  # The samples of one prompt must differ, to be compared.
# The weights of the gradient penalty. A trained network is steep, and one that is pressed down to
# a slope of 1 forgets how to read. A light penalty bounds its slope at about what it was.
PENALTY_OF_A_NEW_CRITIC = 10.0
PENALTY_OF_A_TRAINED_CRITIC = 0.002
STORED_WARM_UP_STEPS = 400
NUM_SAMPLES = 4
GRPO_UPDATES = 1
PPO_UPDATES = 4
TRAINER_BATCH_TOKENS = 400
