"""Hands the process to kopf."""

import gc
import sys
from typing import NoReturn

import kopf

from affidavit.controller import handlers  # noqa: F401  # importing it registers them
from affidavit.controller.options import Options
from affidavit.controller.process import Process, end_process
from affidavit.kube.access import Access

_DEEPEST_OBJECT = 10_000


async def run(options: Options, access: Access) -> NoReturn:
    """Exits with 0 on SIGTERM or when the lead is lost, and with 1 when it stalls or one of its tasks fails."""
    # Python would otherwise search a hundred thousand long-lived items for garbage over and over while they load.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    sys.setrecursionlimit(_DEEPEST_OBJECT + 1000)  # or one deeply nested object would end every watch of its kind
    memo, namespaces = kopf.Memo(process=Process(options, access)), options.namespaces + options.request_namespaces
    await memo.process.serve()
    try:
        await kopf.operator(memo=memo, standalone=True, clusterwide=not namespaces, namespaces=namespaces)
    except Exception as error:
        end_process(error)
    end_process(None)
