"""A capital that any word in its place would have is no sign of a name."""

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseqgen.data.texts import as_texts
from tfseqgen.export.ctranslate2.run_model import _PassThrough
from tfseqgen.export.ctranslate2.tokenizer_files import describe
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.spans import SLOTS

ENGLISH = ["Where is the invoice?", "I saw Voicey pay.", "Yes, the choices are late this year."]
FRENCH = ["Où est la facture ?", "J'ai vu Voicey payer.", "Oui, les choix tardent cette année."]
GERMAN = ["Wo ist die Rechnung?", "Ich sah Voicey zahlen.", "Ja, die Auswahl kommt dies Jahr spät."]


@pytest.fixture(scope="module")
def tokenizers():
    sides = {"en": (ENGLISH, FRENCH), "de": (GERMAN, FRENCH), "copying": (ENGLISH, ENGLISH)}
    return {name: PassThroughTokenizer.from_pairs(*pair) for name, pair in sides.items()}


def masked(tokenizer, *texts):
    return as_texts(tokenizer.mask_sources(tf.constant(texts)))


@pytest.mark.parametrize(
    ("language", "text", "read"),
    [
        ("en", "Invoices are late.", "Invoices are late."),
        ("en", 'Yes. Invoices are. I saw: "Invoices"', 'Yes. Invoices are. I saw: "Invoices"'),
        ("en", "1. Invoices", "#. Invoices"),
        ("en", "Where Are the Invoices", "Where Are the Invoices"),
        ("en", "WHERE ARE THE INVOICES, BRENNAN?", "Where are the invoices, #?"),
        ("en", "Brennan saw Invoices and J. Invoices.", "# saw # and #. #."),
        ("en", "Invoices Brennan is late.", "# # is late."),
        ("en", "Voicey is late.", "# is late."),
        ("de", "Wo ist der Kühlschrank, Voicey?", "Wo ist der Kühlschrank, #?"),
        ("de", "Wo ist das iPhone der NASA?", "Wo ist das # der #?"),
        ("copying", "Invoices are late.", "# are late."),
    ],
)
def test_what_is_taken_for_a_name(tokenizers, language, text, read):
    (result,) = masked(tokenizers[language], text)
    assert result.translate(dict.fromkeys(map(ord, SLOTS), "#")) == read


def test_further_training_adds_names_and_an_older_tokenizer_reads_as_it_did(tokenizers):
    tokenizer, text = tokenizers["en"], "Invoicer is late."
    assert masked(tokenizer, text) == [text]
    assert masked(tokenizer.with_words_of(["I saw Invoicer"], ["Vu Invoicer"]), text) != [text]
    config = tokenizer.get_config()
    del config["capitals"]
    assert masked(PassThroughTokenizer.from_config(config), text) != [text]


PIECES = ["Invoices", "INVOICES", "Brennan", "Voicey", "the", "The", "THE", "Mr", "J", "Jahr", "3"]
PIECES += [" "] * 5 + [". ", ', "', "?"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join)


@settings(max_examples=10, deadline=None)  # A call costs far more than a text does.
@given(st.lists(TEXTS.map(lambda x: " ".join(x.split()) or "a"), min_size=60, max_size=60))
def test_the_runner_reads_as_the_tokenizer_does(tokenizers, texts):
    for tokenizer in (tokenizers["en"], tokenizers["de"]):
        runner = _PassThrough(describe(tokenizer, "tokenizer.json")[0]["pass_through"])
        assert [runner.mask(text)[0] for text in texts] == masked(tokenizer, *texts)
