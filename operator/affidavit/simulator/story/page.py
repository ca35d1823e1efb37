"""The page of `affidavit simulate --html`. Its script only shows runs: every one is computed here."""

import itertools
import json
from importlib.resources import files

from affidavit.api.base import Json
from affidavit.simulator.story.scenario import Inputs
from affidavit.simulator.story.telling import RECONCILERS, play, summary

_DRIFTS = (0, 1, 3)
_CRASHES = (1, 2)
_PASSES = 5


def page(given: Inputs) -> str:
    """The switches begin as `given`, and offer its numbers beside the usual ones."""
    choices: Json = {
        "drift": sorted({*_DRIFTS, given.drift}),
        "crashAfter": [None, *sorted({*_CRASHES} | ({given.crash_after} if given.crash_after is not None else set()))],
        "expired": [False, True],
        "staleReads": [False, True],
        "nonIdempotent": [False, True],
        "reconciler": list(RECONCILERS),
    }
    passes = max(_PASSES, given.passes)
    runs = [_run(dict(zip(choices, each, strict=True)), passes) for each in itertools.product(*choices.values())]
    choices |= {"passes": list(range(1, passes + 1))}
    data = {"given": given.model_dump(by_alias=True), "choices": choices, "runs": runs}
    text = _asset("page.html").replace("/* style */", _asset("page.css")).replace("/* script */", _asset("page.js"))
    return text.replace('"data"</', json.dumps(data, separators=(",", ":")).replace("<", "\\u003c") + "</")


def _run(switches: Json, passes: int) -> Json:
    """One long run, with the summary that each shorter one would have."""
    inputs = Inputs.model_validate(switches | {"passes": passes})
    initial, trace = play(inputs)
    summaries = [summary(inputs, initial, trace[:count]) for count in range(1, passes + 1)]
    return {"switches": switches, "trace": trace, "summaries": summaries}


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
