from majordomus import Module

results = Module("results")
