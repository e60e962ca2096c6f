"""The matrix's replay grades, from a fake for each way that a rerun can differ."""

import pytest
from fakes import measure, write_fake

SOURCE = """
import datetime, time, uuid

WORDS = {{"alpha", "beta", "gamma", "delta", "epsilon", "zeta"}}


class Reply:
    def __init__(self, **fields):
        vars(self).update(fields)

    @property
    def run(self):
        return self._run


def chat(prompt, base_url):
    url, body = route(chosen(base_url)), question(prompt)
    return {}
"""
# What each fake returns, then its request grade, result grade and differences.
FAKES = {
    "steady": ("post(url, body)", "exact", "stable", []),
    "private-id": ("Reply(text=post(url, body), _id=str(uuid.uuid4()))", "exact", "stable", []),
    "property": ("Reply(text=post(url, body), _run=uuid.uuid4())", "exact", "differs", ["result.run"]),
    "new-id": ("[Reply(text=post(url, body), id=uuid.uuid4())]", "exact", "differs", ["result[0].id"]),
    "clock": ("Reply(text=post(url, body), at=int(time.time()))", "exact", "differs", ["result.at"]),
    "request-id": ("post(url, body, {'X-Id': uuid.uuid4().hex})", "headers-differ", "stable", ["headers.x-id"]),
    "key-order": ("post(url, body | {'metadata': dict.fromkeys(WORDS, '')})", "equivalent", "stable", None),
    "set-order": ("post(url, body | {'user': ' '.join(WORDS)})", "diverged", None, ["body.user"]),
    "date": ("post(url, body | {'user': str(datetime.date.today())})", "diverged", None, ["body.user"]),
    "utc-date": ("post(url, body | {'user': time.strftime('%F', time.gmtime())})", "diverged", None, ["body.user"]),
    "duration": ("int(50 * (-time.time() + (post(url, body) and time.time())))", "exact", "differs", ["result"]),
    "random-id": ("post(url, body | {'user': str(uuid.uuid4())})", "diverged", None, ["body.user"]),
    "directory": ("post(url, body | {'user': os.getcwd()})", "diverged", None, ["body.user"]),
}


@pytest.fixture(scope="module", params=[[], ["--cold"]], ids=["forked", "cold"])
def run(request, baseprobe, tmp_path_factory):
    root = tmp_path_factory.mktemp("fakes")
    for name, (expression, *_) in FAKES.items():
        write_fake(root, name, SOURCE.format(expression))
    write_fake(root, "fails", SOURCE.format("post(url, body)['no such key']"))
    selectors = [f"{name}/chat/replay" for name in (*FAKES, "fails")]
    return measure(baseprobe, tmp_path_factory.mktemp("out"), "--probes", root, *selectors, *request.param)


@pytest.mark.parametrize("name", FAKES)
def test_request_and_result_are_graded_apart_with_the_paths_that_differ(run, name):
    _, request, result, paths = FAKES[name]
    replay = run.replays[f"{name}/chat"]
    assert replay["request"] == request
    assert result in (None, replay["result"])
    if paths:
        assert any(found.endswith(paths[0]) for found in replay["differences"]), replay
    elif paths == []:
        assert replay["differences"] == []


def test_a_run_that_cannot_be_recorded_gets_a_reason_and_no_grade(run):
    replay = run.replays["fails/chat"]
    assert "request" not in replay and "KeyError" in replay["reason"]
