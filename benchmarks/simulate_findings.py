"""How often a report finds what was planted, and how often it raises an alarm for nothing.

python benchmarks/simulate_findings.py [samples]
"""

import sys
import warnings
from pathlib import Path

import numpy as np

from polars_clfeval import DataWarning

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from planted import PLANTED, alarms, has, sound_report
from reports import findings

SAMPLES = int(sys.argv[1]) if sys.argv[1:] else 50
warnings.simplefilter("ignore", DataWarning)

if __name__ == "__main__":
    print(f"| planted | named with its date, subject and cause, % of {SAMPLES} |\n|---|--:|")
    for name, (report, expected) in PLANTED.items():
        pages = (findings(report(np.random.default_rng(seed))) for seed in range(SAMPLES))
        n_right = sum(all(has(found, *each) for each in expected) for found in pages)
        print(f"| {name} | {100 * n_right / SAMPLES:.0f} |", flush=True)
    seeds = range(4 * SAMPLES)
    raised = [alarms(findings(sound_report(np.random.default_rng(seed)))) for seed in seeds]
    print(f"\nOf {len(seeds)} reports of sound data, {sum(map(bool, raised))} raise an alarm.")
