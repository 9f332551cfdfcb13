import enum
import json
import re
import typing

import jsonschema
import numpy as np
import pydantic
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.serving import serve
from tests.tiny import SOURCES, all_texts, tiny_model
from tfseqgen.constraints import automaton
from tfseqgen.constraints.constraint import Constraint
from tfseqgen.constraints.regular_schemas import Irregular, pattern_of
from tfseqgen.constraints.schemas import Validator, as_followed, read_schema
from tfseqgen.samplers import Beam, Random

pytestmark = pytest.mark.filterwarnings("ignore::tfseqgen.errors.LostTextWarning")

REGULAR = {
    "type": "object",
    "properties": {
        "to": {"type": "string", "maxLength": 4},
        "mode": {"enum": ["car", "cart", None]},
        "stops": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
    },
    "required": ["to"],
}
BOUNDED = {"type": "integer", "minimum": 17, "maximum": 230}
IRREGULAR = {**REGULAR, "properties": {**REGULAR["properties"], "n": BOUNDED}, "required": ["n"]}
TARGETS = ['{"to": "Oslo", "mode": "car", "stops": [true, false], "n": 1234567890}'] * 4
TARGETS += ['{"to": "café", "mode": "cart", "stops": [], "n": null}']
INPUTS = [*SOURCES[:4], ' a  {"to": "b", "mode": " c', 'Zq "\\ 99', ""] * 3


def model_of(kind):
    if kind in checkpoints.GENERATORS:
        model = checkpoints.load(kind, max_length=60)
        model.adapt(model.read_examples(SOURCES, TARGETS), verbose=0)
        return model
    settings = {"tokens": kind, "copy": kind == "word"} if kind != "json" else {}
    return tsg.models.for_corpus(SOURCES, TARGETS, width=8, heads=2, depth=1, **settings)


def finished(results):
    return [x.text for outputs in results for x in outputs if x.finish_reason == "stop"]


@pytest.mark.parametrize(
    ("kind", "schema", "sampler"),
    [
        ("json", IRREGULAR, Beam(3, n_best=3)),
        ("subword", REGULAR, Beam(3, n_best=3)),
        ("character", IRREGULAR, Random(seed=0)),
        ("pass-through", REGULAR, Random(seed=0)),
        ("bart", IRREGULAR, Random(seed=0)),
        ("marian", REGULAR, None),
        ("llama", REGULAR, Random(seed=0)),
    ],
)
def test_every_finished_output_of_an_untrained_model_fits(kind, schema, sampler):
    outputs = finished(model_of(kind).generate_scored(INPUTS, schema=schema, sampler=sampler))
    assert len(outputs) >= len(INPUTS) / 3
    for text in outputs:
        jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize("sampler", [Beam(2), Random(seed=0)])
def test_an_output_that_runs_out_of_positions_is_reported_as_cut(sampler):
    model = checkpoints.load("gpt2", max_length=60)
    with pytest.warns(tsg.InputWarning, match="were cut"):
        ((output,),) = model.generate_scored(["a dog " * 50], regex="a{200}", sampler=sampler)
    assert output.finish_reason == "length" and set(output.text) == {"a"}


def test_a_wide_beam_finds_exactly_the_texts_that_match_with_the_models_own_probabilities():
    model, pattern = tiny_model(words=[*"abc"], max_length=4), "^(a|a b|b( c)*)$"
    beam = Beam(40, length_penalty=0, n_best=40)
    (found,) = model.generate_scored(["a"], sampler=beam, regex=pattern)
    matching = [text for text in all_texts("abc", 4) if re.fullmatch(pattern, text)]
    expected = dict(zip(matching, model.log_prob(["a"] * 6, matching), strict=True))
    assert dict(found) == pytest.approx(expected, abs=1e-5)
    assert [x.text for x in found if x.finish_reason == "length"] == ["b c c c"]


def test_no_token_is_allowed_that_leads_where_the_vocabulary_cannot_go_on():
    model = tiny_model(words=[*"abc"], max_length=4)
    results = model.generate_scored(["a"] * 40, regex="a x|b z|c", sampler=Random(seed=0))
    assert finished(results) == ["c"] * 40


def test_a_copied_word_is_held_to_the_constraint_too():
    model = tiny_model(copy=True, max_length=4)
    results = model.generate_scored(["1234 xyz 77"] * 60, regex=r"a|\d{4}", sampler=Random(seed=0))
    assert set(finished(results)) == {"a", "1234"}


@pytest.mark.parametrize("kind", ["json", "t5"])
def test_a_stream_and_a_saved_model_give_what_generate_does(kind, tmp_path):
    model, sampler = model_of(kind), Random(seed=1)
    model.schema = REGULAR
    model.save(tmp_path / "model.keras")
    model = tsg.models.load(tmp_path / "model.keras")
    assert model.schema == REGULAR
    expected = [x for (x,) in model.generate_scored(INPUTS, sampler=sampler)]
    assert len(finished([expected])) >= len(INPUTS) / 3
    for text in finished([expected]):
        jsonschema.validate(json.loads(text), REGULAR)
    assert "".join(model.stream(INPUTS[0], sampler=sampler)) == expected[0].text
    model.export(tmp_path / "served", sampler=sampler)
    (served,) = serve((tmp_path / "served", "serving_default", {"text": INPUTS}))
    assert served["text"] == [x.text for x in expected]
    assert served["finish_reason"] == [x.finish_reason for x in expected]
    with pytest.raises(tsg.InputError, match=r"none is built for the keyword m..imum"):
        model.export(tmp_path / "other", schema=IRREGULAR)
    with pytest.raises(tsg.InputError, match="ctranslate2 cannot hold a model to a schema"):
        model.export(tmp_path / "other", format="ctranslate2")
    with pytest.raises(tsg.InputError, match="stop could leave no way to obey the model's schema"):
        model.generate(INPUTS, stop="x")


def test_an_output_that_runs_out_of_length_is_reported():
    with pytest.warns(tsg.errors.LostTextWarning, match="1 of 1 outputs reached max_length"):
        [[output]] = tiny_model().generate_scored(["a"], choices=["a b a b"])
    assert (output.text, output.finish_reason) == ("a b a", "length")


def test_a_prefix_and_a_language_models_prompt_count_as_part_of_the_output():
    model = tiny_model(tsg.models.LanguageModel, max_length=6)
    results = model.generate_scored(["a", "b"], regex="a b (a|b)")
    assert [x.finish_reason for (x,) in results] == ["stop", "length"]
    assert results[0][0].text.startswith("a b ")
    with pytest.raises(tsg.InputError, match="no valid output begins with the prefix 'b'"):
        tiny_model().generate(["a"], regex="a b", prefix="b")


def test_a_pydantic_class_is_a_schema_and_its_objects_keep_the_models_order_of_keys():
    class Leg(pydantic.BaseModel):
        mode: typing.Literal["car", "cart"]

    class Trip(pydantic.BaseModel):
        stops: list[Leg] = pydantic.Field(max_length=1)
        to: typing.Literal["Oslo"] | None

    outputs = finished(model_of("json").generate_scored(INPUTS, schema=Trip, sampler=Random()))
    assert outputs and all(map(Trip.model_validate_json, outputs))
    assert {tuple(json.loads(text)) for text in outputs} == {("to", "stops")}


def test_gguf_has_the_schema_beside_the_model_in_the_order_that_it_learned(tmp_path):
    model = model_of("llama")
    model.schema = {**REGULAR, "properties": dict(reversed(REGULAR["properties"].items()))}
    for _ in range(2):  # It replaces its own folder.
        model.export(tmp_path, format="gguf", check=False)
    written = json.loads((tmp_path / "schema.json").read_text())
    assert list(written["properties"]) == ["to", "mode", "stops"]


@pytest.mark.parametrize(
    "schema",
    [
        REGULAR,
        {"type": ["string", "null"], "minLength": 1, "maxLength": 2},
        {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 3},
        {"type": "object", "properties": {x: {"const": x} for x in ("a.", "[é]", "c|d")}},
        {"anyOf": [{"$ref": "#/$defs/a~1b"}, {"enum": [1.5]}], "$defs": {"a/b": {"type": "null"}}},
    ],
)
def test_every_walk_through_a_schemas_automaton_fits_the_schema(schema):
    machine = automaton.automaton_of(pattern_of(as_followed(schema)), "it")
    rng, texts = np.random.default_rng(0), set()
    for _ in range(150):
        state, text = automaton.START, b""
        while not machine.accepts[state] or (
            machine.next_states[state, 1:].any() and rng.random() < 0.5
        ):
            following = machine.next_states[state, 1:]
            state = rng.choice(np.unique(following[following > 0]))
            text += bytes([1 + rng.choice(np.flatnonzero(following == state))])
        texts.add(text)
        jsonschema.validate(json.loads(text), schema)
    assert len(texts) > 1


@pytest.mark.parametrize(
    "schema",
    [
        BOUNDED,
        {"type": "string", "pattern": "a"},
        {"type": "string", "enum": [1]},
        {"const": 'a"b'},
        {"type": "object", "properties": {"a": {"type": "null"}}, "required": ["b"]},
        {"type": "array", "items": {"$ref": "#"}},
        {"$ref": "#/$defs/a", "maxLength": 1, "$defs": {"a": {"type": "string"}}},
    ],
)
def test_no_automaton_is_built_for_what_it_would_get_wrong(schema):
    with pytest.raises(Irregular):
        pattern_of(as_followed(schema))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema": {"type": "text"}}, "is no JSON Schema at #/type"),
        ({"schema": {"items": {"uniqueItems": True}}}, "'uniqueItems', at #/items, is not supp"),
        ({"schema": {"$ref": "http://localhost:9/a.json"}}, "names no part .* Nothing is fetched"),
        ({"schema": {"format": "uuid4"}}, "the format 'uuid4', at #, is not supported; date, "),
        ({"schema": {"$ref": "#"}}, "leads only to itself"),
        ({"schema": {**BOUNDED, "maximum": 3}}, r"cannot be followed: .*minimum \(17\)"),
        ({"schema": REGULAR}, "the schema: this model's tokens cannot write '{'"),
        ({"schema": "missing.json"}, "missing.json: cannot read"),
        ({"choices": ["a", "maybe"]}, "the choices: this model's tokens cannot write 'maybe'"),
        ({"choices": "a"}, "put it in a list"),
        ({"regex": "ab"}, "cannot write any text that matches, such as 'ab'"),
        ({"regex": "(a"}, "is not a regular expression: missing \\)"),
        ({"regex": r"(a)\1"}, "a back-reference is not supported"),
        ({"regex": "[ab]*a[ab]{15}"}, "its automaton would be huge"),
        ({"regex": "a", "choices": ["a"]}, "give one of"),
        ({"regex": "a", "sentences": True}, "sentences cannot go with"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_by_name(options, message):
    with pytest.raises(tsg.InputError, match=message):
        tiny_model().generate(["a"], **options)


def test_a_pattern_that_would_take_for_ever_is_given_up(monkeypatch):
    monkeypatch.setattr(automaton, "_MOST_SECONDS", 0.5)
    with pytest.raises(tsg.InputError, match="would be huge"):
        automaton.automaton_of("[ab]*a[ab]{40}", "it")


def test_a_schemas_file_may_have_a_byte_order_mark_and_crlf(tmp_path):
    text = json.dumps(REGULAR, indent=1).replace("\n", "\r\n")
    (tmp_path / "schema.json").write_bytes(text.encode("utf-8-sig"))
    assert read_schema(tmp_path / "schema.json") == REGULAR


def test_a_model_cannot_stall_on_a_token_that_writes_nothing():
    model = model_of("json")
    model.output_bias.assign([90 * (x == "\x1f") for x in model.target_tokenizer.vocabulary])
    assert finished(model.generate_scored(["a"], choices=enum.Enum("Answer", {"Y": "yes"}))) == [
        "yes"
    ]
    assert len(finished(model.generate_scored(["a"], schema=BOUNDED))) == 1


def test_a_beam_puts_an_output_that_ended_before_one_that_was_cut():
    model = tiny_model(max_length=4)
    model.output_bias.assign([0, 0, -9, 0, 9, 0])
    assert model.generate(["a"], regex="b|a( a){9}", sampler=Beam(2)) == ["b"]


def test_a_grammar_writes_only_real_dates_and_passes_no_repeated_key_as_valid():
    model, date = tiny_model(words=list('{}":,-0123456789')), {"type": "string", "format": "date"}
    guide = model._generate_functions.guide_for(Constraint.of(date))
    days = ["2027-02-28", "2028-02-29", "2000-02-29", "2027-02-29", "1900-02-29", "0000-01-01"]
    assert [guide.can_begin(tf.constant(f'"{x}"')) for x in days] == [True] * 3 + [False] * 3
    assert not Validator(date).is_valid('"15 Feb"')
    guide = model._generate_functions.guide_for(Constraint.of({"type": "object"}))
    texts = tf.constant(['{"1": 1, "2": 1}', '{"1": 1, "1": 1}'])
    assert guide.accepts(texts).numpy().tolist() == [True, False]


def test_a_tagged_union_is_regular_and_a_choice_of_required_keys_opens_no_object():
    class Cash(pydantic.BaseModel):
        kind: typing.Literal["cash"] = "cash"

    class Card(pydantic.BaseModel):
        kind: typing.Literal["card"] = "card"

    class Bill(pydantic.BaseModel):
        pay: Cash | Card = pydantic.Field(discriminator="kind")

    machine = automaton.automaton_of(pattern_of(as_followed(read_schema(Bill))), "it")
    assert Bill.model_validate_json(machine.shortest_text())
    either = {**REGULAR, "anyOf": [{"required": ["mode"]}, {"required": ["more"]}]}
    validator = Validator(as_followed(either))
    assert validator.is_valid('{"to": "", "more": 1}')
    assert not validator.is_valid('{"to": "", "more": 1, "other": 1}')
