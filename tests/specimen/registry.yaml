version: 1
name: demo
modules: [specimen_hello, specimen_lab]
