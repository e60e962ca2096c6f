"""What the Node driver makes of a probe's imports, errors and results."""

import shutil

import pytest
from fakes import measure, write_fake

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")

PROBE = """
async function ask(prompt, base = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1") {
  const body = JSON.stringify({ model: "fake", messages: [{ role: "user", content: prompt }] });
  const response = await fetch(`${base}/chat/completions`, { method: "POST", body });
  return response.json();
}

class Base {
  #id = Math.random();
  get nonce() { return this.#id; }
  get refused() { throw new Error("not asked for"); }
  get later() { return Promise.reject(new Error("never awaited")); }
}
class Reply extends Base {
  _private = Math.random();
  half = "\\ud83d";
  self = this;
  headers = new Map([["at", new Date()], ["size", 1n]]);
}

export async function chat(prompt, baseURL) {
  return Object.assign(new Reply(), await ask(prompt, baseURL));
}
export async function stream(prompt, baseURL) {
  const { captured } = await import("./captures.mjs");
  return ask(prompt, baseURL ?? captured);
}
export async function tools(prompt, baseURL) {
  await ask(prompt, baseURL);
  throw { status: 400 };
}
export async function structured(prompt, baseURL) {
  await ask(prompt, baseURL);
  await new Promise(() => {});
}
export async function agent() {
  await import("not-installed");
}
"""


@pytest.fixture(scope="module")
def measured(baseprobe, tmp_path_factory):
    root = tmp_path_factory.mktemp("node")
    folder = write_fake(root, "fake", PROBE, surfaces=("chat", "stream", "tools", "structured", "agent"), node=True)
    (folder / "captures.mjs").write_text(
        'export const captured = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";'
    )
    cells = ("chat/late", "chat/replay", "stream/late", "tools/explicit", "structured/explicit", "agent/none")
    return measure(baseprobe, root / "out", "--probes", folder, *(f"fake/{cell}" for cell in cells))


def test_a_late_variable_comes_after_a_functions_own_imports(measured):
    assert measured.verdict("fake/chat/late") == "redirected"
    assert measured.verdict("fake/stream/late") == "leaked"


def test_a_result_is_compared_by_its_public_fields_and_inherited_getters(measured):
    replay = measured.replays["fake/chat"]
    assert (replay["request"], replay["differences"]) == ("exact", ["result.headers.at", "result.nonce"])


def test_a_thrown_value_that_is_no_error_is_shown(measured):
    assert measured.cells["fake/tools/explicit"]["reason"] == "it did not finish: it threw { status: 400 }"


def test_a_promise_that_never_settles_is_not_a_finished_call(measured):
    assert measured.verdict("fake/structured/explicit") == "unproven"


def test_a_missing_package_breaks_only_its_surface(measured):
    cell = measured.cells["fake/agent/none"]
    assert cell["verdict"] == "broken"
    assert cell["reason"].startswith("the import failed: Error: Cannot find package 'not-installed'")
