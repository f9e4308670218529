"""Race the peers, interleaved in one process. Usage: speed.py [pattern of a contest's name]..."""

import re
import sys
from pathlib import Path
from time import perf_counter

import altair as alt
import forms  # noqa: F401
import numpy as np
import plain_plans  # noqa: F401
import polars as pl
import release  # noqa: F401
from contests import CONTESTS, OURS

# An entrant runs at least twice, and then again until it has had this long.
SECONDS_EACH, MOST_ROUNDS = 3, 200


def best_times(found):
    entrants = found.entrants
    times, answers = {name: [] for name in entrants}, {}
    for turn in range(MOST_ROUNDS):
        for name, work in entrants.items():
            if turn < 2 or sum(times[name]) < SECONDS_EACH:
                start = perf_counter()
                answers[name] = work()
                times[name].append(perf_counter() - start)
    for name in found.entrants:
        theirs, ours = np.ravel(answers[name]), np.ravel(answers[OURS])
        np.testing.assert_allclose(theirs, ours, rtol=found.tolerance, err_msg=name)
    return {name: min(each) for name, each in times.items()}


def chart(results):
    drawn = alt.Chart(pl.DataFrame(results)).encode(
        alt.Y("work", sort=None, title=None, axis=alt.Axis(labelLimit=400)),
        alt.X("ratio", title="Times as fast as the fastest peer"),
    )
    bars = drawn.mark_bar(color="#0072B2")
    values = drawn.mark_text(align="left", dx=4).encode(text=alt.Text("ratio", format=".1f"))
    return (bars + values).properties(width=380)


def milliseconds(seconds):
    return f"{1000 * seconds:,.{(seconds < 0.1) + (seconds < 0.001)}f}"


def main(words):
    print("| work | ms | fastest other | its ms | times as fast |\n|---|--:|---|--:|--:|")
    results = []
    for name, build in CONTESTS.items():
        if words and not any(re.search(word, name) for word in words):
            continue
        times = best_times(build())
        ours, rival = times.pop(OURS), min(times, key=times.get)
        ratio = times[rival] / ours
        cells = [
            name,
            milliseconds(ours),
            rival,
            milliseconds(times[rival]),
            f"{ratio:.{1 + (ratio < 1)}f}",
        ]
        print("|", " | ".join(cells), "|", flush=True)
        results.append({"work": name, "ratio": ratio})
    if not words:
        Path("output").mkdir(exist_ok=True)
        chart(results[:9]).save("output/speed.svg")


if __name__ == "__main__":
    main(sys.argv[1:])
