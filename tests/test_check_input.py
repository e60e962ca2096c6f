"""Bad input to `baseprobe check`: one line that names the cause, and nothing run."""

import pytest
from baseprobe.harness.checking import addresses, variables
from baseprobe.harness.checking.dotenvs import read_dotenvs
from baseprobe.harness.checking.program import Program
from baseprobe.harness.endpoints import parse_endpoint
from baseprobe.harness.errors import BadInput
from checking import GATEWAY, Project
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("options", "command", "cause"),
    [
        ([], [], "There is no command"),
        ([], ["no-such-program", "hunter2"], '"no-such-program" was not found'),
        (["--gateway", "me:hunter2@localhost:4000"], None, "does not begin with http"),
        (["--gateway", ""], None, "is empty"),
        (["--gateway", GATEWAY, "--var", "LLM_URL"], None, "--var has no effect"),
        (["--allow", "postgres://me:hunter2@db:5432"], None, "--allow takes HOST:PORT"),
        (["--out", "app.sh"], None, "Can't write to app.sh"),
        (["--out", "."], None, "results.json is not a results file"),
    ],
)
def test_bad_input_runs_nothing(offline, tmp_path, options, command, cause):
    (tmp_path / "results.json").write_text('{"schema": 1, "cel')
    checked = Project(tmp_path).check(*options, command=["touch", "ran"] if command is None else command)
    assert (checked.status, checked.stdout, len(checked.stderr.splitlines())) == (2, "", 1)
    assert cause in checked.stderr
    assert "hunter2" not in checked.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"command": ["API_KEY=hunter2", "true"]}, '"API_KEY=..." is not a command'),
        ({"command": ["python app.py --key hunter2"]}, "Leave out the quotes"),
        ({"command": [__file__]}, "Put its interpreter before it"),
        ({"command": ["x" * 9999]}, "was not found"),
        ({"command": [""]}, "There is no command"),
        ({"name": "a/b"}, "--name takes"),
        ({"drive": "true"}, "go together"),
        ({"ready": 80}, "go together"),
        ({"drive": " ", "ready": 80}, "--drive is empty"),
        ({"drive": "true", "ready": 80, "allowed": frozenset([("localhost", 80)])}, "your server's own"),
    ],
)
def test_a_program_that_can_not_be_run_is_refused(fields, cause):
    with pytest.raises(BadInput) as refusal:
        Program(**{"name": "command", "command": ["true"], "seconds": 1} | fields)
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (" HTTPS://LLM.Example./v1/\r\n", ("https", "llm.example", 443, "/v1", "")),
        ("http://127.0.0.1:4000", ("http", "localhost", 4000, "", "")),
        ("http://me:pw@[2001:db8::1]:81/a%20b?x=1#part", ("http", "2001:db8::1", 81, "/a%20b", "x=1")),
        ("https://bücher.example", ("https", "xn--bcher-kva.example", 443, "", "")),
    ],
)
def test_a_gateway_is_read_as_clients_read_it(text, parts):
    gateway, _ = addresses.parse_gateway(text)
    assert (gateway.scheme, gateway.host, gateway.port, gateway.prefix, gateway.query) == parts


@pytest.mark.parametrize(
    "text",
    [
        "llm:4000",
        "ftp://llm",
        "http://",
        "http:///v1",
        "http://llm:0",
        "http://llm:99999",
        "http://llm:x",
        "http://[::1",
        "http://a b",
        "http://${HOST}/v1",
        "http://a..b",
        "http://llm/\x1b",
    ],
)
def test_a_malformed_gateway_is_refused(text):
    with pytest.raises(BadInput, match="The URL of --gateway"):
        addresses.parse_gateway(text)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("a1.:/@[]%?#\\é-_ ", max_size=14))
def test_any_address_is_read_or_refused(text):
    for parse in (lambda: addresses.parse_gateway(f"http://{text}")[0].port, lambda: parse_endpoint(text)[1]):
        try:
            assert 1 <= parse() <= 65535
        except BadInput as refusal:
            assert len(str(refusal).splitlines()) == 1
    assert all(0 <= port <= 65535 for _, port in addresses.named_by([text]))


def test_an_endpoint_is_a_host_and_a_port():
    assert [parse_endpoint(text) for text in (" DB_1.Internal:5432", "[::1]:1")] == [
        ("db_1.internal", 5432),
        ("::1", 1),
    ]
    for text in ("db", "5432", ":5432", "db:0", "db:65536", "::1:80", "[db]:80", "*:80", "db:５"):
        with pytest.raises(BadInput):
            parse_endpoint(text)


@pytest.mark.parametrize(
    ("endpoint", "cause"),
    [
        (("127.0.0.1", 4000), "is the gateway"),
        (("api.openai.com", 443), "is a model provider"),
        (("proxy.example", 3128), "is your proxy"),
        (("localhost", 2375), "inside the container"),
        (("builder.example", 9), "inside the container"),
    ],
)
def test_nothing_may_be_allowed_that_would_let_calls_out_unseen(endpoint, cause):
    environ = {"HTTPS_PROXY": "http://me:pw@proxy.example:3128", "DOCKER_HOST": "tcp://builder.example:9"}
    with pytest.raises(BadInput, match=cause):
        addresses.relayed([endpoint], [addresses.parse_gateway("http://localhost:4000")[0]], environ)


def test_an_allowed_name_in_the_hosts_file_is_relayed_at_its_address(tmp_path, monkeypatch):
    (hosts := tmp_path / "hosts").write_text("10.0.0.5 DB # not cache\n127.0.1.1 cache\n")
    monkeypatch.setattr(addresses, "HOSTS_FILE", hosts)
    relayed = addresses.relayed([("db", 5432), ("cache", 6379)], [], {})
    assert relayed == {("db", 5432), ("10.0.0.5", 5432), ("cache", 6379), ("localhost", 6379)}


@pytest.mark.parametrize("names", [["KEY=hunter2"], [""], ["none"], ["A/B"], [f"V{n}" for n in range(13)]])
def test_var_takes_a_few_names(names):
    with pytest.raises(BadInput, match="--var") as refusal:
        variables.own(names)
    assert "hunter2" not in str(refusal.value)


def test_dotenv_files_are_found_above_and_beside_the_program(tmp_path, monkeypatch):
    files = {".env": "A=1", "here/.env.local": "B = 2", "here/src/.env": "not a line\nC=3", "here/prod.env": "D=4"}
    for name, text in (files | {"here/src/app.py": "", "here/.env/pyvenv.cfg": "E=5"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "here")
    found = read_dotenvs(["node", "--env-file=prod.env", "src/app.py", "x" * 9999])
    expected = {"../.env": {"A": "1"}, ".env.local": {"B": "2"}, "src/.env": {"C": "3"}, "prod.env": {"D": "4"}}
    assert found.items() >= expected.items()
    assert ".env" not in found
