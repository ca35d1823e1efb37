"""The one error of the API clients."""

import orjson


class ApiError(Exception):
    """A refusal by the API server. Status 0 says that no answer came, so a write may have landed."""

    def __init__(self, status: int, reason: str, message: str, name: str = "") -> None:
        """`name` is that of the object which the refusal is about."""
        super().__init__(status, reason, message, name)
        self.status = status
        self.reason = reason
        self.message = message
        self.name = name

    def __str__(self) -> str:
        return self.message or f"{self.status} {self.reason}"

    @property
    def kind_is_unknown(self) -> bool:
        """A 404 that names no object comes from a proxy, or is for a kind that is not served. The object may exist."""
        return self.status == 404 and not self.name

    @staticmethod
    def from_reply(status: int, reason: str, body: bytes) -> "ApiError":
        """The body is a Status object, unless a proxy answered."""
        try:
            reply = orjson.loads(body)
            name = (reply.get("details") or {}).get("name", "")
            return ApiError(status, str(reply.get("reason") or reason), str(reply["message"]), str(name))
        except (orjson.JSONDecodeError, AttributeError, KeyError):
            return ApiError(status, reason, f"{status} {reason}: {body[:200].decode(errors='replace').strip()}")
