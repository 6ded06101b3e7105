"""`python tests/stored/make.py DIR` made format-1/, less the reports, which tests write anew.

Those folders are never made again: every later release must open them. A new format gets its own.
"""

import contextlib
import sys
from pathlib import Path

import skygossip

SMALL = {"uavs": 3, "mobility.area_m": 400, "gossip.rounds": 4, "network.engine": "ideal"}
SMALL |= {"train.model": "logistic", "train.device": "cpu", "run.checkpoint_s": 0}
FILLS_EVERY_TABLE = {"network.engine": "flow", "outage.probability": 0.2, "gossip.round_s": 60}
FILLS_EVERY_TABLE |= {"gossip.transport": "best-effort", "gossip.peers": "strongest"}
FILLS_EVERY_TABLE |= {"network.loss": {"good_s": 1, "bad_s": 0.2}, "gossip.payload_bytes": 2e6}
FILLS_EVERY_TABLE |= {"energy.battery_wh": [100, 100, 10]}
# So that it resumes whatever becomes of the flight models.
IN_A_ROW = {"mobility.model": "static"}
IN_A_ROW |= {"mobility.positions_m": [[0, 0, 30], [200, 0, 30], [400, 0, 30]]}


def interrupt(progress):
    if progress.rounds_done >= 2:
        raise KeyboardInterrupt


out = Path(sys.argv[1])
skygossip.run(skygossip.Scenario.load("quickstart", SMALL | FILLS_EVERY_TABLE), out / "run")
with contextlib.suppress(KeyboardInterrupt):
    longer = skygossip.Scenario.load("quickstart", SMALL | IN_A_ROW | {"gossip.rounds": 10})
    skygossip.run(longer, out / "interrupted", progress=interrupt)
study = skygossip.Study(seeds=[1, 2], set=SMALL, grid={"train.lr": [0.1, 0.01]})
skygossip.sweep(study, out / "study", jobs=1)
for path in [*out.rglob("report.html"), *out.rglob(".lock")]:
    path.unlink()
