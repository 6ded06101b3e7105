import pytest

from ns3_scenarios.launch import launch


@pytest.fixture(autouse=True)
def flow_in_this_process(monkeypatch):
    """Starting its own process takes longer than most of these runs, and is tested elsewhere."""
    monkeypatch.setattr(
        "ns3_scenarios.launch.launch",
        lambda world, **options: launch(world, **options | {"beside_learner": False}),
    )
