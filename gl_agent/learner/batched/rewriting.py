"""Changes to a recorded model's calls that give the same results in fewer passes over memory."""

from collections import Counter
from dataclasses import replace
from functools import partial

from gl_agent.learner.batched import channels, operations
from gl_agent.learner.batched.folding import can_fold, normalised_convolution
from gl_agent.learner.batched.linear import evaluated_linear, linear
from gl_agent.learner.batched.program import Call, Operation, Value, passed_on

_LAYERS = (linear, channels.convolution, channels.batch_norm, channels.max_pool2d)
_FRESH = (*_LAYERS, evaluated_linear, normalised_convolution, operations.add)
"""Operations whose result is neither a view of their input nor needed by their backward."""
_JOIN_A_LINEAR: dict[Operation, tuple[str, Operation]] = {
    operations.relu: ("relu", partial(operations.relu, overwrite=True)),
    operations.tanh: ("tanh", partial(operations.tanh, overwrite=True)),
}


def rewritten(calls: list[Call], output: int, *, training: bool) -> list[Call]:
    uses = Counter([output, *(number for call in calls for number in call.inputs())])
    for call in calls:
        if call.operation is linear and not training:
            call.operation = evaluated_linear
    for at in range(1, len(calls)):
        if calls[at].args[:1] == (Value(at),) and uses[at] == 1:
            calls[at - 1 : at + 1] = _cheaper_pair(calls[at - 1], calls[at], training)
    spent = [
        Value(number)
        for number, call in enumerate(calls, 1)
        if uses[number] == 1 and call.operation in _FRESH
    ]
    for call in calls:
        call.gives_fresh_gradients = call.operation in (*_LAYERS, operations.relu)
        places = [place for place, x in enumerate(call.args) if x in spent]
        if places and call.operation is operations.relu:
            call.kwargs["overwrite"] = True
        elif places and call.operation is operations.add:
            call.kwargs["into"] = places[0]
    return calls


def _cheaper_pair(first: Call, second: Call, training: bool) -> tuple[Call, Call]:
    """The second alone reads the first."""
    if first.operation is operations.relu and second.operation is channels.max_pool2d:
        # They commute, and pooling leaves less to do.
        pooling = replace(second, args=(first.args[0], *second.args[1:]))
        return pooling, Call(operations.relu, second.args[:1], {}, second.learns)
    if first.operation is evaluated_linear and second.operation in _JOIN_A_LINEAR:
        both = replace(first, kwargs=first.kwargs | {"then": _JOIN_A_LINEAR[second.operation]})
        return both, Call(passed_on, second.args[:1], {})
    if not training and can_fold(first, second):
        # The result stays the second's, so that an activation may still write over it.
        args = (second.args[0], *first.args[1:])
        both = Call(normalised_convolution, args, first.kwargs | {"norm": second})
        return Call(passed_on, first.args[:1], {}), both
    return first, second
