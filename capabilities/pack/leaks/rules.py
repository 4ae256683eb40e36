"""What counts as a leak. Patterns are RE2, over bytes; profiles waive a rule by its id."""

# For a prefix that could end an ordinary word. An escaped line break is a boundary too.
_START = r"(?:\b|_|\\[nrt])"
_B62 = "[A-Za-z0-9]"
_B64 = "[A-Za-z0-9+/]"
_URL64 = "[A-Za-z0-9_-]"
_HEX = "[a-f0-9]"
_ASSIGNED = r"""["']?[ \t]{0,8}[:=]>?[ \t]{0,8}["']?"""

PRIVATE_KEY = "private-key"

CREDENTIALS = {
    # Code that only names the header, in quotes and with no key after it, is no leak.
    PRIVATE_KEY: (
        r"-{4,5} ?BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
        rf"""(?:[ \t]*(?:\r?\n|\z)|(?:\\+[rn])+{_B64}|(?:[\s"'+,]|\\+[rn])*{_B64}{{24}})"""
        r"|PuTTY-User-Key-File-\d: [a-z]"
    ),
    "age-secret-key": r"AGE-SECRET-KEY-1[0-9A-Z]{58}",
    "anthropic-key": rf"sk-ant-[a-z]{{2,8}}\d\d-{_URL64}{{32}}",
    "atlassian-token": rf"ATATT3{_URL64}{{60}}",
    "aws-access-key": rf"{_START}(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{{16}}\b",
    "aws-secret-key": rf"(?i:aws_?secret_?(?:access_?)?key|SecretAccessKey){_ASSIGNED}{_B64}{{40}}",
    "azure-storage-key": rf"AccountKey={_B64}{{86}}==",
    "cratesio-token": rf"(?i:token){_ASSIGNED}cio{_B62}{{32}}\b",
    "databricks-token": rf"{_START}dapi{_HEX}{{32}}\b",
    "digitalocean-token": rf"do[opr]_v1_{_HEX}{{64}}",
    "discord-webhook": rf"discord(?:app)?\.com/api/webhooks/\d{{17,20}}/{_URL64}{{60}}",
    "docker-token": rf"dckr_[po]at_{_URL64}{{27}}",
    "doppler-token": rf"dp\.(?:pt|ct|sa|st(?:\.[a-z0-9_-]+)?)\.{_B62}{{40}}",
    "github-token": rf"gh[pousr]_{_B62}{{36}}|github_pat_\w{{60}}",
    "gitlab-token": rf"gl(?:pat|dt|rt|ptt|cbt|oas|soat)-{_URL64}{{20}}",
    "google-api-key": rf"{_START}AIza{_URL64}{{35}}",
    "google-oauth": rf"GOCSPX-{_URL64}{{28}}|{_START}ya29\.{_URL64}{{50}}",
    "grafana-token": rf"glsa_{_B62}{{32}}_{_HEX}{{8}}|glc_eyJ{_B64}{{32}}",
    "groq-key": rf"{_START}gsk_{_B62}{{52}}",
    "heroku-key": rf"HRKU-{_URL64}{{36}}",
    "huggingface-token": rf"{_START}hf_{_B62}{{34}}\b",
    "linear-key": rf"lin_api_{_B62}{{40}}",
    "mailchimp-key": rf"{_HEX}{{32}}-us\d{{1,2}}\b",
    "netlify-token": rf"{_START}nfp_{_B62}{{36}}",
    "notion-token": rf"{_START}ntn_\d{{11}}{_B62}{{35}}",
    "npm-token": rf"{_START}npm_{_B62}{{36}}",
    "onepassword-token": rf"ops_eyJ{_B64}{{60}}",
    "openai-key": (
        rf"sk-(?:proj|svcacct|admin)-{_URL64}{{40}}|sk-{_B62}{{20}}T3BlbkFJ{_B62}{{20}}"
        rf"|{_START}sk-{_B62}{{48}}\b"
    ),
    "openrouter-key": rf"sk-or-v1-{_HEX}{{64}}",
    "perplexity-key": rf"pplx-{_B62}{{48}}",
    "planetscale-token": rf"pscale_(?:tkn|pw|oauth)_{_URL64}{{32}}",
    "postman-key": rf"PMAK-{_HEX}{{24}}-{_HEX}{{34}}",
    "pulumi-token": rf"{_START}pul-{_HEX}{{40}}",
    "pypi-token": rf"pypi-AgE(?:IcHlwaS5vcmc|NdGVzdC5weXBpLm9yZw){_URL64}{{32}}",
    "replicate-token": rf"{_START}r8_{_B62}{{37}}\b",
    "rubygems-key": rf"rubygems_{_HEX}{{48}}",
    "sendgrid-key": rf"SG\.{_URL64}{{22}}\.{_URL64}{{43}}",
    "sentry-token": rf"sntryu_{_HEX}{{64}}|sntrys_eyJ{_B64}{{40}}",
    "shopify-token": r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}",
    "slack-token": r"xox[abeprs]-\d[A-Za-z0-9-]{18}|xapp-\d-[A-Z0-9]+-\d+-[a-z0-9]{20}",
    "slack-webhook": rf"hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/{_B62}{{24}}",
    "square-token": rf"sq0(?:atp|csp)-{_URL64}{{22}}",
    "stripe-key": rf"{_START}[sr]k_(?:live|test)_{_B62}{{24}}|whsec_{_B62}{{32}}",
    "supabase-token": rf"{_START}sbp_{_HEX}{{40}}|sb_secret_{_URL64}{{30}}",
    "tailscale-key": rf"tskey-(?:auth|api|client)-{_B62}+-{_B62}{{20}}",
    "telegram-token": rf"\d{{8}}:AA{_URL64}{{33}}",
    "terraform-token": rf"\.atlasv1\.{_URL64}{{60}}",
    "twilio-key": rf"{_START}SK{_HEX}{{32}}\b",
    "vault-token": rf"{_START}hv[sb]\.{_URL64}{{24}}{_URL64}*[0-9]",
    "xai-key": rf"{_START}xai-{_B62}{{80}}",
}

# These block too, but their patterns depend on the machine.
CHECKOUT_PATH = "checkout-path"
HOME_PATH = "home-path"

# These only warn. The group is the part that may be a placeholder.
URL_PASSWORD = "url-password"
OTHER_HOME = "other-home"
WEAK_SIGNS = {
    URL_PASSWORD: r"""[a-z]://[^\s:/@"'`]*:([^\s/@"'`]+)@[\w\[]""",
    OTHER_HOME: r"(?:^|[^\w.])(?:/home/|/Users/|[A-Z]:\\+Users\\+)(\w[\w.-]*)[/\\]",
}

RULE_IDS = (*CREDENTIALS, CHECKOUT_PATH, HOME_PATH, *WEAK_SIGNS)

PLACEHOLDER_PASSWORD = (
    r"(?i).*[<>{}$*\[\]].*|%s|%\(.*|\.+|x+|.{1,3}"
    r"|(?:my|your|the|some|db|test)?[_-]?(?:p[a@]ss(?:word|wd)?|pwd|secret|token|key)\d{0,3}"
    r"|admin|changeme|example|guest|mysql|postgres|redacted|root|test|user"
)

_GENERIC_USERS = """
    admin app appuser build builder ci circleci codespace default dev developer docker ec2-user
    example foo git jenkins jovyan linuxbrew me myuser name node public runner runneradmin
    shared test travis ubuntu user username vagrant vscode www you yourname
"""
GENERIC_USERS = frozenset(_GENERIC_USERS.split())

# A folder right under the root, like /app or /root, is generic too.
_GENERIC_FOLDERS = """
    /github/home /github/workspace /go/src /opt/app /srv/app /srv/www /usr/local/src /usr/sbin
    /usr/src /usr/src/app /var/empty /var/root /var/task /var/www /var/www/html
"""
GENERIC_FOLDERS = frozenset(_GENERIC_FOLDERS.split())
