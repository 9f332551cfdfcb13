"""A text GAN from random weights: no likelihood, only a Wasserstein critic."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--texts", help="short texts of few words (default: a generated grammar)")
parser.add_argument("--loss", default="wasserstein", help="or logistic, to see it fail")
parser.add_argument("--epochs", type=int, default=36)
parser.add_argument("--out", default="outputs/wasserstein.keras")
parser.add_argument("--real", action="store_true", help="fetch and use COCO's captions")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

if arguments.texts:
    texts = tsg.text.read_lines(arguments.texts)
else:
    texts = tsg.datasets.coco_captions() if arguments.real else tsg.datasets.grammar(8000)
tokenizer = tsg.text.WordTokenizer.from_texts(texts)
sizes = {"width": 32, "dropout": 0.0, "max_length": max(map(len, tokenizer.encode(texts))) + 2}
model = tsg.models.LanguageModel(tokenizer, depth=1, **sizes)
critic = tsg.models.Discriminator(tokenizer, decoder_depth=1, **sizes)

objective = tsg.objectives.Adversarial(critic, loss=arguments.loss, estimator="softmax")
trainer = tsg.Trainer(model, [objective], likelihood_weight=0)
trainer.compile(learning_rate=1e-3)
trainer.fit(texts, epochs=arguments.epochs, batch_size=64)
model.save(arguments.out)

samples = model.generate(1000)
print(*samples[:5], f"{len(set(samples))} of 1000 samples are distinct.", sep="\n")
if not (arguments.texts or arguments.real):
    print(f"{sum(map(tsg.datasets.is_grammatical, samples))} are grammatical.")
