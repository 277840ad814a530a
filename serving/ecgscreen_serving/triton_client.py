"""Scores ECGs on Triton, and tells an outage from an input that cannot be scored."""

import asyncio
import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from tritonclient.grpc import MAX_GRPC_MESSAGE_SIZE, InferInput, InferRequestedOutput
from tritonclient.grpc.aio import InferenceServerClient
from tritonclient.utils import InferenceServerException

from ecgscreen.ecg import Samples
from ecgscreen.signal.normalise import SAMPLES
from ecgscreen_serving.card import Card
from ecgscreen_serving.scoring import mortality_input

REQUEST_TIMEOUT_S = 60
SHADOW_TIMEOUT_S = 15
MORTALITY_TIMEOUT_S, MORTALITY_REST_S = 2, 60
PROBE_TIMEOUT_S = 3
# These can be the input's fault. INVALID_ARGUMENT can also mean an unknown model.
_MAYBE_THE_INPUT = {"StatusCode.INVALID_ARGUMENT", "StatusCode.INTERNAL"}
_CHANNEL = [
    ("grpc.max_send_message_length", MAX_GRPC_MESSAGE_SIZE),
    ("grpc.max_receive_message_length", MAX_GRPC_MESSAGE_SIZE),
    # gRPC's own back-off grows to two minutes, which would prolong every outage.
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.dns_min_time_between_resolutions_ms", 2_000),
]
# Of the addresses that Triton's name has: each in turn, or one at random.
_IN_TURN: dict[str, object] = {"round_robin": {}}
_ONE = {"pick_first": {"shuffleAddressList": True}}


@dataclass(frozen=True)
class TritonServer:
    address: str
    tls: bool = False
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None


class TritonUnavailableError(Exception):
    """Try again later."""


def _connect(server: TritonServer, balancing: Mapping[str, object]) -> InferenceServerClient:
    config = json.dumps({"loadBalancingConfig": [balancing]})
    return InferenceServerClient(
        server.address,
        ssl=server.tls,
        root_certificates=server.ca,
        certificate_chain=server.cert,
        private_key=server.key,
        channel_args=[*_CHANNEL, ("grpc.service_config", config)],
    )


def _unavailable(card: Card, error: InferenceServerException) -> TritonUnavailableError:
    """Without the server's words, which could quote an input."""
    refused = re.search("certificate.verify.failed|verification check failed", str(error), re.I)
    cause = "its certificate is refused; check --triton-ca and its name" if refused else None
    return TritonUnavailableError(f"{card.name}: {cause or error.status()}")


def _needed(cards: Sequence[Card]) -> Sequence[Card]:
    """A shadow model's outage must not stop alerts. With no live model, there are none to stop."""
    screening = [card for card in cards if not card.is_mortality] or cards
    return [card for card in screening if card.status == "live"] or screening


class TritonScorer:
    def __init__(self, server: TritonServer, cards: Sequence[Card]) -> None:
        self._server, self._client = server, _connect(server, _IN_TURN)
        self.cards = cards
        self._resting_until = 0.0

    async def close(self) -> None:
        await self._client.close()

    async def check_ready(self) -> None:
        await self._check(self.cards)

    async def try_out(self) -> None:
        """Unlike a readiness check, it runs each model."""
        await self.check_ready()
        await self.score(np.zeros((1, 12, SAMPLES), np.float32))

    async def change_to(self, cards: Sequence[Card]) -> None:
        """From the next batch on. Raises, and changes nothing, unless Triton can answer."""
        await self._check(cards)
        self.cards = cards

    async def _check(self, cards: Sequence[Card]) -> None:
        for card in _needed(cards):
            try:
                ready = await self._client.is_model_ready(
                    card.triton_model, card.triton_version, client_timeout=PROBE_TIMEOUT_S
                )
            except InferenceServerException as error:
                raise _unavailable(card, error) from None
            if not ready:
                raise TritonUnavailableError(f"{card.name} is not loaded")

    async def score(self, microvolts: Samples) -> dict[Card, Samples | None]:
        """NaN for an ECG that a working model refuses. None if a model not needed is away."""
        cards, resting, late = self.cards, time.monotonic() < self._resting_until, []
        measured = cache(
            lambda: asyncio.create_task(asyncio.to_thread(mortality_input, microvolts))
        )

        async def column(card: Card) -> Samples | None:
            needed = card in _needed(cards)
            if card.is_mortality and resting and not needed:
                return None
            batch = await measured() if card.is_mortality else microvolts
            if needed:
                return await self._score(card, batch)
            timeout_s = MORTALITY_TIMEOUT_S if card.is_mortality else SHADOW_TIMEOUT_S
            try:
                return await asyncio.wait_for(self._score(card, batch), timeout_s)
            except TimeoutError:
                late.append(card)
            except TritonUnavailableError:
                pass
            return None

        columns = await asyncio.gather(*map(column, cards))
        if any(card.is_mortality for card in late):
            # Or a mortality model that hangs would delay every batch of alerts.
            self._resting_until = time.monotonic() + MORTALITY_REST_S
        return dict(zip(cards, columns, strict=True))

    async def _score(self, card: Card, batch: Samples) -> Samples:
        if not len(batch):
            return np.empty(0, np.float32)
        if (scores := await _infer(self._client, card, batch)) is not None:
            return scores
        # On one server, or a sound server's answer would vouch for a broken one's refusal.
        async with _connect(self._server, _ONE) as one:
            return np.concatenate([await _judged(one, card, ecg[None]) for ecg in batch])


async def _judged(client: InferenceServerClient, card: Card, batch: Samples) -> Samples:
    """One ECG's score, or NaN if a working model refuses it."""
    if (scores := await _infer(client, card, batch)) is not None:
        return scores
    if await _infer(client, card, np.zeros_like(batch)) is None:
        raise TritonUnavailableError(f"{card.name} fails on every input")
    # Asked again, because the model may have recovered since.
    scores = await _infer(client, card, batch)
    return np.full(1, np.nan, np.float32) if scores is None else scores


async def _infer(client: InferenceServerClient, card: Card, batch: Samples) -> Samples | None:
    tensor = InferInput(card.input_name, list(batch.shape), "FP32")
    tensor.set_data_from_numpy(batch)
    try:
        response = await client.infer(
            card.triton_model,
            [tensor],
            model_version=card.triton_version,
            outputs=[InferRequestedOutput("score")],
            client_timeout=REQUEST_TIMEOUT_S,
        )
    except InferenceServerException as error:
        if error.status() in _MAYBE_THE_INPUT:
            return None
        raise _unavailable(card, error) from None
    scores: Samples | None = response.as_numpy("score")
    if scores is None or scores.shape != (len(batch), 1):
        raise TritonUnavailableError(f"{card.name} answers without scores")
    return scores[:, 0]
