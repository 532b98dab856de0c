"""Seeded random NumPy programs, run under NumPy and under Thalweg: `python -m random_programs -h`.

statements and expressions write a program, and inputs its arguments. audit decides whether a call has
one right answer and how exact it is. compare checks the compiled function, and shrink cuts failures down.
"""
