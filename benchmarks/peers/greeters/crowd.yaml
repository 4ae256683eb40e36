version: 1
name: crowd
modules: [crowd]
