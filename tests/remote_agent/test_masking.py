import json

import pytest

from remote_agent.masking import command_line, mask, mask_assignment

SECRET = "hunter2hunter2"


@pytest.mark.parametrize(
    "text",
    [
        "serve --api-key § --port 80",
        "serve --api-key=§ --port 80",
        "serve --hf_token '§' --port 80",
        "serve --openai-key § --port 80",
        "HF_TOKEN=§ python run.py",
        "OPENAI_API_KEY_2=§ API_KEY_PROD=§ PGPASSWORD=§ AWS_SECRET_ACCESS_KEY=§ GITHUB_PAT=§",
        "docker run --env=HF_TOKEN=§ image",
        "client.api_key=§,model=qwen",
        'curl -H "Authorization: Bearer §" host',
        'curl -H "authorization: bearer §" host',
        'curl -H "Authorization: Token §" host',
        "curl -H x-api-key:§ host",
        "https://user:§@host/v1?access_token=§&n=1",
        'client = OpenAI(api_key = "§")',
        "run(['serve', '--api-key', '§', '--port'])",
        '{"api_key": "§", "adminApiKey": "§", "port": 80}',
        '{"api_key": ["§"], "port": 80}',
        r'"{\"api_key\": \"§\", \"port\": 80}"',
        "https://hooks.slack.com/services/§",
    ],
)
def test_a_secret_is_masked_and_the_rest_is_kept(text):
    assert mask(text.replace("§", SECRET)) == text.replace("§", "***")


@pytest.mark.parametrize(
    "text",
    [
        "serve --api-key first § --port 80",
        "API_KEYS=first,§ serve",
        "{'api_key': ['first', '§']}",
        '{"password": "a \\" §"}',
        '{"api_key": "§',
        "the key sk-proj-§§ is wrong",
        "hf_§§",
    ],
)
def test_no_part_of_a_secret_is_left(text):
    assert SECRET not in mask(text.replace("§", SECRET))


@pytest.mark.parametrize(
    "text",
    [
        "run --max-tokens 512 --tokenizer qwen --sort-key id --eos-token end --max_new_tokens=9",
        "TOKENIZERS_PARALLELISM=false OPENAI_API_KEY_FILE=/run/key SSH_AUTH_SOCK=/tmp/agent",
        '{"api_key": null, "prompt_tokens": 7, "pad_token": "<pad>", "token": ""}',
        "andon probe --api-key-env MY_KEY http://host:8000/v1",
        "serve --use-auth-token --port 80",
        "secret::worker",
    ],
)
def test_what_only_looks_like_a_secret_is_kept(text):
    assert mask(text) == text


def test_masked_json_is_still_json():
    reply = json.dumps({"api_key": [SECRET, SECRET], "token": f'a "{SECRET}"', "port": 80})
    assert json.loads(mask(reply)) == {"api_key": ["***"], "token": "***", "port": 80}


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["serve", "--api-key", "a b", "c", "-tp", "8"], "serve --api-key *** *** -tp 8"),
        (["run", "--token", "-abc", "in.jsonl"], "run --token *** in.jsonl"),
        (["run", "--password=a b;c"], "run '--password=***'"),
        (["bash", "-c", "HF_TOKEN=abc run"], "bash -c 'HF_TOKEN=***'"),
        (["bash", "-c", "cd x; HF_TOKEN=abc run"], "bash -c 'cd x; HF_TOKEN=*** run'"),
        (["vllm serve --api-key abc"], "vllm serve --api-key ***"),
    ],
)
def test_a_command_line_is_masked_by_argument(argv, expected):
    assert command_line(argv) == expected


def test_a_variables_value_is_masked_to_its_end():
    assert [mask_assignment(each) for each in ("DB_PASSWORD=a b&c", "HF_TOKEN=")] == ["DB_PASSWORD=***", "HF_TOKEN="]


@pytest.mark.timeout(20)
@pytest.mark.parametrize("piece", ["a=", "key=", "://a:", "--a ", "eyJabcdefgh-", "a", "token=a,"])
def test_the_longest_argument_cannot_stall_the_agent(piece):
    assert mask("auth " + piece * (2**17 // len(piece))).startswith("auth ")
