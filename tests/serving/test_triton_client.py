import asyncio

import grpc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.grpc import service_pb2, service_pb2_grpc

from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_serving.triton_client import TritonScorer, TritonServer, TritonUnavailableError
from ecgscreen_serving.triton_link import encode_request

CARD = bundles_to_run(None, demo=True)[0].card


def scores_when(fails, status):
    """From a scripted server, since no real input makes the real one fail. ECG n is all n."""

    class Scripted(service_pb2_grpc.GRPCInferenceServiceServicer):
        async def ModelInfer(self, request, context):  # noqa: N802
            levels = np.frombuffer(request.raw_input_contents[0], np.float32)[:: 12 * 5000]
            if any(map(fails, levels)):
                await context.abort(grpc.StatusCode[status], "refused")
            return service_pb2.ModelInferResponse(
                outputs=[{"name": "score", "datatype": "FP32", "shape": (len(levels), 1)}],
                raw_output_contents=[(levels / 4).tobytes()],
            )

    async def run():
        server = grpc.aio.server()
        service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Scripted(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        scorer = TritonScorer(TritonServer(f"127.0.0.1:{port}"), [CARD])
        try:
            return await scorer.score(np.float32([np.full((12, 5000), n) for n in (1, 2, 3)]))
        finally:
            await scorer.close()
            await server.stop(None)

    return asyncio.run(run())[CARD]


@given(st.integers(1, 16), st.sampled_from([1, 31, 32, 438, 4096, 60_000]))
def test_a_request_is_what_protobuf_would_write(rows, width):
    batch = np.arange(rows * width, dtype=np.float32).reshape(width, rows).T
    encoded = encode_request(CARD, batch)
    request = service_pb2.ModelInferRequest.FromString(encoded)
    assert request.SerializeToString() == encoded
    assert list(request.raw_input_contents) == [batch.tobytes()]
    assert list(request.inputs[0].shape) == [rows, width]


@pytest.mark.parametrize("status", ["INTERNAL", "INVALID_ARGUMENT"])
def test_an_input_is_blamed_only_while_others_succeed(status):
    np.testing.assert_array_equal(scores_when(lambda n: n == 2, status), [0.25, np.nan, 0.75])
    with pytest.raises(TritonUnavailableError):
        scores_when(lambda _: True, status)


@pytest.mark.parametrize("status", ["UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "NOT_FOUND"])
def test_an_outage_is_never_the_inputs_fault(status):
    with pytest.raises(TritonUnavailableError):
        scores_when(lambda n: n == 2, status)
