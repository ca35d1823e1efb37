"""The operator's log: one JSON object a line."""

import json
import logging
import sys

from affidavit.api.times import format_time

_FIELDS = ("namespace", "system", "kind", "object", "reason")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": format_time(record.created), "level": record.levelname.lower(), "logger": record.name}
        line["message"] = record.getMessage()
        line |= {name: value for name in _FIELDS if isinstance(value := getattr(record, name, None), str)}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, separators=(",", ":"))


def configure(level: str, style: str) -> None:
    # The audit stream's descriptor too. The kubelet merges two in pieces, and would put a log line inside a long one.
    handler = logging.StreamHandler(sys.stdout)
    text = logging.Formatter("%(asctime)s %(levelname)s %(name)s %(message)s")
    handler.setFormatter(JsonFormatter() if style == "json" else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("affidavit").setLevel(level.upper())
