"""What a discriminator learns from a chatbot's probability vectors, with and without the penalty.

The chatbot is the one that `chatbot_gan.py scratch` trains, and it stands still. Each discriminator
then ranks held-out real replies against its samples, given as vectors and as the drawn tokens.
A lead on the vectors alone comes from their being no one-hot vectors, and says nothing of the text.
"""

import harness
import keras
import numpy as np
import tensorflow as tf

import tfseqgen as tsg

PROMPTS, TRAINING_PAIRS, TEMPERATURE = 300, 10_000, 1.0


def padded(tokenizer, texts: list[str]) -> tf.Tensor:
    return tf.ragged.constant([[*x, tsg.text.END_ID] for x in tokenizer.encode(texts)]).to_tensor()


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()
    folder = arguments.data / "dialog"
    model = tsg.models.load(arguments.work / "chatbot-scratch" / "start.keras")
    training, validation = (
        tsg.text.read_parallel(folder / f"{x}.src", folder / f"{x}.tgt") for x in ("train", "valid")
    )
    prompts, real = (side[:PROMPTS] for side in validation)
    samples = model.generate(prompts, sampler=tsg.samplers.Random(temperature=TEMPERATURE, seed=0))
    sources = padded(model.source_tokenizer, prompts)
    real_ids, ids = (padded(model.target_tokenizer, x) for x in (real, samples))
    vectors = tf.nn.softmax(model.logits(sources, ids, allow_unknown=False) / TEMPERATURE)
    vectors *= tf.cast(ids > 0, tf.float32)[..., None]
    for loss in ("logistic", "wasserstein"):
        keras.utils.set_random_seed(0)
        judge = tsg.models.Discriminator.from_generator(model)
        objective = tsg.objectives.Adversarial(
            judge,
            loss=loss,
            estimator="softmax",
            gumbel_temperature=None,
            temperature=TEMPERATURE,
            warm_up=arguments.steps,
        )
        trainer = tsg.Trainer(model, [objective], likelihood_weight=0)
        trainer.compile()
        pairs = (side[:TRAINING_PAIRS] for side in training)
        trainer.fit(*pairs, steps_per_epoch=arguments.steps, verbose=0)
        of_real, of_vectors, of_tokens = (
            np.sum(judge((sources, x)), axis=1) for x in (real_ids, vectors, ids)
        )
        print(
            f"{loss}: a real reply outranks the vectors {np.mean(of_real > of_vectors):.0%} of the "
            f"time, and the same sample's tokens {np.mean(of_real > of_tokens):.0%}; the sample's "
            f"own tokens outrank its vectors {np.mean(of_tokens > of_vectors):.0%} of the time"
        )


if __name__ == "__main__":
    main()
