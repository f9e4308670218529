"""How often a report finds what was planted, and how often it raises an alarm for nothing.

python benchmarks/simulate_findings.py [samples]
"""

import sys
import warnings
from pathlib import Path

import numpy as np

from polars_clfeval import DataWarning

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from planted import PLANTED, has, sound_report
from reports import findings
from stories import alarms, findings_of, random_faults, rows_with, tells_of

SAMPLES = int(sys.argv[1]) if sys.argv[1:] else 20
# The stories of the first seeds were read while the search was made.
FIRST_SEED = 1_000
warnings.simplefilter("ignore", DataWarning)


def generators(n):
    return (np.random.default_rng(FIRST_SEED + seed) for seed in range(n))


def stories(metric, n):
    named, n_told, n_stray = [], 0, 0
    for rng in generators(n):
        faults = random_faults(rng)
        told = findings_of(rows_with(rng, faults), metric).filter(kind="change").to_dicts()
        named += [any(tells_of(each, f) for each in told) for f in faults if f.matters(metric)]
        n_told += len(told)
        n_stray += sum(not any(tells_of(each, f) for f in faults) for each in told)
    alarmed = [len(alarms(findings_of(rows_with(rng, []), metric))) > 0 for rng in generators(n)]
    shares = np.mean(named), n_stray / n_told, np.mean(alarmed)
    return (
        f"| {metric} | {len(named)} | " + " | ".join(f"{100 * each:.1f}" for each in shares) + " |"
    )


if __name__ == "__main__":
    print(
        f"| {10 * SAMPLES} stories | faults that matter | named with model, line and dates, % "
        "| changes told that match no fault, % | any alarm without a fault, % "
        "|\n|---|--:|--:|--:|--:|"
    )
    for metric in ("accuracy", "roc_auc"):
        print(stories(metric, 10 * SAMPLES), flush=True)
    print(f"\n| planted | named with its date, subject and cause, % of {SAMPLES} |\n|---|--:|")
    for name, (report, expected) in PLANTED.items():
        pages = (findings(report(rng)) for rng in generators(SAMPLES))
        n_right = sum(all(has(found, *each) for each in expected) for found in pages)
        print(f"| {name} | {100 * n_right / SAMPLES:.0f} |", flush=True)
    raised = [len(alarms(sound_report(rng).findings)) > 0 for rng in generators(5 * SAMPLES)]
    print(
        f"\nOf {len(raised)} reports of sound scores with a feature, {sum(raised)} raise an alarm."
    )
