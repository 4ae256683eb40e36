from majordomus import Module

catalog = Module("capabilities")
