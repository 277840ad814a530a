import asyncio
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from tritonclient.grpc.aio import InferenceServerClient
from tritonclient.utils import InferenceServerException

from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_serving.triton_client import TritonScorer, TritonServer, TritonUnavailableError

CARD = bundles_to_run(None, demo=True)[0].card


def scores_when(fails, status):
    """From a scripted server, since no real input makes the real one fail. ECG n is all n."""

    async def infer(_model, inputs, **_):
        levels = np.frombuffer(inputs[0]._get_content(), np.float32)[:: 12 * 5000]
        if any(map(fails, levels)):
            raise InferenceServerException("refused", f"StatusCode.{status}")
        return SimpleNamespace(as_numpy=lambda _: levels[:, None] / 4)

    async def run():
        scorer = TritonScorer(TritonServer("127.0.0.1:1"), [CARD])
        return await scorer.score(np.float32([np.full((12, 5000), n) for n in (1, 2, 3)]))

    with patch.object(InferenceServerClient, "infer", staticmethod(infer)):
        return asyncio.run(run())[CARD]


@pytest.mark.parametrize("status", ["INTERNAL", "INVALID_ARGUMENT"])
def test_an_input_is_blamed_only_while_others_succeed(status):
    np.testing.assert_array_equal(scores_when(lambda n: n == 2, status), [0.25, np.nan, 0.75])
    with pytest.raises(TritonUnavailableError):
        scores_when(lambda _: True, status)


@pytest.mark.parametrize("status", ["UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "NOT_FOUND"])
def test_an_outage_is_never_the_inputs_fault(status):
    with pytest.raises(TritonUnavailableError):
        scores_when(lambda n: n == 2, status)
