"""Runs a function that cannot be compiled whole: CPython keeps its frame, and calls compiled regions.

parts     keeps a decorated function's plans
subject   reads the function, unless it cannot be split
steps     cuts statements into single operations, in Python's order
flow      says which variables each reads and assigns, and which are live
outline   makes a function of a run of steps
region    compiles that function for the types that arrive, where it pays
plan      finds the regions, from the values that calls really bring
rewrite   writes the function again, around the regions found so far
report    words a plan for explain()
"""
