"""Decodes one lead of SCP-ECG: the standard's default Huffman table, and differences."""

import re

import numpy as np
from numpy.typing import NDArray

# n ones, a zero and a sign give ±n up to 8. Larger values follow a prefix, in 8 or 16 bits.
# The last branch takes the padding, which must not be read as zeros.
_CODE = re.compile(r"0|1{1,8}0[01]|1{9}0[01]{8}|1{10}[01]{16}|[01]+")
_PREFIX_BITS = 10
_LONGEST_CODE_BITS = 26


class _Values(dict[str, int]):
    def __missing__(self, code: str) -> int:
        bits = code[_PREFIX_BITS:]
        if code[:_PREFIX_BITS] != {8: "1" * 9 + "0", 16: "1" * 10}.get(len(bits)):
            raise EOFError
        return int(bits, 2) - (int(bits[0]) << len(bits))


_VALUES = _Values(
    {"0": 0}
    | {f"{'1' * n}0{bit}": sign * n for n in range(1, 9) for bit, sign in ((0, 1), (1, -1))}
)


def huffman(data: bytes, count: int) -> NDArray[np.int64]:
    """Fewer than `count` if the data ends early."""
    data = data[: count * _LONGEST_CODE_BITS // 8 + 1]
    codes = _CODE.findall(bin(int.from_bytes(b"\1" + data))[3:])[:count]
    try:
        return np.fromiter(map(_VALUES.__getitem__, codes), np.int64, len(codes))
    except EOFError:
        return np.empty(0, np.int64)


def undo_differences(values: NDArray[np.int64], order: int) -> NDArray[np.int64]:
    """The first `order` values are samples as they are."""
    if order == 2 and len(values) > 1:
        values = values.copy()
        values[1] -= 2 * values[0]
    for _ in range(order):
        values = values.cumsum()
    return values
