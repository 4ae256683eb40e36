version: 1
name: memo
modules:
  - memo.hello
  - memo.notes
