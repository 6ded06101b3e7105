"""The other engines' errors against ns-3, on scenarios that no constant was fitted to."""

import json
import sys
import tempfile
from pathlib import Path

import skygossip
from benchmarks.traffic import remembered

MB = 10**6
BROADCAST, BEST_EFFORT = {"transport": "broadcast"}, {"transport": "best-effort"}


def case(radio, payload_bytes, rounds, **more):
    keys = {
        "area_m": "mobility.area_m",
        "speed_mps": "mobility.speed_mps",
        "altitude_m": "mobility.altitude_m",
        "round_s": "gossip.round_s",
        "exchange_s": "gossip.exchange_s",
        "propagation": "network.propagation",
        "rts_cts": "network.rts_cts",
        "loss": "network.loss",
        "outages": "outage.probability",
        "uavs": "uavs",
        "transport": "gossip.transport",
        "broadcast_mbps": "network.broadcast_mbps",
        "link": "network.link",
    }
    base = {"network.radio": radio, "gossip.payload_bytes": payload_bytes, "gossip.rounds": rounds}
    return base | {keys[name]: value for name, value in more.items()}


CASES = {
    "quickstart, 20 kB": case("802.11n", 20_000, 50),
    "fast, outages, bursts": case(
        "802.11n", 100_000, 40, speed_mps=[20, 30], outages=0.1, loss={"good_s": 20}
    ),
    "dense": case("802.11n", MB, 15, uavs=20, area_m=600, exchange_s=11),
    "sparse, 3D": case("802.11n", 20 * MB, 30, area_m=1600, altitude_m=[20, 150], round_s=30),
    "paper": case("802.11n", 44_700_000, 12, round_s=120),
    "40 UAVs": case("802.11n", 2 * MB, 10, uavs=40, area_m=1700, exchange_s=7),
    "no RTS/CTS": case("802.11n", 4 * MB, 15, rts_cts=False, speed_mps=[10, 15], exchange_s=9),
    "partial loss": case(
        "802.11n", 3 * MB, 15, exchange_s=8, loss={"good_s": 6, "bad_s": 4, "bad_probability": 0.4}
    ),
    "g": case("802.11g", MB, 15, exchange_s=7),
    "g, fast, bursts": case("802.11g", 300_000, 30, speed_mps=[15, 25], loss={}, exchange_s=5),
    "ac": case("802.11ac", 10 * MB, 15, exchange_s=6),
    "ac, 45 MB, fast": case(
        "802.11ac", 45 * MB, 10, speed_mps=[15, 20], area_m=1200, exchange_s=12
    ),
    "fading, 30 kB": case("802.11n", 30_000, 20, propagation="fading", area_m=2000),
    "fading": case("802.11n", MB, 12, propagation="fading", area_m=2200),
    "fading, g": case("802.11g", 100_000, 12, propagation="fading", area_m=4500),
    "fading, ac": case("802.11ac", 3 * MB, 12, propagation="fading", area_m=2000, exchange_s=11),
    "light loss, fast": case(
        "802.11n",
        2 * MB,
        15,
        exchange_s=7,
        speed_mps=[10, 20],
        loss={"good_s": 2, "bad_s": 5, "bad_probability": 0.25},
    ),
    "g, heavy loss": case(
        "802.11g", MB, 15, exchange_s=9, loss={"good_s": 10, "bad_s": 3, "bad_probability": 0.5}
    ),
    "broadcast, 20 kB": case("802.11n", 20_000, 40, **BROADCAST),
    "broadcast, dense": case(
        "802.11n", 300_000, 12, uavs=20, area_m=600, exchange_s=5, **BROADCAST
    ),
    "broadcast, 5 MB": case("802.11n", 5 * MB, 12, exchange_s=12, **BROADCAST),
    "broadcast, g, fast, outages, bursts": case(
        "802.11g", 100_000, 30, speed_mps=[15, 25], outages=0.1, loss={"good_s": 20}, **BROADCAST
    ),
    "broadcast, ac at 24 Mbit/s": case(
        "802.11ac", 400_000, 20, broadcast_mbps=24, exchange_s=5, **BROADCAST
    ),
    "broadcast, fading": case(
        "802.11n", 80_000, 15, propagation="fading", area_m=2000, **BROADCAST
    ),
    "best effort, 20 kB, fast": case("802.11n", 20_000, 30, speed_mps=[15, 25], **BEST_EFFORT),
    "best effort, 3 MB": case("802.11n", 3 * MB, 15, exchange_s=7, **BEST_EFFORT),
    "best effort, partial loss": case(
        "802.11n",
        MB,
        15,
        exchange_s=6,
        loss={"good_s": 5, "bad_s": 3, "bad_probability": 0.5},
        **BEST_EFFORT,
    ),
    "best effort, g, bursts": case("802.11g", 400_000, 15, loss={"good_s": 15}, **BEST_EFFORT),
    "best effort, ac": case("802.11ac", 5 * MB, 12, exchange_s=5, **BEST_EFFORT),
    "best effort, fading": case(
        "802.11n", 200_000, 12, propagation="fading", area_m=2200, **BEST_EFFORT
    ),
    "OcuSync, 20 kB": case("ocusync", 20_000, 20),
    "OcuSync, 5 km": case("ocusync", 2 * MB, 10, area_m=5000),
    "OcuSync, CE, 10 MHz, 20 km": case(
        "ocusync", MB, 20, uavs=25, area_m=20_000, link={"region": "ce", "width_mhz": 10}
    ),
    "OcuSync, outages, partial loss": case(
        "ocusync", MB, 15, area_m=14_000, outages=0.1, loss={"good_s": 6, "bad_probability": 0.5}
    ),
    "OcuSync, broadcast, 25 km": case("ocusync", 4 * MB, 15, uavs=30, area_m=25_000, **BROADCAST),
    "OcuSync, best effort, bursts": case(
        "ocusync", 500_000, 15, area_m=9000, loss={"good_s": 10}, **BEST_EFFORT
    ),
    "best effort, g, 100 kB, fast": case("802.11g", 100_000, 15, speed_mps=[10, 20], **BEST_EFFORT),
    "OcuSync, 100 UAVs, 30 kB": case("ocusync", 30_000, 5, uavs=100, area_m=15_000),
    "OcuSync, paper": case("ocusync", 44_700_000, 10, uavs=12, round_s=120),
    "OcuSync, 40 UAVs, 30 km": case("ocusync", 3 * MB, 10, uavs=40, area_m=30_000),
}
LIMITS = {"bytes": 10, "completed": 5, "accuracy": 2, "energy": 15, "inaccessible": 0.3}


def record(settings):
    """ns-3's traffic, kept as text, so that a change to the learner needs no new ns-3 run."""
    with tempfile.TemporaryDirectory() as folder:
        skygossip.run(skygossip.Scenario.load("quickstart", settings), folder, network_only=True)
        return {path.name: path.read_text() for path in Path(folder).iterdir()}


def summaries(settings, engine):
    """Of ns-3's run and of the other engine's, both with training."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, text in remembered(record, settings).items():
            (folder / name).write_text(text)
        scenario = skygossip.Scenario.load("quickstart", settings | {"network.engine": engine})
        truth = skygossip.replay(folder, out=folder / "ns3")
        return truth.summary, skygossip.run(scenario, folder / engine).summary


def completed(summary):
    return 100 * summary["transfers"].get("delivered", 0) / sum(summary["transfers"].values())


def flow_errors():
    print("| Scenario | Radio | Model, MB | Transfers | Completed in ns3, % ", end="")
    print(
        "| Bytes, % | Completed, points | Accuracy, points | Energy, % |",
        "|---" * 9 + "|",
        sep="\n",
    )
    for seed, (name, settings) in enumerate(CASES.items(), 101):
        truth, flow = summaries(settings | {"seed": seed}, "flow")
        errors = {
            "bytes": 100 * (flow["delivered_bytes"] / truth["delivered_bytes"] - 1),
            "completed": completed(flow) - completed(truth),
            "accuracy": 100 * (flow["accuracy_mean"] - truth["accuracy_mean"]),
            "energy": 100 * (flow["radio_above_idle_j"] / truth["radio_above_idle_j"] - 1),
        }
        cells = [
            *(name, settings["network.radio"], f"{settings['gossip.payload_bytes'] / MB:g}"),
            *(f"{sum(truth['transfers'].values()):,}", f"{completed(truth):.1f}"),
            *(f"{error:+.1f}" for error in errors.values()),
        ]
        print("|", " | ".join(cells), "|", flush=True)
        yield from ((name, what, error) for what, error in errors.items())


def ideal_errors():
    for seed, outages in ((201, 0), (202, 0), (203, 0.1)):
        truth, ideal = summaries({"seed": seed, "outage.probability": outages}, "ideal")
        counts = [summary["inaccessible_mean"] for summary in (truth, ideal)]
        print(
            f"Inaccessible UAVs, ns3 and ideal, outage probability {outages}: {json.dumps(counts)}"
        )
        yield f"ideal, seed {seed}", "inaccessible", counts[1] - counts[0]


def main():
    errors = [*flow_errors(), *ideal_errors()]
    missed = [f"{name}: {what}" for name, what, error in errors if abs(error) > LIMITS[what]]
    print("Over the limit:", "; ".join(missed) or "none")
    return not missed


if __name__ == "__main__":
    sys.exit(not main())
