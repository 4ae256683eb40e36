"""Which bytes are a leak, and which only look like one."""

import base64
from random import Random

import pytest

from majordomus.capabilities.pack.leaks.rules import CREDENTIALS
from majordomus.capabilities.pack.leaks.scanner import Leak, portable_scanner

from .conftest import KEY_HEADER, TOKEN
from .made_up import TEMPLATES, jwt, made_up

KEY_FOOTER = KEY_HEADER.replace("BEGIN", "END")
HOME = "/home"


def rules_in(text):
    return [leak.rule for leak in portable_scanner().scan(text.encode())]


def test_every_rule_has_a_made_up_token():
    assert CREDENTIALS - {rule for rule, _ in TEMPLATES} == {"private-key", "service-role-jwt"}


def test_random_tokens_of_each_format_are_found_and_masked_to_their_end():
    random, scanner = Random(1), portable_scanner()
    for rule, template in TEMPLATES:
        for frame in ("\n{}", "\n-{}\r\n", '\nkey="{}";', '\n"text\\n{}\\n"', "\n密钥{}。"):
            token = made_up(template, random)
            text = frame.format(token)
            assert scanner.scan(text.encode()) == (Leak(rule, (2,)),), text
            assert token[-12:] not in scanner.mask(text), text


def test_a_jwt_blocks_only_with_the_role_that_passes_row_security():
    for padding in ("", "a", "ab"):
        assert rules_in(jwt(ref=padding, role="service_role")) == ["service-role-jwt"]
    assert rules_in(jwt(role="anon", note="service_role")) == []
    assert rules_in(jwt(iss="supabase-demo", role="service_role")) == []
    assert rules_in(jwt(role="service_role").replace(".eyJ", ".eyJ___")) == []


@pytest.mark.parametrize(
    "text",
    [
        "GITHUB_TOKEN=ghp_" + "x" * 36,
        "ghp_" + "0" * 36,
        "ghp_1234567890abcdefghijklmnopqrstuvwxyz",
        "ghp_ReplaceThisWithYourOwnPersonalAccessValue",
        "sk-ant-api03-Ab3d" + "X" * 85 + "q9AA",
        "sk-proj-put-the-one-from-the-dashboard-in-this-place",
        "sk-0123456789abcdef0123456789abcdef",
        "glpat-YOUR_GITLAB_ACCESS_VALUE",
        "xoxb-123456789012-1234567890123-abcdefghijklmnop",
        "AKIAIOSFODNN7EXAMPLE",
        f"https://hooks.slack.com/services/T00000000/B00000000/{'X' * 24}",
        f"{KEY_HEADER}\n...\n{KEY_FOOTER}",
        f"{KEY_HEADER}\\nYOUR_PRIVATE_KEY\\n{KEY_FOOTER}",
        f"{KEY_HEADER}\n${{DEPLOY_KEY}}\n{KEY_FOOTER}",
        f"{KEY_HEADER}\n{'X' * 64}\n{KEY_FOOTER}",
    ],
)
def test_an_evident_placeholder_is_no_leak(text):
    assert rules_in(text) == []


def test_a_placeholder_hides_no_token_or_key_beside_it():
    assert rules_in(f"ghp_{'x' * 36} {TOKEN}") == ["github-token"]
    assert rules_in(f"# an example\nEXAMPLE_TOKEN={TOKEN}") == ["github-token"]
    assert rules_in("ghp_" + "x" * 9 + made_up("<b27>", Random(1))) == ["github-token"]
    key = made_up("<s64>", Random(1))
    assert rules_in(f"{KEY_HEADER}\nComment: <a@b>\n\n{key}\n...\n") == ["private-key"]


def test_chance_inside_an_embedded_image_is_no_leak():
    random = Random(1)
    image, token = base64.b64encode(random.randbytes(300)).decode(), made_up("AIza<b35>", random)
    assert rules_in(f"{image}+{token}{image}") == []
    assert rules_in(f"{image}\n{token}\n{image}") == ["google-api-key"]


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        (f"INSERT INTO resource VALUES (18, '{HOME}/advertise/**', '');", False),
        (f'@RequestMapping(value = "{HOME}/advertise/list")', False),
        (f"app.get('{HOME}/news/latest', show)", False),
        (f"POST {HOME}/brand/create", False),
        (f"url: '{HOME}/brand/list',", False),
        (f"'{HOME}/brand/update/{{id}}' '{HOME}/brand/:id' '{HOME}/newProduct/list'", False),
        (f'File "{HOME}/alice/app.py", line 3', True),
        (f"ls {HOME}/alice/*.py", True),
        (f"{HOME}/alice/app.py:12", True),
    ],
)
def test_a_route_is_no_home_folder(text, warns):
    assert rules_in(text) == ["other-home"] * warns


def test_a_mask_covers_a_whole_key_and_a_token_that_a_message_cut_short():
    mask, random = portable_scanner().mask, Random(1)
    key = made_up(f"{KEY_HEADER}\n<s64>\n<s64>\n{KEY_FOOTER}", random)
    assert mask(f"before {key} after") == "before [hidden] after"
    assert mask(made_up("unknown 'sk-or-v1-<h50>…'", random)) == "unknown '[hidden]…'"
    assert mask(made_up(r"a\x60AKIA<U16>", random)) == r"a\x60[hidden]"
