"""The batched path's guesses are those of `argmax` on the module's own logits."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gl_agent.learner.batched.guessing import first_largest, less_the_first
from tests.learner.support import blobs, gossip, initial, learner_for, model_file

ROWS = st.lists(
    st.lists(st.sampled_from([-3e38, -1, 0, 1e-30, 3e38]), min_size=4, max_size=4), min_size=1
)
MODEL = """
class factory(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.layer = nn.Linear(192, classes)
        self.register_buffer("one", torch.ones(1))
        self.register_buffer("mask", torch.tensor([-1e9] + [0] * (classes - 1)))

    def forward(self, x):
        x = x.flatten(1)
        return {}
"""


@given(ROWS)
def test_the_first_of_tied_scores_wins_as_in_numpy(rows):
    logits = torch.tensor(rows).float()
    assert first_largest(logits).tolist() == np.argmax(rows, axis=1).tolist()
    after_a_zero = np.argmax([[0, *row] for row in rows], axis=1)
    assert first_largest(logits, after_a_zero=True).tolist() == after_a_zero.tolist()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "logits",
    [
        "self.layer(x)",
        "F.linear(x, self.layer.weight)",
        "F.linear(x, self.layer.weight, bias=self.layer.bias)",
        "F.linear(x, self.layer.weight, self.one)",
        "F.linear(x, self.layer.weight, self.mask)",
        "self.layer(x).relu()",
        "self.layer(x).abs()",
        "self.layer(x) + self.layer(-x / 2)",
    ],
)
def test_a_linear_models_score_is_its_modules(tmp_path, logits, classes):
    model = model_file(tmp_path, MODEL.format(logits))
    data = blobs(tmp_path, test=200, classes=classes)
    learner = learner_for(model=model, dataset=data, init="independent", lr=0.002)
    assert learner.why_not_batched is None
    subject = learner.subject
    module, inputs = subject._model.factory.build(0), subject.dataset.standardised()[1]
    for trained in gossip(learner, 1):
        module.load_state_dict(subject.state_dict(trained.state))
        guesses = module(torch.from_numpy(inputs)).argmax(dim=1).numpy()
        assert trained.accuracy == np.mean(guesses == subject.dataset.test.labels)


def test_a_model_of_zeros_guesses_the_first_class():
    learner = learner_for(model="logistic")
    model = initial(learner)[0]
    model.state.weights.zero_()
    learner.measure([model], [])
    assert model.accuracy == np.mean(learner.subject.dataset.test.labels == 0)


def test_ordinary_rows_are_taken_relative_to_the_first():
    weight, bias = torch.tensor([[[1.0, 2], [3, 5], [0, -1]]]), torch.tensor([[1.0, 0, 4]])
    assert [rows.tolist() for rows in less_the_first(weight, bias)] == [
        [[[2, 3], [-1, -3]]],
        [[-1, 3]],
    ]
