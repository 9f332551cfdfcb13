"""A GAN from random weights on a grammar: a Wasserstein critic, and a plain discriminator."""

import argparse

import keras

import tfseqgen as tsg

SAMPLES = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--losses", nargs="+", default=["wasserstein", "logistic"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epochs", type=int, default=36, help="of 125 steps")
    arguments = parser.parse_args()
    texts = tsg.datasets.grammar(8000)
    tokenizer = tsg.text.WordTokenizer.from_texts(texts)
    sizes = {"width": 32, "dropout": 0.0, "max_length": 10}
    for loss in arguments.losses:
        for seed in arguments.seeds:
            keras.utils.set_random_seed(seed)
            model = tsg.models.LanguageModel(tokenizer, depth=1, **sizes)
            critic = tsg.models.Discriminator(tokenizer, decoder_depth=1, **sizes)
            objective = tsg.objectives.Adversarial(critic, loss=loss, estimator="softmax")
            trainer = tsg.Trainer(model, [objective], likelihood_weight=0)
            trainer.compile(learning_rate=1e-3)
            logs = trainer.fit(texts, epochs=arguments.epochs, batch_size=64, verbose=0).history
            valid = [*filter(tsg.datasets.is_grammatical, model.generate(SAMPLES))]
            last = ", ".join(f"{name} {values[-1]:.2f}" for name, values in logs.items())
            shares = (
                f"{len(valid) / SAMPLES:.1%} valid, {len(set(valid)) / SAMPLES:.1%} also distinct"
            )
            print(f"{loss}, seed {seed}: {shares}; {last}", flush=True)
    print(f"the grammar itself: {len(set(texts[:SAMPLES])) / SAMPLES:.1%} distinct")


if __name__ == "__main__":
    main()
