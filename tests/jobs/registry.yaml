version: 1
name: mill
modules: [mill]
