"""The soak: mixed work on one cluster, with random kills, and a search for what it leaves behind.

    make soak ARGS='--minutes 30 --seed 7'

    __main__.py   the plan: a warm-up, a calm stretch, a storm of kills, and another calm stretch
    world.py      the cluster, its origins, and the sandbox that lives through it all
    work/         the scenarios, each of which checks its own results
    turn.py       one run of a scenario: its sandboxes, and their removal
    client.py     requests that are repeated after an error, if a kill explains that error
    kills.py      the killer, and the record of what it did when
    crew.py       the threads that run scenarios, and their pace
    census.py     what the cluster holds while it is at rest
    verdict.py    the comparison of those, and the table

A kill resets a daemon's memory, so growth is judged across each calm stretch. Under the sanitizers
each daemon is also stopped in order three times, which has LeakSanitizer look at it. The seed fixes
each thread's choices, but not how the threads and the kills interleave.
"""
