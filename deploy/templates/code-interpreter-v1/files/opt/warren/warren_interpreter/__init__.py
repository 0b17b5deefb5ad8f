"""The code interpreter that runs inside a sandbox.

server.py     its HTTP routes, which are those that E2B's clients expect
context.py    what all languages share: one cell at a time, interrupts, restarts
python.py     Python, in a Jupyter kernel; kernel.py is the part inside that kernel
piped.py      bash, JavaScript and TypeScript; runner.sh and runner.js are their other ends
contexts.py   the sandbox's contexts, by id and by language
warmth.py     what is done before any client waits
sandbox.py    which sandbox this is, and its variables
"""
