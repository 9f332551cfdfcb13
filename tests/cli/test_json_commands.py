import json

import pytest

import tfseqgen as tsg


def write_orders(path, count, seed):
    """The keys come in two orders, and a model must learn one."""
    requests, orders = tsg.datasets.orders(count, seed)
    orders[::3] = [dict(reversed(order.items())) for order in orders[::3]]
    rows = [{"prompt": x, "completion": y} for x, y in zip(requests, orders, strict=True)]
    path.write_text("\n".join(map(json.dumps, rows)))


@pytest.fixture
def orders(folder):
    write_orders(folder / "train.jsonl", 900, 0)
    write_orders(folder / "test.jsonl", 50, 1)
    (folder / "schema.json").write_text(json.dumps(tsg.datasets.ORDER_SCHEMA))


@pytest.mark.usefixtures("orders")
def test_from_examples_to_an_extractor_that_keeps_its_schema(run, folder):
    options = "--width 32 --depth 1 --epochs 8 --batch-tokens 150 --out orders.keras"
    status, out, _ = run(f"train --data train.jsonl --schema schema.json {options}")
    assert status == 0 and out.startswith("Better: field F1")
    _, out, _ = run("generate orders.keras --input test.jsonl --column prompt")
    (folder / "answers.jsonl").write_text(out)
    assert json.loads(out.splitlines()[0])["output"].startswith('{"drink": "')
    _, out, _ = run("score answers.jsonl --data test.jsonl --schema schema.json --json")
    (scores,) = json.loads(out)["systems"].values()
    assert scores["json_valid"]["value"] == 1 and scores["json_exact"]["value"] > 0.9
    (folder / "one").write_text("two teas")
    assert run("generate orders.keras --input one --choices tea milk")[1] in ("tea\n", "milk\n")


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"required": ["name"]}, "more: 'name' is a required property"),
        ({"properties": {"drink": {}, "count": {}}}, "writes only the properties that the schema"),
        ({"minProperties": 1}, "none is built for the keyword minProperties"),
        ({"not": {}}, "schema.json: the keyword 'not', at #, is not supported"),
    ],
)
def test_targets_that_do_not_fit_are_refused_before_training(run, folder, change, message):
    (folder / "schema.json").write_text(json.dumps(tsg.datasets.ORDER_SCHEMA | change))
    status, _, err = run(
        "train --data train.jsonl --schema schema.json --out orders.keras --export e"
    )
    assert status == 2 and message in err and not (folder / "orders.keras").exists()
