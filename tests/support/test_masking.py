import pytest

from san_search.support.masking import mask_text, masked, masked_names, revealed, secrets_in

SECRETS = "api_key apiKey API-KEY db_password password2 hf_token token client_secret aws_secret_access_key openai_key"
SECRETS += " api_key_openai secret_key_base db_pw smtp_pass password_db token_github github_pat jwt auth acme_key"


@pytest.mark.parametrize("name", SECRETS.split())
def test_a_secret_is_masked_known_again_and_revealed_at_any_depth(name):
    settings = {name: "made-up-123456", "service": [{name: "made-up-654321", "port": 80}]}
    hidden = masked(settings)
    assert hidden == {name: "***", "service": [{name: "***", "port": 80}]}
    assert masked_names(hidden) == [name, f"service.0.{name}"] and revealed(hidden, secrets_in(settings)) == settings


def test_other_settings_are_left_alone():
    settings = {"max_tokens": 128, "pad_token": "<|endoftext|>", "sort_key": "created_at", "tokenizer": "bert-base-2"}
    settings |= {"password_file": "/run/word", "use_auth_token": True, "separator": "***", "pad_token_id": 0}
    settings |= {"url": "http://host:8080/a@b", "num_keys": 5, "max_token": 512, "model": "hf_internal_testing_model"}
    settings |= {"cls_token": "learnable", "label_key": "fine_label_100", "monitor_key": "val_top5_acc", "pat": 5}
    settings |= {"eos_token": "EOS_TOKEN", "forward_pass": "fused", "secret_ratio": 0.5, "repo": "ssh://git@host/a.git"}
    assert masked(settings) == settings and not masked_names(settings)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("postgres://me:p@ss/word@db/rows", "postgres://me:***@db/rows"),
        ("postgres://me:12345/it's@db", "postgres://me:***@db"),
        ("smtp://me@x.com:word@mail/x", "smtp://me@x.com:***@mail/x"),
        ("https://0123456789abcdef@host/x.git", "https://***@host/x.git"),
        ("me:word@tcp(db:3306)/x", "me:***@tcp(db:3306)/x"),
        ("{'password': 'a b'}", "{'password': '***'}"),
        ("--db-password word API_TOKEN=word", "--db-password *** API_TOKEN=***"),
        ("redis://:word@db", "redis://:***@db"),
        ("https://host/a?token=word&page=2", "https://host/a?token=***&page=2"),
        ("Server=db;Password=word;User=me", "Server=db;Password=***;User=me"),
    ],
)
def test_a_secret_inside_a_value_or_an_error_is_masked(value, shown):
    assert masked({"address": value}) == {"address": shown} and masked_names({"address": shown}) == ["address"]
    assert mask_text(f"cannot reach {value} today") == f"cannot reach {shown} today"


def test_an_error_loses_known_secrets_in_any_spelling_and_those_of_the_environment(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "from-outside-1")
    text = "a b/c'd-12345, a%20b%2Fc%27d-12345, from-outside-1, word, 12 of 120"
    assert mask_text(text, ["a b/c'd-12345", "db://me:word@host", 12]) == "***, ***, ***, ***, *** of 120"
