import os

import pytest

from tfseqgen.runtime import give_each_op_one_thread

NAME = "TF_NUM_INTRAOP_THREADS"


@pytest.mark.parametrize(
    ("cores", "before", "after"), [(2, {}, {NAME: "1"}), (2, {NAME: "2"}, {NAME: "2"}), (8, {}, {})]
)
def test_ops_get_one_thread_only_on_two_cores_and_if_the_user_has_not_chosen(
    monkeypatch, cores, before, after
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(os, "environ", environment := dict(before))
    give_each_op_one_thread()
    assert environment == after
