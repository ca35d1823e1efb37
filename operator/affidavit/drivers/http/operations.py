"""Work that goes on after the API has answered.

The runner notes each as a handle, which is stored in the ExternalSystem's status for the reader to ask about. A
handle is an id or a path. It has no host, and no query parameter that the config does not name.
"""

from typing import Literal, NamedTuple

import httpx

from affidavit.api.base import clip
from affidavit.contract.oddities import is_name
from affidavit.contract.templates import text
from affidavit.drivers.http.config import Operations, pick
from affidavit.drivers.http.session import Failure, Reply, Session

UNTRACKED = "untracked"  # accepted by the API, with no way to ask about it


class Progress(NamedTuple):
    state: Literal["Running", "Ended", "Unknown"]
    error: str | None = None
    pause: float | None = None
    """How long the API wants us to wait before we ask again."""


def handle_of(session: Session, reply: Reply) -> str | None:
    """None if this answer to a write says that the work is done."""
    config = session.config.operations
    if config is None or reply.status not in config.statuses:
        return UNTRACKED if reply.status == 202 or not session.config.synchronous else None
    try:
        handle = _noted(session, config, reply)
    except Failure:
        return UNTRACKED
    return handle if handle and is_name(handle) and session.redact(handle) == handle else UNTRACKED


def _noted(session: Session, config: Operations, reply: Reply) -> str | None:
    if config.id:
        value = pick(config.id, reply.json())
        return f"id:{value}" if isinstance(value, str | int) else None
    if not (link := reply.head.headers.get(str(config.header))):
        return None
    url = session.follow(link, reply.url)
    kept = tuple((name, value) for name, value in url.params.multi_items() if name in config.keep_query)
    return "path:" + url.copy_with(query=str(httpx.QueryParams(kept)).encode() or None).raw_path.decode()


def progress(session: Session, handle: str) -> Progress:
    config = session.config.operations
    notation, _, value = handle.partition(":")
    try:
        if config and config.get and notation == "id":
            reply = session.ask(config.get, {"operation": value})
        elif config and config.header and notation == "path":
            reply = session.read(session.follow(value), {})
        else:
            return Progress("Unknown")
        document = reply.json() if reply.content else None
    except Failure as failure:
        return Progress("Unknown", str(failure))
    state = text(pick(config.state, document))
    error = config.error and pick(config.error, document)
    if state in map(text, config.failed) or (error and state in map(text, config.succeeded)):
        return Progress("Ended", f"the operation failed: {clip(session.redact(text(error or state)), 200)}")
    # A state that the config does not list may be any stage of the work.
    return Progress("Ended" if state in map(text, config.succeeded) else "Running", None, reply.retry_after())
