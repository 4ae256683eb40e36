version: 1
name: hello
modules: [hello_pydantic]
