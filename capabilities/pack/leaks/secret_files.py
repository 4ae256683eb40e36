"""Files whose names say that they hold secrets. A plain password has no format to find it by."""

import re

_DATA = r"\.(?:json|ya?ml|toml|ini|cfg|conf|properties|txt|csv|xml)"
_NAMES = (
    r"\.env(?:[._-][\w.-]+)?|\.dev\.vars",
    r"[._]netrc|\.(?:pgpass|htpasswd|git-credentials|pypirc|s3cfg|boto|vault-token|my\.cnf)",
    r"id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|master\.key|wp-config\.php|\.dockercfg",
    rf"\.?(?:secrets?|credentials|passwords)(?:(?:\.\w+)?{_DATA})?",
    r"client_secret[\w.-]*\.json|service[_-]?account[\w.-]*\.json|kubeconfig",
    r"secrets?(?:\.auto)?\.tfvars",
)
_SECRET_NAME = re.compile("|".join(_NAMES))
_SECRET_ENDINGS = (
    *(".env", ".secret", ".secrets", ".kubeconfig", ".tfstate", ".tfstate.backup"),
    *("/.docker/config.json", "/.kube/config"),
)
# A model for such a file, or one that is encrypted, is meant to be shared.
_SHARED = re.compile(
    r"(?:^|[._-])(?:examples?|samples?|template|tmpl|tpl|dist|defaults?|schema|enc|sops|vault|age"
    r"|gpg|md|py|[cm]?[jt]sx?)(?:$|[._])"
)
_MANUAL_PAGE = re.compile(r"/docs?/.*\.txt\Z")


def names_secrets(path: str) -> bool:
    path = "/" + path.lower()
    name = path.rpartition("/")[2]
    is_secret = path.endswith(_SECRET_ENDINGS) or _SECRET_NAME.fullmatch(name)
    return bool(is_secret) and not _SHARED.search(name) and not _MANUAL_PAGE.search(path)
