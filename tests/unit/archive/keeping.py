"""The notary without its threads: objects in, files out."""

import math

from affidavit.archive import signing
from affidavit.archive.contents import Contents
from affidavit.archive.reading import Archive, undamaged
from affidavit.archive.storage import Storage
from affidavit.notary.metrics import Metrics
from affidavit.notary.watching import KINDS, Message, Watch
from affidavit.notary.witness import Witness
from affidavit.notary.writing import Writer


class Keeper:
    def __init__(self, folder, key):
        archive, self.contents = Archive(Storage(str(folder), create=True), {}), Contents()
        for entry in undamaged(archive.walk(archive.summary_before(math.inf))):
            self.contents.take(entry)
        last = max(archive.firsts, default=None)
        self._writer = Writer(archive.storage, self.contents, last, signing.private_key(key), Metrics())
        self._witness = Witness(self._writer, (), self.contents.time or None)

    def see(self, raw, now, event="MODIFIED"):
        self._witness.take(Message(Watch(raw["kind"], None), event, raw, int(raw["metadata"]["resourceVersion"]), now))
        self._writer.flush()

    def relist(self, kind, objects, now):
        messages = [("Listing", {}, None), *(("Item", each, None) for each in objects), ("Listed", {}, 1)]
        for message in messages:
            self._witness.take(Message(Watch(kind, None), *message, now))
        self._writer.flush()

    def follow(self, sim):
        def notice(write):
            if write.kind in (*KINDS, "AccessRequest"):
                self.see(write.after or write.before, sim.now, "MODIFIED" if write.after else "DELETED")

        sim.server.watchers.append(notice)
        return notice
