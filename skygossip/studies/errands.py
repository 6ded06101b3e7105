"""What a worker does with one job: checks its scenario, or replays, runs or resumes it."""

import contextlib
import os
import shutil
import time
import traceback
from pathlib import Path

import torch

from bridge.errors import InputError, RunError
from bridge.messages import Network
from bridge.remote import START_TIMEOUT_S
from gl_agent.learner import memory
from gl_agent.learner.data.dataset import open_dataset
from gl_agent.learner.device import capacity_bytes
from gl_agent.learner.learner import Learner
from gl_agent.learner.survey import survey
from ns3_scenarios.launch import launch, require_engine
from ns3_scenarios.world import World
from skygossip import inputs
from skygossip.folder import CHECKPOINT, hold
from skygossip.recordings import rehearsed
from skygossip.result import Result
from skygossip.resuming import Earlier, left_by
from skygossip.runner import open_learner, own_host, usable_cores
from skygossip.scenario import Scenario
from skygossip.session import Progress, Session
from skygossip.simulation import kit_of, world_of
from skygossip.sources import Sources
from skygossip.studies import mirror
from skygossip.studies.jobs import Job, Outcome


class Errand:
    def __init__(self, job: Job) -> None:
        self._job, self._started = job, time.perf_counter()
        self._learner: Learner | None = None
        self._reports, self.share_done = 0, 0.0

    def pulse(self) -> object:
        """It changes for as long as the job gets on. A start may have to download or compile."""
        if not self._reports:
            return min(time.perf_counter() - self._started, START_TIMEOUT_S)
        return self._reports, self._learner and self._learner.steps

    def do(self) -> Outcome:
        try:
            return self._watched()
        except (InputError, RunError) as error:
            return Outcome(str(error))
        except Exception as error:
            traceback.print_exc()
            return Outcome(f"{type(error).__name__}: {error}")

    def _watched(self) -> Outcome:
        job = self._job
        as_written = Scenario.model_validate(job.scenario)
        scenario = mirror.scenario_in(job.mirror, as_written)
        directory = mirror.path_in(job.mirror, Path(job.directory))
        for folder in (directory, scenario.train.data_dir or directory):
            Path(folder).mkdir(parents=True, exist_ok=True)
        os.chdir(directory)
        results = [Path(one) for one in (job.out, job.recording) if one]
        sources = Sources(scenario, results, job.contents)
        with sources.watched():
            outcome = self._work(scenario, as_written, sources)
        outcome.opened = sources.used()
        return outcome

    def _work(self, scenario: Scenario, as_written: Scenario, sources: Sources) -> Outcome:
        job, folder = self._job, Path(self._job.out or "")
        world = world_of(scenario, folder)
        kit = kit_of(scenario, world)
        if job.only_load:
            if not scenario.train.problem:
                dataset = open_dataset(scenario.train)
                survey(scenario.train.model, dataset.shape, dataset.classes)
            return Outcome()
        require_engine(world.plan)
        self._learner = learner = open_learner(scenario, cores_taken=usable_cores() - job.threads)
        host = own_host(scenario, kit, learner)
        session = Session(scenario, world, host, sources, folder, self._started, as_written)
        if job.out is None:
            if scenario.network.ns3_hook:
                with launch(World(scenario.world_plan())) as network:
                    network()
            room = min(memory.host_bytes(), capacity_bytes(torch.device(learner.device)))
            return Outcome(fit_at_once=max(1, room // learner.estimate_bytes()))
        recorded = None
        if job.recording:
            with contextlib.suppress(InputError):  # Its traffic would differ.
                recorded = rehearsed(Result(job.recording), scenario, world, learner.workload)
        earlier = _taken_up(folder, inputs.settings_of(scenario) | sources.contents)
        if recorded:
            self._conduct(session, recorded, earlier)
            return Outcome(replayed=True)
        with launch(world, hang_timeout_s=scenario.run.hang_timeout_s) as network:
            self._conduct(session, network(), earlier)
        return Outcome()

    def _conduct(self, session: Session, network: Network, earlier: Earlier | None) -> None:
        if earlier:
            with hold(Path(self._job.out or "")):
                session.resume(network, earlier, self._note)
        else:
            session.run(network, overwrite=False, progress=self._note)

    def _note(self, progress: Progress) -> None:
        self._reports += 1
        self.share_done = progress.rounds_done / progress.rounds


def _taken_up(draft: Path, fingerprint: dict[str, str]) -> Earlier | None:
    """What a worker that was stopped has left, if that is of use. Otherwise it is removed."""
    with contextlib.suppress(InputError):
        stopped = Result(draft)
        if stopped.summary["status"] != "complete" and (draft / CHECKPOINT).exists():
            return left_by(stopped, fingerprint)
    shutil.rmtree(draft, ignore_errors=True)
    return None
