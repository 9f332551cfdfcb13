import pytest

from tfseqgen.engine.checkpoints.fingerprints import fingerprint


def reward_of(source, value):
    names = {"VALUE": value}
    exec(source, names)
    return names["reward"]


@pytest.mark.parametrize(
    "source",
    [
        "reward = (lambda words: lambda texts: [x in words for x in texts])(VALUE)",
        "reward = lambda texts, words=VALUE: [x in words for x in texts]",
        "reward = lambda texts: [x in VALUE for x in texts]",
        "helper = lambda x: x in VALUE\nreward = lambda texts: map(helper, texts)",
    ],
)
@pytest.mark.parametrize("kind", [list, set, dict.fromkeys, "".join])
def test_a_reward_differs_by_the_data_that_it_reads(source, kind):
    first, same, other = (fingerprint(reward_of(source, kind([x]))) for x in ("le", "le", "la"))
    assert first == same != other


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("def reward(text): VALUE.append(text)", []),
        ("def reward(text): VALUE[text.lower()] = 1", {}),
        ("def reward(text): VALUE['calls'] += 1", {"calls": 0}),
        ("def reward(text, seen=VALUE): seen.add(text)", set()),
        ("def reward(text):\n global VALUE\n VALUE += 1", 0),
        ("reward = (lambda log: lambda text: [log.append(x) for x in text])(VALUE)", []),
    ],
)
def test_a_reward_stays_the_same_as_it_fills_a_log_or_a_cache(source, value):
    reward = reward_of(source, value)
    before = fingerprint(reward)
    reward("a")
    assert fingerprint(reward) == before
