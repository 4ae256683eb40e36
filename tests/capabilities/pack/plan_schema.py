"""What callers of `pack.plan` rely on, as a JSON Schema that is not derived from its types."""

TEXT, FLAG, COUNT = {"type": "string"}, {"type": "boolean"}, {"type": "integer", "minimum": 0}


def record(required, **optional):
    return {"type": "object", "properties": required | optional, "required": list(required)}


def nullable(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def list_of(schema):
    return {"type": "array", "items": schema}


REASON = {"enum": ["worktree", "link", "artifact", "binary", "derived", "excluded"]}
SHARD = record(
    dict.fromkeys(["file", "first", "last"], TEXT)
    | dict.fromkeys(["files", "bytes", "tokens"], COUNT)
)
FINDING = record(dict.fromkeys(["code", "message", "remedy"], TEXT), path=nullable(TEXT))
PLAN = record(
    {
        **dict.fromkeys(["measured", "passes", "index_matches_head"], FLAG),
        **dict.fromkeys(["tracked", "selected", "bytes", "tokens"], COUNT),
        **dict.fromkeys(["profile", "tokenizer"], TEXT),
        "dropped": {"type": "object", "additionalProperties": COUNT},
        "dropped_files": list_of(record({"path": TEXT, "reason": REASON})),
        "shards": list_of(SHARD),
        "findings": list_of(FINDING),
    },
    commit=nullable(TEXT),
    reason=nullable(TEXT),
    limits=nullable(record({"max_count": COUNT, "max_tokens": COUNT})),
)
