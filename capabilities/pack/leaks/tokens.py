"""The formats of vendors' tokens. Patterns are RE2, over bytes.

The prefixes and lengths are those that vendors publish, checked against the lists of gitleaks and
betterleaks. An identifier that is meant to be public, such as a publishable key, is not here.
"""

from typing import NamedTuple

B62 = "[A-Za-z0-9]"
B64 = "[A-Za-z0-9+/]"
URL64 = "[A-Za-z0-9_-]"
_HEX = "[a-f0-9]"
_LOWER = "[a-z0-9]"
_UPPER = "[A-Z0-9]"

# For a prefix that could end an ordinary word. The end of an escape starts a word too.
_START = r"(?:\b|_|\\[nrt]|\\(?:x|u00)[0-9a-fA-F]{2}|%[0-9A-F]{2})"
# As in source, or inside a JSON string, as a notebook keeps its source.
_ASSIGNED = r"""\\*["']?(?:[ \t]|\\t)*[:=]>?(?:[ \t]|\\t)*\\*["']?"""
_UUID_REST = rf"(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"
_JWT_REST = rf"\.eyJ{URL64}{{8,}}\.{URL64}{{16,}}"
# So many characters after a prefix make a file worth a closer look.
_SIGN_LENGTH = 12

SERVICE_ROLE_JWT = "service-role-jwt"


class TokenFormat(NamedTuple):
    """A prefix, a run of an alphabet, and the rest. A run with a `most` must end a word."""

    rule: str
    prefix: str
    alphabet: str
    least: int
    most: int | None = None
    rest: str = ""
    start: str = ""

    @property
    def pattern(self) -> str:
        """The first group is the token, and the second its random part."""
        run = rf"{{{self.least},{self.most}}}\b" if self.most else f"{{{self.least},}}"
        return f"{self.start}({self.prefix}({self.alphabet}{run}{self.rest}))"

    @property
    def sign(self) -> str:
        """A short pattern that every token holds, so that all fit one small automaton."""
        if not self.prefix:
            return self.rest
        return f"{self.prefix}{self.alphabet}{{{min(self.least, _SIGN_LENGTH)}}}"

    @property
    def shortened(self) -> str | None:
        """The token in a message that quotes only its start."""
        return rf"{self.start}({self.sign}[\w.+/=-]*)\xe2\x80\xa6" if self.prefix else None


def _word(
    rule: str, prefix: str, alphabet: str, least: int, most: int | None = None, rest: str = ""
) -> TokenFormat:
    return TokenFormat(rule, prefix, alphabet, least, most, rest, _START)


_anywhere = TokenFormat

TOKEN_FORMATS = (
    _word("adobe-secret", "p8e-", URL64, 32),
    _anywhere("age-secret-key", "AGE-SECRET-KEY-(?:PQ-)?1", _UPPER, 58),
    _anywhere("aikido-token", "AIK_(?:CI|SECRET)_", B62, 20),
    _word("airtable-token", rf"pat{B62}{{14}}\.", _HEX, 64, 64),
    _word("alibaba-access-key", "LTAI", B62, 17, 21),
    _anywhere("anthropic-key", r"sk-ant-[a-z]{2,8}\d\d-", URL64, 32),
    _anywhere("apify-token", "apify_api_", B62, 34),
    _word("artifactory-token", "AKCp", B62, 68, 70),
    _word("artifactory-token", "cmVmd", B62, 59, 59),
    _anywhere("asaas-key", r"\$aact_(?:prod|hmlg)_", URL64, 20),
    _anywhere("astra-token", "AstraCS:", B62, 20, rest=f"(?::{_HEX}+)?"),
    _anywhere("atlassian-token", "ATATT3", URL64, 60),
    _anywhere("authress-key", r"\.acc[_-][a-z0-9-]{10,32}\.", r"[\w+/=-]", 30),
    _word("aws-access-key", "(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])", _UPPER, 16, 16),
    _word("aws-bedrock-key", "ABSK", B64, 109),
    _anywhere("aws-bedrock-key", "bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t", B64, 20),
    _anywhere(
        "aws-secret-key", f"(?i:aws_?secret_?(?:access_?)?key|SecretAccessKey){_ASSIGNED}", B64, 40
    ),
    _anywhere("azure-client-secret", r"\dQ~", r"[\w~.-]", 31),
    _anywhere("azure-key", "", B62, 52, rest=f"JQQJ99{B62}{{26,}}"),
    _anywhere("azure-key", ";(?:SharedAccessKey|Secret)=", B64, 43),
    _anywhere("azure-storage-key", "AccountKey=", B64, 86, rest="=="),
    _anywhere("brevo-key", "x(?:key|smtp)sib-", "[a-fA-F0-9]", 64, rest=f"-{B62}{{16}}"),
    _word("buildkite-token", "bk(?:ua|aa|aj|ar|ct|pt|pat|ps)_", URL64, 40),
    _word("canva-secret", "cnvca", URL64, 51),
    _word("cerebras-key", "csk-", _LOWER, 48),
    _word("checkout-com-key", "sk_", _HEX, 8, rest=_UUID_REST),
    _anywhere("circleci-token", "CCI(?:PAT|PRJ)_", B62, 22, rest=f"_{_LOWER}{{40}}"),
    _word("clickup-token", r"pk_\d{7,9}_", _UPPER, 32, 32),
    _anywhere("clojars-token", "CLOJARS_", B62, 60),
    _word("cloudflare-origin-key", r"v1\.0-", _HEX, 24, rest=f"-{_HEX}{{146}}"),
    _word("cloudsmith-key", "csa_", _HEX, 30, rest=f"{B62}{{6}}"),
    _anywhere("cockroach-key", "CCDB1_", B62, 22, rest=f"_{B62}{{40}}"),
    _anywhere("cratesio-token", f"(?i:token){_ASSIGNED}cio", B62, 32, 32),
    _word("databricks-token", "dapi", _HEX, 32, 32),
    _word("deepseek-key", "sk-", _HEX, 32, 32),
    _word("defined-networking-key", "dnkey-", B62, 26, rest=f"-{B62}{{52}}"),
    _word("deno-token", "dd[op]_", B62, 36, 36),
    _anywhere("devcycle-key", "dvc_server_", URL64, 20),
    _word("devin-key", "apk_(?:user_)?", B64, 80),
    _word("devin-key", "cog_", "[a-z2-7]", 52, 52),
    _anywhere("digitalocean-token", "do[opr]_v1_", _HEX, 64),
    _anywhere("discord-webhook", r"discord(?:app)?\.com/api/webhooks/\d{17,20}/", URL64, 60),
    _anywhere("docker-swarm-token", "SWMTKN-1-", _LOWER, 48, rest=f"-{_LOWER}{{24,}}"),
    _anywhere("docker-swarm-token", "SWMKEY-1-", B64, 40),
    _anywhere("docker-token", "dckr_[po]at_", URL64, 27),
    _anywhere("doppler-token", r"dp\.(?:pt|ct|sa|st(?:\.[a-z0-9_-]+)?)\.", B62, 40),
    _word("dropbox-token", r"sl\.(?:u\.)?", URL64, 130),
    _anywhere("duffel-token", "duffel_(?:test|live)_", URL64, 43),
    _anywhere("dynatrace-token", r"dt0[cs]\d\d\.", B62, 24, rest=rf"\.{B62}{{64}}"),
    _word("easypost-key", "EZ[AT]K", B62, 54, 54),
    _word("ebay-secret", "PRD-", _HEX, 8, rest=f"(?:-{_HEX}{{4}}){{4}}"),
    _word("elastic-key", "essu_", r"[\w+/-]", 60),
    _word("elevenlabs-key", "sk_", _HEX, 48, 48),
    _word("endor-key", r"endr\+", "[A-Za-z0-9-]", 16),
    _word("exoscale-key", "EXO", _HEX, 24, 24),
    _word("facebook-token", "EAA[CM]", B62, 100),
    _word("figma-token", "figd_", URL64, 38),
    _anywhere("flutterwave-key", "FLWSECK(?:_TEST)?-", B62, 12),
    _word("fly-token", "(?:FlyV1 (?:fm[12][ar]?_)?|fm2_)", r"[\w+/=,-]", 100),
    _word("frameio-token", "fio-u-", URL64, 64),
    _anywhere("gc-notify-key", "gcntfy-[a-z0-9_]+-", _HEX, 8, rest=f"{_UUID_REST}[a-f0-9-]{{37}}"),
    _word("gemini-key", r"AQ\.Ab8", URL64, 40),
    _anywhere("github-token", "gh[pousr]_", B62, 36),
    _anywhere("github-token", rf"ghs_{B62}+_eyJ", URL64, 8, rest=r"\.[\w.-]{30,}"),
    _anywhere("github-token", "github_pat_", r"\w", 60),
    _anywhere("gitlab-token", "gl(?:pat|dt|rt|rtr|ptt|cbt|oas|soat|ffct|ft|imt|agent)-", URL64, 20),
    _anywhere("gitlab-token", "(?:GR1348941|_gitlab_session=)", URL64, 20),
    _word("google-api-key", "AIza", URL64, 35),
    _anywhere("google-oauth", "GOCSPX-", URL64, 28),
    _word("google-oauth", r"(?:ya29\.(?:c\.)?|1//0)", URL64, 50),
    _anywhere("grafana-token", "glsa_", B62, 32, rest="_[a-fA-F0-9]{8}"),
    _anywhere("grafana-token", "glc_eyJ", B64, 32),
    _word("grafana-token", "eyJrIjoi", B64, 60),
    _word("groq-key", "gsk_", B62, 52),
    _word("harness-token", rf"[ps]at\.{URL64}{{22}}\.", B62, 24, rest=rf"\.{B62}{{20}}"),
    _anywhere("heroku-key", "HRKU-", URL64, 36),
    _word("huggingface-token", "(?:hf|api_org)_", B62, 34, 34),
    _word("infracost-key", "ico-", B62, 32, 32),
    _anywhere("intra42-secret", "s-s4t2(?:ud|af)-", _HEX, 64),
    _word("ionic-token", "ion_", B62, 42, 42),
    _word("klaviyo-key", "pk_", _HEX, 34, 34),
    _word("langfuse-key", "sk-lf-", _HEX, 8, rest=_UUID_REST),
    _anywhere("langsmith-key", "lsv2_(?:pt|sk)_", B62, 32, rest=f"_{B62}{{10}}"),
    _word("lichess-token", "lip_", B62, 20, 20),
    _anywhere("linear-key", "lin_(?:api|oauth)_", B62, 40),
    _anywhere("mailchimp-key", "", _HEX, 32, rest=r"-us\d{1,2}\b"),
    _word("mailersend-token", r"mlsn\.", B62, 30),
    _word("mapbox-token", r"sk\.eyJ", URL64, 40, rest=rf"\.{URL64}{{22}}"),
    _anywhere("maxmind-key", "", r"\w", 36, rest=r"_mmk\b"),
    _anywhere("mercury-token", "mercury_production_[a-z]{3,6}_", B62, 40),
    _anywhere("mergify-key", "mergify_application_key_", URL64, 40),
    _word("midtrans-key", "Mid-server-", URL64, 16),
    _word("minimax-key", "sk-api-", URL64, 100),
    _anywhere("mongodb-atlas-secret", "mdb_sa_sk_", URL64, 40),
    _word("neon-key", "napi_", B62, 64, 64),
    _word("netlify-token", "nfp_", B62, 36),
    _word("newrelic-key", "NR(?:AK|II|IQ)-", URL64, 27),
    _word("notion-token", r"ntn_\d{11}", B62, 35),
    _word("npm-token", "npm_", B62, 36),
    _word("nvidia-key", "nvapi-", URL64, 60),
    _word("octopus-key", "API-", _UPPER, 26, 32),
    _word("onepassword-secret-key", "A3-", _UPPER, 6, rest=rf"(?:-?{_UPPER}{{5,6}}){{5}}\b"),
    _anywhere("onepassword-token", "ops_eyJ", B64, 60),
    _anywhere("onesignal-key", "os_v2_(?:app|org)_", _LOWER, 100),
    _word("onfido-token", r"api_live(?:_ca|_us)?\.", URL64, 11, rest=r"[\w.-]{9,}"),
    _anywhere("openai-key", "sk-(?:proj|svcacct|admin)-", URL64, 40),
    _anywhere("openai-key", "sk-", B62, 20, rest=f"T3BlbkFJ{B62}{{20,}}"),
    _word("openai-key", "sk-", B62, 48, 48),
    _anywhere("openrouter-key", "sk-or-v1-", _HEX, 64),
    _word("openshift-token", "sha256~", URL64, 43),
    _anywhere("paddle-key", "pdl_(?:live|sdbx)_apikey_", r"\w", 50),
    _anywhere("perplexity-key", "pplx-", B62, 48),
    _anywhere("persona-key", "persona_production_", URL64, 20),
    _word("pinecone-key", rf"pcsk_{B62}{{5,6}}_", B62, 60),
    _word("pinterest-token", "pina_", URL64, 40),
    _word("plaid-token", "access-(?:development|production)-", _HEX, 8, rest=_UUID_REST),
    _anywhere("planetscale-token", "pscale_(?:tkn|pw|oauth)_", r"[\w.=-]", 32),
    _word("polar-token", "polar_[op]?at_", URL64, 30),
    _word("posthog-key", "phx_", URL64, 41),
    _anywhere("postman-key", "PMAK-", _HEX, 24, rest=f"-{_HEX}{{34}}"),
    _word("prefect-key", "pn[ub]_", B62, 36, 36),
    _word("proof-key", "prf_(?:cli_)?", B62, 30),
    _word("pulumi-token", "pul-", _HEX, 40),
    _anywhere("pypi-token", "pypi-AgE(?:IcHlwaS5vcmc|NdGVzdC5weXBpLm9yZw)", URL64, 32),
    _word("rainforest-key", "apikey_", _HEX, 64, 64),
    _word("ramp-secret", "ramp_sec_", B62, 48),
    _word("readme-key", "rdme_", _LOWER, 70),
    _word("redirect-pizza-token", "rpa_", B62, 30, 30),
    _word("render-key", "rnd_", B62, 28, 28),
    _word("replicate-token", "r8_", B62, 37, 37),
    _word("rootly-key", "rootly_", _HEX, 64),
    _anywhere("rubygems-key", "rubygems_", _HEX, 48),
    _word("runpod-key", "rpa_", B62, 46),
    _word("salesforce-token", rf"00D{B62}{{12}}!", r"[\w.-]", 80),
    _anywhere("samsara-token", "samsara_api_", B62, 26),
    _word("scalingo-token", "tk-us-", URL64, 48),
    _word("segment-token", "sgp_", B62, 64, 64),
    _anywhere("sendgrid-key", r"SG\.", URL64, 22, rest=rf"\.{URL64}{{43,}}"),
    _anywhere("sentry-token", "sntryu_", _HEX, 64),
    _anywhere("sentry-token", "sntrys_eyJ", B64, 40, rest=r"[\w+/=]*"),
    _anywhere(SERVICE_ROLE_JWT, "", URL64, 15, rest=_JWT_REST),
    _word("settlemint-token", "sm_[aps]at_", B62, 16),
    _anywhere("shippo-token", "shippo_(?:live|test)_", "[a-fA-F0-9]", 40),
    _anywhere("shopify-token", "shp(?:at|ca|pa|ss)_", "[a-fA-F0-9]", 32),
    _anywhere("slack-token", r"xox[abceoprs]-\d", "[A-Za-z0-9-]", 18),
    _anywhere("slack-token", "xoxd-", r"[\w+/%-]", 80),
    _anywhere("slack-token", r"xapp-\d-[A-Z0-9]+-\d+-", _LOWER, 20),
    _anywhere(
        "slack-webhook",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/[ET](?:[A-Z0-9]+/){2,3}",
        B62,
        24,
    ),
    _word("sonar-token", "sq[apu]_", _HEX, 40, 40),
    _word("sourcegraph-token", f"sgp_(?:{_HEX}{{16}}_|local_)?", _HEX, 40, 40),
    _anywhere("square-token", "sq0(?:atp|csp)-", URL64, 22),
    _word("stripe-key", "[sr]k_(?:live|test|prod)_", B62, 24),
    _anywhere("stripe-key", "whsec_", B62, 32),
    _word("supabase-token", "sbp_(?:oauth_|v0_)?", _HEX, 40),
    _anywhere("supabase-token", "sb_secret_", URL64, 30),
    _anywhere("tailscale-key", f"tskey-(?:auth|api|client|scim|webhook)-{B62}+-", B62, 20),
    _word("tavily-key", "tvly-(?:dev-|prod-)?", B62, 32),
    _anywhere("teams-webhook", r"/IncomingWebhook/", _LOWER, 32, rest=r"/[\w/-]{36,}"),
    _anywhere("telegram-token", r"\d{8}:AA", URL64, 33),
    _anywhere("terraform-token", r"\.atlasv1\.", URL64, 60),
    _word("thunderstore-token", "tss_", B62, 30),
    _anywhere("together-key", "tgp_v1_", URL64, 43),
    _word("twilio-key", "SK", _HEX, 32, 32),
    _word("typeform-token", "tfp_", r"[\w.=-]", 50),
    _word("unkey-key", "unkey_", B62, 20),
    _word("upcloud-token", "ucat_", B62, 24),
    _word("valtown-token", "vtwn_", B62, 20),
    _word("vault-token", r"hv[sb]\.", URL64, 24, rest=f"[0-9]{URL64}*"),
    _word("vercel-token", "vc[aikpr]_", URL64, 50),
    _word("wakatime-key", "waka_", "[a-z0-9-]", 36),
    _anywhere("wandb-key", "wandb_v1_", r"\w", 70),
    _word("workato-token", "wrka(?:[a-z]{2})?-eyJ", URL64, 8, rest=_JWT_REST),
    _word("xai-key", "xai-", URL64, 70),
    _word("yandex-key", "AQVN", URL64, 35, 38),
    _word("yandex-key", r"t1\.", URL64, 40, rest=rf"=*\.{URL64}{{86}}"),
    _word("zuplo-key", "zpka_", _LOWER, 32, rest=f"_{_HEX}{{8}}"),
)
