"""The numbers that a study takes from each run's summary."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Metric(NamedTuple):
    label: str
    unit: str
    """A share has the unit %, and a value from 0 to 1."""
    source: str = ""
    """Its dotted place in summary.json, if that is not its name."""


METRICS = {
    "accuracy_mean": Metric("Accuracy", "%"),
    "accuracy_min": Metric("Lowest accuracy", "%"),
    "accuracy_max": Metric("Highest accuracy", "%"),
    "consensus_distance": Metric("Consensus distance", ""),
    "optimum_distance": Metric("Distance from the optimum", ""),
    "drift": Metric("Drift", ""),
    "inaccessible_mean": Metric("Inaccessible", "UAVs"),
    "skipped_sends": Metric("Skipped sends", ""),
    "models_ready_s": Metric("Last model ready", "s"),
    "transfers": Metric("Transfers", ""),
    "delivered_share": Metric("Delivered", "%"),
    "sent_bytes": Metric("Sent", "B"),
    "delivered_bytes": Metric("Received", "B"),
    "merged_bytes": Metric("Merged", "B"),
    "total_j": Metric("Total energy", "J"),
    "learning_j": Metric("Learning's energy", "J"),
    "flight_j": Metric("Flight's energy", "J", "energy_j.flight"),
    "compute_j": Metric("Computing's energy", "J", "energy_j.compute"),
    "radio_j": Metric("Radio's energy", "J", "energy_j.radio"),
    "radio_above_idle_j": Metric("Radio above idle", "J"),
    "failed_transfers_j": Metric("Failed transfers' energy", "J"),
    **{
        f"{share}_j_per_{stage}_mb": Metric(
            f"{label} energy a {stage} MB", "J", f"j_per_{stage}_mb.{share}"
        )
        for stage in ("delivered", "merged")
        for share, label in (("total", "Total"), ("learning", "Learning's"), ("radio", "Radio's"))
    },
    "flight_time_lost_s": Metric("Flight time lost", "s"),
    "departures": Metric("Departures", ""),
    "first_departure_s": Metric("First departure", "s"),
    "least_charge": Metric("Least charge", "%"),
    "target_accuracy": Metric("Target accuracy", "%", "target.accuracy"),
    "target_reached": Metric("Target reached", "%", "target.reached"),
    "target_round": Metric("Rounds to target", "", "target.round"),
    "target_time_s": Metric("Time to target", "s", "target.time_s"),
    "target_total_j": Metric("Energy to target", "J", "target.energy_j.total"),
    "target_learning_j": Metric("Learning's energy to target", "J", "target.energy_j.learning"),
    "target_radio_j": Metric("Radio's energy to target", "J", "target.energy_j.radio"),
}


def measure(summary: Mapping[str, Any]) -> dict[str, float | None]:
    """None where a run has no such value, as for a target that it never reached."""
    transfers = sum(summary["transfers"].values())
    known = {
        **summary,
        "transfers": transfers,
        "delivered_share": summary["transfers"].get("delivered", 0) / transfers
        if transfers
        else None,
        "total_j": sum(summary["energy_j"].values()),
    }
    values = {}
    for name, metric in METRICS.items():
        value: Any = known
        for part in (metric.source or name).split("."):
            value = None if value is None else value[part]
        values[name] = None if value is None else float(value)
    return values
