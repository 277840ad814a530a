"""Files that lie at the top of a checkout, and inside this package in a wheel."""

from pathlib import Path


def packaged(name: str) -> Path:
    package = Path(__file__).parent
    in_wheel = package / "packaged"
    return (in_wheel if in_wheel.is_dir() else package.parent.parent) / name
