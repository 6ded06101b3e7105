"""The batched path's guesses are those of `argmax` on the module's own logits."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gl_agent.learner.batched.guessing import first_largest
from tests.learner.support import blobs, gossip, initial, learner_for, model_file

ROWS = st.lists(
    st.lists(st.sampled_from([-3e38, -1, 0, 1e-30, 3e38]), min_size=4, max_size=4), min_size=1
)
MODEL = """
class factory(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.first, self.last = nn.Linear(192, classes), nn.Linear(classes, classes)
        self.register_buffer("one", torch.ones(1))

    def forward(self, x):
        x = self.first(x.flatten(1))
        {}
"""


@given(ROWS)
def test_the_first_of_tied_scores_wins_as_in_numpy(rows):
    logits = torch.tensor(rows).float()
    assert first_largest(logits).tolist() == np.argmax(rows, axis=1).tolist()
    after_a_zero = np.argmax([[0, *row] for row in rows], axis=1)
    assert first_largest(logits, after_a_zero=True).tolist() == after_a_zero.tolist()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "ending",
    [
        "return x",
        "return self.last(x)",
        "return F.linear(x, self.last.weight)",
        "return F.linear(x, self.last.weight, bias=self.last.bias)",
        "return F.linear(x, self.last.weight, self.first.bias)",
        "return F.linear(x, self.last.weight, self.one)",
        "return self.last(self.last(x))",
        "return self.last(x + self.last.bias)",
        "return self.last(x).relu()",
        "return self.last(x).abs()",
        "return self.last(x) + x",
        "self.last(x); return x",
    ],
)
def test_however_a_model_ends_its_score_is_its_modules(tmp_path, ending, classes):
    model = model_file(tmp_path, MODEL.format(ending))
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
