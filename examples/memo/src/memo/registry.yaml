version: 1
name: memo
env_prefix: MEMO_
modules:
  - memo.hello
  - memo.notes
