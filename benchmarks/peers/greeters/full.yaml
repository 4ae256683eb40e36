version: 1
name: full
modules: [hello, majordomus.capabilities.pack, majordomus.capabilities.context]
