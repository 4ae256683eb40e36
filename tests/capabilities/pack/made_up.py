"""Made-up tokens. They are built at run time, so that this project passes its own plan."""

import base64
import json
import re
import string

_B62 = string.ascii_letters + string.digits
_ALPHABETS = {
    "b": _B62,
    "u": _B62 + "_-",
    "s": _B62 + "+/",
    "h": "0123456789abcdef",
    "d": string.digits,
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + string.digits,
    "z": string.ascii_lowercase + "234567",
}

# A rule, then its templates. `<b36>` is 36 characters of the alphabet `b`.
_TEMPLATES = """
adobe-secret p8e-<b32>
age-secret-key AGE-SECRET-KEY-1<U58>
aikido-token AIK_CI_<b44> AIK_SECRET_<b64>
airtable-token pat<b14>.<h64>
alibaba-access-key LTAI<b20>
anthropic-key sk-ant-api03-<u93>AA sk-ant-oat01-<u95>
apify-token apify_api_<b36>
artifactory-token AKCp<b69> cmVmd<b59>
asaas-key $aact_prod_<u80>
astra-token AstraCS:<b24>:<h64>
atlassian-token ATATT3<u177>=<U8>
authress-key sc_<l10>.<l4>.acc-<l16>.<b64>
aws-access-key AKIA<U16> ASIA<U16>
aws-bedrock-key ABSK<s128> bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t<s400>
aws-secret-key aws_secret_access_key=<s40> \\"SecretAccessKey\\":\\"<s40>
azure-client-secret <b3>8Q~<u34>
azure-key <b52>JQQJ99<b26> ;SharedAccessKey=<s43>=
azure-storage-key AccountKey=<s86>==
brevo-key xkeysib-<h64>-<b16>
buildkite-token bkua_<h40> bkct_<u73>
canva-secret cnvca<u51>
cerebras-key csk-<l48>
checkout-com-key sk_<h8>-<h4>-<h4>-<h4>-<h12>
circleci-token CCIPAT_<b22>_<h40>
clickup-token pk_<d8>_<U32>
clojars-token CLOJARS_<h60>
cloudflare-origin-key v1.0-<h24>-<h146>
cloudsmith-key csa_<h30><b6>
cockroach-key CCDB1_<b22>_<b40>
cratesio-token token=cio<b32>
databricks-token dapi<h32>
deepseek-key sk-<h32>
defined-networking-key dnkey-<U26>-<U52>
deno-token ddp_<b36>
devcycle-key dvc_server_<h8>-<h4>-<h4>-<h4>-<h12>_<h7>
devin-key apk_user_<s140> cog_<z52>
digitalocean-token dop_v1_<h64>
discord-webhook https://discord.com/api/webhooks/<d19>/<u68>
docker-swarm-token SWMTKN-1-<l50>-<l25> SWMKEY-1-<s43>
docker-token dckr_pat_<u27>
doppler-token dp.st.dev.<b43>
dropbox-token sl.<u135>
duffel-token duffel_live_<u43>
dynatrace-token dt0c01.<U24>.<U64>
easypost-key EZAK<b54>
ebay-secret PRD-<h12>-<h4>-<h4>-<h4>-<h4>
elastic-key essu_<b100>
elevenlabs-key sk_<h48>
endor-key endr+<b16>
exoscale-key EXO<h24>
facebook-token EAAC<b180>
figma-token figd_<u40>
flutterwave-key FLWSECK-<h32>-X
fly-token fm2_<s400>
frameio-token fio-u-<u64>
gc-notify-key gcntfy-app-<h8>-<h4>-<h4>-<h4>-<h12>-<h8>-<h4>-<h4>-<h4>-<h12>
gemini-key AQ.Ab8RN6<u44>
github-token ghp_<b36> github_pat_<b22>_<b59> ghs_<d7>_eyJ<u33>.eyJ<u300>.<u86>
gitlab-token glpat-<u20> glagent-<u50> glft-<u20> glimt-<u25> glffct-<u20> GR1348941<u20>
google-api-key AIza<u35>
google-oauth GOCSPX-<u28> ya29.<u160> ya29.c.<u200> 1//0<u99>
grafana-token glsa_<b32>_<h8> glc_eyJ<s100> eyJrIjoi<s80>
groq-key gsk_<b52>
harness-token pat.<u22>.<h24>.<b20>
heroku-key HRKU-AA<u58> HRKU-<h8>-<h4>-<h4>-<h4>-<h12>
huggingface-token hf_<b34> api_org_<b34>
infracost-key ico-<b32>
intra42-secret s-s4t2ud-<h64>
ionic-token ion_<b42>
klaviyo-key pk_<h34>
langfuse-key sk-lf-<h8>-<h4>-<h4>-<h4>-<h12>
langsmith-key lsv2_pt_<h32>_<h10> lsv2_sk_<h32>_<h10>
lichess-token lip_<b20>
linear-key lin_api_<b40>
mailchimp-key <h32>-us21
mailersend-token mlsn.<h64>
mapbox-token sk.eyJ<u70>.<u22>
maxmind-key <b6>_<b29>_mmk
mercury-token mercury_production_wma_<b45>_yrucrem
mergify-key mergify_application_key_<u60>
midtrans-key Mid-server-<u24>
minimax-key sk-api-<u119>
mongodb-atlas-secret mdb_sa_sk_<u40>
neon-key napi_<l64>
netlify-token nfp_<b36>
newrelic-key NRAK-<U27> NRII-<b32>
notion-token ntn_<d11><b35>
npm-token npm_<b36>
nvidia-key nvapi-<u64>
octopus-key API-<U26>
onepassword-secret-key A3-<U6>-<U6>-<U5>-<U5>-<U5>-<U5> A3-<U6>-<U11>-<U5>-<U5>-<U5>
onepassword-token ops_eyJ<s300>
onesignal-key os_v2_app_<z103>
onfido-token api_live.<u11>.<u32>
openai-key sk-proj-<u74>T3BlbkFJ<u74> sk-<b20>T3BlbkFJ<b20> sk-<b48>
openrouter-key sk-or-v1-<h64>
openshift-token sha256~<u43>
paddle-key pdl_live_apikey_<l26>_<b22>_<b3>
perplexity-key pplx-<b48>
persona-key persona_production_<h8>-<h4>-<h4>-<h4>-<h12>
pinecone-key pcsk_<b6>_<b63>
pinterest-token pina_<U96>
plaid-token access-production-<h8>-<h4>-<h4>-<h4>-<h12>
planetscale-token pscale_pw_<u43>
polar-token polar_oat_<b43>
posthog-key phx_<b47>
postman-key PMAK-<h24>-<h34>
prefect-key pnu_<b36>
proof-key prf_<b40>
pulumi-token pul-<h40>
pypi-token pypi-AgEIcHlwaS5vcmc<u150>
rainforest-key apikey_<h64>
ramp-secret ramp_sec_<b48>
readme-key rdme_<l70>
redirect-pizza-token rpa_<b30>
render-key rnd_<b28>
replicate-token r8_<b37>
rootly-key rootly_<h64>
rubygems-key rubygems_<h48>
runpod-key rpa_<U40><l6>
salesforce-token 00D<b12>!<u96>
samsara-token samsara_api_<b30>
scalingo-token tk-us-<u48>
segment-token sgp_<b64>
sendgrid-key SG.<u22>.<u43>
sentry-token sntryu_<h64> sntrys_eyJ<s120>=_<s43>
settlemint-token sm_pat_<b16>
shippo-token shippo_live_<h40>
shopify-token shpat_<h32>
slack-token xoxb-<d12>-<d13>-<b24> xoxc-<d12>-<d12>-<d13>-<h64> xoxd-<s120> xapp-1-<U11>-<d13>-<h64>
slack-webhook https://hooks.slack.com/services/T<U10>/B<U10>/<b24>
sonar-token squ_<h40>
sourcegraph-token sgp_<h16>_<h40> sgp_<h40>
square-token sq0atp-<u22>
stripe-key sk_live_<b99> rk_test_<b24> whsec_<b32>
supabase-token sbp_<h40> sb_secret_<u31>
tailscale-key tskey-auth-<b12>CNTRL-<b33>
tavily-key tvly-dev-<b32>
teams-webhook https://a.webhook.office.com/webhookb2/a@b/IncomingWebhook/<h32>/<u36>
telegram-token <d10>:AA<u33>
terraform-token <b14>.atlasv1.<b67>
thunderstore-token tss_<b36>
together-key tgp_v1_<u43>
twilio-key SK<h32>
typeform-token tfp_<b44>_<b14>
unkey-key unkey_<b24>
upcloud-token ucat_<U26>
valtown-token vtwn_<b28>
vault-token hvs.<u95>7<u20>
vercel-token vcp_<b56> vck_<b56>
wakatime-key waka_<h8>-<h4>-<h4>-<h4>-<h12>
wandb-key wandb_v1_<b27>_<b49>
workato-token wrkaus-eyJ<u20>.eyJ<u80>.<u200>
xai-key xai-<b80>
yandex-key AQVN<u35>A t1.<u120>.<u86>
zuplo-key zpka_<h32>_<h8>
"""
TEMPLATES = [
    (rule, template)
    for rule, *templates in map(str.split, _TEMPLATES.strip().splitlines())
    for template in templates
]


def made_up(template, random):
    def fill(match):
        return "".join(random.choices(_ALPHABETS[match[1]], k=int(match[2])))

    return re.sub(r"<([a-zA-Z])(\d+)>", fill, template)


def jwt(**claims):
    parts = (json.dumps({"alg": "HS256"}).encode(), json.dumps(claims).encode(), bytes(range(32)))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
