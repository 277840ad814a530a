"""The one input of every network: 12 leads, 10 s, 500 Hz, microvolts as recorded."""

from fractions import Fraction

import numpy as np

from ecgscreen.ecg import Ecg, Samples

RATE_HZ = 500
SECONDS = 10
SAMPLES = RATE_HZ * SECONDS


def scored_part(ecg: Ecg) -> Samples:
    """The first 10 s, at the file's own rate. Philips puts a calibration pulse after them."""
    return ecg.microvolts[:, : round(SECONDS * ecg.sample_rate_hz)]


def resampled(signal: Samples, rate_hz: float) -> Samples:
    ratio = Fraction(RATE_HZ / rate_hz).limit_denominator(1000)
    if ratio == 1:
        return signal
    from scipy.signal import resample_poly  # Slow to import, and most carts need none.

    # The filter's ripple would turn a large offset into noise.
    offset = signal.mean(axis=1, keepdims=True)
    up, down = ratio.as_integer_ratio()
    return np.asarray(resample_poly(signal - offset, up, down, axis=1, padtype="edge") + offset)


def normalise(ecg: Ecg) -> Samples:
    """For a recording that passed the gate, and so is at most 0.1 s short."""
    signal = resampled(scored_part(ecg), ecg.sample_rate_hz)
    if signal.shape[1] < SAMPLES:
        signal = np.pad(signal, ((0, 0), (0, SAMPLES - signal.shape[1])), mode="edge")
    return np.ascontiguousarray(signal[:, :SAMPLES], np.float32)
