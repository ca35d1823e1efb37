"""examples/plugin in an image: the operator, the collector and the runner all find it."""

import json
import os

from tests.support.namespace import condition, manifest
from tests.support.redis import redis
from tests.support.waiting import wait_for


def test_a_driver_works_once_the_image_has_it_and_its_terms_end_after_it_is_removed(ns, isolated, node_ip, tmp_path):
    image = {"repository": "localhost/with-redis", "tag": os.environ["AFFIDAVIT_IMAGE"].rpartition(":")[2]}
    with redis(node_ip) as (keys, command):
        ns.secret("admin", keys)
        own, cache = {"secretRef": {"name": "admin"}}, {"systemRef": {"name": "cache"}}
        policy = {"match": [{"type": "user"}], "evidence": {"sources": ["acl"]}, "modes": {"create": "Auto"}}
        ns.apply(
            manifest(
                "ExternalSystem", "cache", spec={"driver": "redis", "sources": [{"name": "acl", **own}], "runner": own}
            ),
            manifest("ChangePolicy", "users", spec=cache | policy),
            manifest(
                "Offer", "read", spec=cache | {"duration": {"default": "1h", "max": "1h"}, "login": {"prefix": "jit_"}}
            ),
        )
        unknown = ns.wait_condition("ExternalSystem", "cache", "Ready", "False", "Invalid")
        assert "there is no driver redis in this installation" in condition(unknown, "Ready")["message"]

        isolated.set(image=image)
        ns.wait_condition("Offer", "read", "Ready")
        command("SET", "public:motd", "hello")
        home = {"XDG_CONFIG_HOME": str(tmp_path)}
        details = json.loads(ns.affidavit("connect", "read", "-o", "json", env=home).stdout)
        login = {"user": details["login"], "password": details["secret"]}
        assert command("GET", "public:motd", **login) == "hello"
        assert "NOPERM" in command("GET", "private", **login)

        isolated.set(image=image | {"repository": os.environ["AFFIDAVIT_IMAGE"].rpartition(":")[0]})
        ns.wait_condition("ExternalSystem", "cache", "Ready", "False", "Invalid")
        assert command("PING", **login) == "PONG"
        ns.affidavit("withdraw", details["request"])
        wait_for(lambda: "WRONGPASS" in command("PING", **login), what="the login to go")
