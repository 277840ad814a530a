"""The two gRPC calls that are made to Triton. Both raise `grpc.RpcError`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import grpc
import numpy as np
from tritonclient.grpc import MAX_GRPC_MESSAGE_SIZE, InferResult, service_pb2, service_pb2_grpc

from ecgscreen.ecg import Samples
from ecgscreen_serving.card import Card

REQUEST_TIMEOUT_S = 60
PROBE_TIMEOUT_S = 3
_CHANNEL = [
    ("grpc.max_send_message_length", MAX_GRPC_MESSAGE_SIZE),
    ("grpc.max_receive_message_length", MAX_GRPC_MESSAGE_SIZE),
    # gRPC's own back-off grows to two minutes, which would prolong every outage.
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.dns_min_time_between_resolutions_ms", 2_000),
]
_LENGTH_DELIMITED = 2
_CONTENTS = service_pb2.ModelInferRequest.RAW_INPUT_CONTENTS_FIELD_NUMBER << 3 | _LENGTH_DELIMITED


@dataclass(frozen=True)
class TritonServer:
    address: str
    tls: bool = False
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def encode_request(card: Card, batch: Samples) -> bytes:
    """The samples are put after the rest by hand, as protobuf would copy them four times."""
    request = service_pb2.ModelInferRequest(
        model_name=card.triton_model,
        model_version=card.triton_version,
        inputs=[{"name": card.input_name, "datatype": "FP32", "shape": batch.shape}],
        outputs=[{"name": "score"}],
    )
    samples = np.ascontiguousarray(batch, "<f4").data
    field = _varint(_CONTENTS) + _varint(samples.nbytes)
    return b"".join([request.SerializeToString(), field, samples])


class Link:
    def __init__(self, server: TritonServer, balancing: Mapping[str, object]) -> None:
        config = json.dumps({"loadBalancingConfig": [balancing]})
        options = [*_CHANNEL, ("grpc.service_config", config)]
        if server.tls:
            pems = (file and file.read_bytes() for file in (server.ca, server.key, server.cert))
            credentials = grpc.ssl_channel_credentials(*pems)
            self._channel = grpc.aio.secure_channel(server.address, credentials, options)
        else:
            self._channel = grpc.aio.insecure_channel(server.address, options)
        self._ready = service_pb2_grpc.GRPCInferenceServiceStub(self._channel).ModelReady
        self._infer = self._channel.unary_unary(
            "/inference.GRPCInferenceService/ModelInfer",
            response_deserializer=service_pb2.ModelInferResponse.FromString,
        )

    async def aclose(self) -> None:
        await self._channel.close()

    async def is_ready(self, card: Card) -> bool:
        request = service_pb2.ModelReadyRequest(name=card.triton_model, version=card.triton_version)
        return bool((await self._ready(request, timeout=PROBE_TIMEOUT_S)).ready)

    async def scores(self, card: Card, batch: Samples) -> Samples | None:
        """None if the answer has none."""
        response = await self._infer(encode_request(card, batch), timeout=REQUEST_TIMEOUT_S)
        scores: Samples | None = InferResult(response).as_numpy("score")
        return scores
