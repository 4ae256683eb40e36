from majordomus import Module

perf = Module("perf")
