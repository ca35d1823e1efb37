"""How the runner reads one resource just before it changes it."""

from affidavit.contract.identity import Key, id_of, key_of
from affidavit.contract.types import ResourceType
from affidavit.drivers.http.config import Get, pick
from affidavit.drivers.http.inventory import Entry, Inventory, id_values, item_of, selected, take
from affidavit.drivers.http.session import Failure, Session


class OtherId(Failure):
    """The API answers for this id with an item of another, as one that ignores case answers for bob with Bob."""

    def __init__(self, entry: Entry | None) -> None:
        super().__init__("the API answers with an item of another id")
        self.entry = entry


class Finder:
    """Without a `get` request, it lists each scope once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inventories: dict[Key, Inventory] = {}

    def find(self, kind: ResourceType, key: Key, uid: str | None) -> Entry | None:
        """Raises Failure or ValueError unless the answer is certain."""
        resource, identity = self._session.config.resources[kind.name], id_of(key)
        scope = {name: identity[name] for name in resource.list.for_each}
        if resource.get:
            return self._get(kind, resource.get, key, scope)
        if (listed := key_of(kind.name, scope)) not in self._inventories:
            self._inventories[listed] = take(self._session, resource, kind, scope)
        inventory = self._inventories[listed]
        entries = inventory.entries.get(key, [])
        entries = [each for each in entries if uid and each.item.uid == uid] or entries
        if len(entries) > 1:
            raise Failure(f"{len(entries)} items have this id")
        # A list that broke off still shows that something is there, so a later page cannot keep a term open.
        if not entries and (doubt := inventory.doubt(identity)):
            raise Failure(doubt)
        return entries[0] if entries else None

    def _get(self, kind: ResourceType, request: Get, key: Key, scope: dict[str, str]) -> Entry | None:
        resource = self._session.config.resources[kind.name]
        try:
            reply = self._session.ask(request, id_values(id_of(key)))
        except Failure as failure:
            if failure.status in (404, 410):
                return None
            raise
        raw = pick(request.item, reply.json())
        item = item_of(resource, kind, scope, raw)
        entry = Entry(item, raw, reply.head.headers.get("ETag")) if item else None
        if entry and not selected(resource, raw):
            raise Failure("an item has this id, but `where` leaves it out")
        if entry is None or entry.item.key != key:
            raise OtherId(entry)
        return entry
