"""JSON Schemas of the events. `python -m ecgscreen.events.schemas DIR` writes them."""

import json
import sys
from pathlib import Path

from ecgscreen.events.log import LOG_EVENT
from ecgscreen.events.outputs import Alert, Pair, Reject, Score


def schema_files() -> dict[str, str]:
    schemas = {
        event.__name__.lower(): event.model_json_schema(mode="serialization")
        for event in (Score, Pair, Alert, Reject)
    }
    schemas["log-event"] = LOG_EVENT.json_schema(mode="serialization")
    return {f"{name}.json": json.dumps(schema, indent=1) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(sys.argv[1], name).write_text(text)
