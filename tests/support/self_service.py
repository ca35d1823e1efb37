"""The world of examples/self-service.yaml: the shop, its Offer, and a team's namespace from which Olga asks."""

import json
import os
import subprocess
from contextlib import contextmanager

import psycopg

from tests.support.namespace import example
from tests.support.tools import package, tool
from tests.support.waiting import wait_for

OFFER = "shop-read"


def psql(*queries):
    """It goes on after an error."""
    return tool("psql", package("postgresql") / "bin"), "-Atq", *(word for each in queries for word in ("-c", each))


class Counter:
    """Olga holds the chart's role in her team's namespace and `request` on the Offer, and nothing else."""

    def __init__(self, shop, team, config, *, mode="Approve"):
        self.shop, self.ns, self.team = shop, shop.namespace, team
        self.offer = f"{self.ns.name}/{OFFER}"
        self.env = {"XDG_CONFIG_HOME": str(config)}
        objects = example("self-service")
        for each in objects.values():
            del each["metadata"]["namespace"]
        objects["Offer"]["spec"]["connection"] |= {"host": shop.server.host, "port": shop.server.port}
        objects["ChangePolicy"]["spec"]["modes"]["create"] = mode
        self.ns.apply(shop.manifests()["ExternalSystem"], *objects.values())
        self.olga = self.person("olga")
        self.ns.wait_condition("Offer", OFFER, "Ready")

    def person(self, name):
        self.ns.grant(name, ["request"], "offers", names=[OFFER])
        return self.team.bind(name, "affidavit-self-service")

    def run(self, *args, **options):
        return self.olga.affidavit(*args, env=self.env, **options)

    @contextmanager
    def started(self, *args):
        """A command of Olga's that goes on meanwhile."""
        command = [tool("affidavit"), args[0], "-n", self.team.name, "--as", "olga", *args[1:]]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=os.environ | self.env, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def ask(self, tables="orders", term="1h"):
        """The name of a request that is stored."""
        done = self.run("request", self.offer, "--set", f"tables={tables}", "--for", term, "-o", "json")
        return json.loads(done.stdout)["name"]

    def details(self, name):
        """Waits until it is granted."""
        return json.loads(self.run("connect", "--request", name, "-o", "json").stdout)

    def session(self, details):
        return self.shop.server.connect("shop", details["login"], details["secret"])

    def can_log_in(self, details):
        try:
            self.session(details).close()
        except psycopg.OperationalError:
            return False
        return True

    def logins(self):
        return {name for (name,) in self.shop.sql(r"SELECT rolname FROM pg_roles WHERE rolname LIKE 'jit\_%%'", [])}

    def wait_reason(self, reason):
        """The only request, once that is what it waits for."""
        name = wait_for(lambda: self.olga.list("AccessRequest"), what="a request")[0]["metadata"]["name"]
        return self.olga.wait_condition("AccessRequest", name, "Ready", "False", reason)

    def wait_until_nothing_is_left(self):
        def left():
            return [*self.ns.list("DesiredState"), *self.logins(), *self.open_proposals()]

        wait_for(left, lambda found: not found, what="every login and DesiredState to go")

    def open_proposals(self):
        return [each["metadata"]["name"] for each in self.ns.list("Proposal") if each["metadata"].get("finalizers")]
