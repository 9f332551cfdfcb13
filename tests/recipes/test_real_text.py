import random
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import SOURCES, TARGETS, flat_weights, tiny_model
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.errors import LostTextWarning
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.given_texts import GivenTexts

SMALL = {"width": 32, "depth": 1, "dropout": 0.0, "verbose": 0}
NEW = ["A horse runs.", "The horse eats."], ["Un cheval court.", "Le cheval mange."]


def test_the_defaults_on_raw_text_let_names_numbers_and_urls_through(tmp_path):
    rng = random.Random(0)
    patterns = [
        ("{} paid {} dollars.", "{} a payé {} dollars."),
        ("Call {}.", "Appelle {}."),
        ("Where is the key to the old house of {}?", "Où est la clé de la vieille maison de {} ?"),
    ]
    pairs = [
        [side.format(*values) for side in rng.choice(patterns)]
        for values in ((rng.choice(["Tom", "Mary"]), rng.randrange(99)) for _ in range(700))
    ]
    model = tsg.recipes.train(*zip(*pairs, strict=True), epochs=20, batch_tokens=500, **SMALL).model
    expected = {
        "Brennan paid 374 dollars.": "Brennan a payé 374 dollars.",
        "Call https://example.org/a?b=1.": "Appelle https://example.org/a?b=1.",
        "CALL {name}.": "Appelle {name}.",
        "---": "---",
        "😀": "😀",
        "": "",
    }
    model.save(tmp_path / "model.keras")
    tsg.models.load(tmp_path / "model.keras").export(tmp_path / "export")
    assert b"PyFunc" not in (tmp_path / "export" / "saved_model.pb").read_bytes()
    served = tf.saved_model.load(str(tmp_path / "export"))
    outputs = served.signatures["serving_default"](text=tf.constant(list(expected)))["text"].numpy()
    assert [x.decode().rstrip(".") for x in outputs] == [x.rstrip(".") for x in expected.values()]


def test_paragraphs_go_sentence_by_sentence(translator):
    paragraphs = [" ".join(SOURCES), "", f"{SOURCES[0]}\n\n{SOURCES[1]}"]
    found = translator.generate_scored(paragraphs, sentences=True)
    assert [x.text for [x] in found] == [" ".join(TARGETS), "", f"{TARGETS[0]}\n\n{TARGETS[1]}"]
    assert found[0][0].log_prob == pytest.approx(
        translator.log_prob(SOURCES, TARGETS).sum(), abs=1e-4
    )


def test_the_shipped_translator_takes_real_text():
    model = tsg.models.load("builtin://translator")
    spans = ["Brennan", "374", "{name}", "https://example.org/a?b=1", "😀"]
    sources = ["Brennan paid 374 dollars.", "Thank you, {name}.", f"Go to {spans[3]}.", "I won 😀"]
    outputs = " ".join(model.generate(sources))
    assert [outputs.count(span) for span in spans] == [1] * 5
    assert len(set(model.generate(["WHERE IS THE KEY?", "Where is the key?"]))) == 1
    assert model.generate(["---", *spans[2:]]) == ["---", *spans[2:]]
    with pytest.warns(LostTextWarning, match="number 2, whose output lacks '374'"):
        model.generate(["I am tired.", "I think that she paid 374 dollars."], max_length=2)


def test_further_training_learns_new_words_and_reports_both_tasks(translator):
    result = tsg.recipes.train(
        *NEW,
        start_from=translator,
        validation_data=NEW,
        old_data=(SOURCES, TARGETS),
        epochs=40,
        learning_rate=0.01,  # So narrow a model needs hundreds of steps at the default.
        verbose=0,
    )
    assert result.model.generate(NEW[0]) == NEW[1]
    assert result.before["old"]["bleu"] == result.after["new"]["bleu"] == pytest.approx(100)
    assert result.before["new"]["chrf"] < 60 and "BLEU, old data" in str(result)
    assert translator.generate(SOURCES) == TARGETS


def test_a_short_fit_teaches_the_built_in_translator_new_words_and_keeps_the_old():
    sources = ["Where is the stethoscope?", "The walrus eats a mussel."]
    targets = ["Où est le stéthoscope ?", "Le morse mange une moule."]
    model = tsg.models.load("builtin://translator")
    model.compile()
    model.fit(sources, targets, epochs=40, verbose=0)
    *learned, old = model.generate([*sources, "My mother bought a new car."])
    assert (learned, old) == (targets, "Ma mère a acheté une nouvelle voiture.")


@pytest.mark.parametrize(
    "settings", [{"copy": True}, {"tokens": "pass-through"}, {"decoder_only": True}]
)
def test_a_grown_model_keeps_its_ids_and_logits(settings):
    model = tsg.models.for_corpus(SOURCES, TARGETS, width=8, depth=1, max_length=40, **settings)
    grown = tsg.models.grow_vocabulary(model, NEW[0] * 5, [*NEW[1] * 4, "x " * 50, "y"])
    old, new = model.target_tokenizer.vocabulary, grown.target_tokenizer.vocabulary
    assert new[: len(old)] == old and grown.max_length > 50
    if settings.get("tokens"):  # It can spell any word, and a new piece would be untrained.
        assert grown.target_tokenizer.encode(NEW[0]) == model.target_tokenizer.encode(NEW[0])
    else:
        assert "horse" in new
    ids = np.array([[5, 6, 2]], np.int32)
    before, after = (each.logits(ids, ids)[..., : len(old)] for each in (model, grown))
    np.testing.assert_allclose(before, after, atol=1e-5)


def test_an_unknown_target_never_counts_as_right():
    model = tiny_model()
    model.output_bias.assign([0, 0, 0, 50, 0, 0])
    model.compile()
    assert model.evaluate(["a"], ["new words only"], return_dict=True)["accuracy"] == 0


def test_rows_that_share_a_source_are_its_references(translator):
    sources, targets = [SOURCES[0]] * 2 + SOURCES[1:], ["Tout autre chose.", *TARGETS]
    scores = tsg.callbacks.GeneratedScores(sources, targets, ["bleu", "chrf", "rouge"])
    assert scores.measure(translator) == pytest.approx(dict.fromkeys(scores.metrics, 100))


def test_a_metric_chooses_the_epoch_stops_the_run_and_judges_the_average():
    weights = []
    keep = calling(lambda model: weights.append(flat_weights(model)))
    settings = {"validate_by": "chrf", "patience": 12, "average": 3, "epochs": 300, **SMALL}
    pairs = SOURCES, TARGETS
    result = tsg.recipes.train(*pairs, validation_data=pairs, callbacks=[keep], **settings)
    scores = result.history["val_chrf"]
    assert len(scores) == np.argmax(scores) + 13 and result.logs["val_chrf"] == max(scores)
    assert not result.average["kept"]
    assert np.array_equal(flat_weights(result.model), weights[result.kept_epoch - 1])


def test_a_language_models_samples_are_judged_by_another_and_the_lowest_wins():
    judge = Path(__file__).parents[1] / "pretrained" / "files" / "gpt2"
    settings = {"validate_by": "output_perplexity", "epochs": 3, **SMALL}
    with pytest.raises(tsg.InputError, match="needs a language model"):
        tsg.recipes.train(TARGETS, validation_data=(TARGETS,), **settings)
    result = tsg.recipes.train(TARGETS, validation_data=(TARGETS,), validate_with=judge, **settings)
    assert result.kept_epoch == 1 + np.argmin(result.history["val_output_perplexity"])


def test_an_average_that_measures_better_is_kept():
    weights = []

    def swing(model):  # Each epoch ends far to one side, so that only the average is good.
        model.output_bias.assign(np.eye(model.output_bias.shape[0])[4 + len(weights) % 4] * 4)
        weights.append(flat_weights(model))

    settings = {"validate_by": "loss", "average": 4, "epochs": 5, **SMALL}
    callbacks = [calling(swing, "on_test_begin")]
    result = tsg.recipes.train(TARGETS, validation_data=(TARGETS,), callbacks=callbacks, **settings)
    assert result.logs["val_loss"] < min(result.history["val_loss"]) and "average" in str(result)
    np.testing.assert_allclose(flat_weights(result.model), np.mean(weights[1:], axis=0), atol=1e-6)


def test_the_corpus_report():
    sources = ["", *SOURCES, "a  DOG runs.", "Same.", "Hi."]
    targets = ["", *TARGETS, TARGETS[0], "same.", "Une phrase bien trop longue pour sa source."]
    validation = GivenTexts(SOURCES[:2] + NEW[0], TARGETS[:4])
    corpus = Corpus(GivenTexts(sources, targets), validation, LearnedSources())
    assert str(corpus.report()) == (
        "Corpus: duplicates: 1 (first line 7); target the same as the source: 1 (first line 8); "
        "odd length ratios: 1 (first line 9); held out but also trained on: 2."
    )


def calling(action, hook="on_epoch_end"):
    callback = keras.callbacks.Callback()
    setattr(callback, hook, lambda *_, **__: action(callback.model))
    return callback
