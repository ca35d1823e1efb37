"""Refuses a change that would take away the source's or the runner's own way into the cluster.

It works out from RBAC objects which of the rights that end a term an account has before the change and after it. What
the runner may not read never counts as another way in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.contract.running import Work
from affidavit.drivers.kubernetes.cluster import Cluster, Unusable
from affidavit.drivers.kubernetes.config import EVERYWHERE, RBAC, Kind
from affidavit.drivers.precheck import Refused
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import resource_path

_ACCOUNT = "system:serviceaccount:"
_ANY = "*"
_EVERYTHING: list[Json] = [{"apiGroups": [_ANY], "resources": [_ANY], "verbs": [_ANY]}]

Right = tuple[str, str, str]
"""A verb, a resource, and an object's name or "*"."""


@dataclass(frozen=True)
class _Account:
    who: str
    user: str
    verbs: tuple[str, ...]
    groups: Sequence[str] = ()

    @property
    def service_account(self) -> tuple[str, str]:
        """Its namespace and name, both empty for any other user."""
        namespace, _, name = self.user.removeprefix(_ACCOUNT).partition(":")
        return (namespace, name) if self.user.startswith(_ACCOUNT) else ("", "")

    def is_in(self, binding: Json) -> bool:
        namespace = self.service_account[0]
        groups = {"system:authenticated", *self.groups}
        groups |= {"system:serviceaccounts", f"system:serviceaccounts:{namespace}"} if namespace else set()
        for subject in binding.get("subjects") or ():
            kind, name = subject.get("kind"), subject.get("name")
            home = subject.get("namespace") or binding["metadata"].get("namespace")
            user = f"{_ACCOUNT}{home}:{name}" if kind == "ServiceAccount" else name
            if name in groups if kind == "Group" else user == self.user:
                return True
        return False


class Guard:
    def __init__(self, cluster: Cluster, work: Work) -> None:
        self._cluster = cluster
        self._work = work
        self._listed: dict[str, list[Json] | None] = {}

    def check(self, kind: Kind, live: Json, revised: Json | None) -> None:
        """`revised` is None for a delete. An Expire is never refused: it only takes back what a term gave."""
        if self._work.frozen.spec.action == "Expire" or not kind.gives_access:
            return
        for account in self._accounts:
            if kind.api_version == RBAC:
                loss = self._lost_right(account, kind, live, revised)
            else:
                loss = "its login" if revised is None and _holds_login(account, kind, live) else None
            if loss:
                raise Refused(f"{account.who} is {account.user}, which would lose {loss}; then no term could end")
        # Of two bindings that give the same, the second must not go on the strength of the first.
        if any(account.is_in(live) for account in self._accounts):
            self._listed.clear()

    @cached_property
    def _accounts(self) -> list[_Account]:
        frozen, spec = self._work.frozen, self._work.frozen.spec
        readers = {each.source: each.login for each in spec.evidence if each.login}
        if not self._work.credentials:  # this cluster, where each source has an account that the operator made
            for source in spec.policy_ref.evidence.sources:
                account = names.source_account(spec.system_ref.name, source)
                readers.setdefault(source, f"{_ACCOUNT}{frozen.namespace}:{account}")
        accounts = [_Account(f"source {source}", user, ("get", "list")) for source, user in readers.items()]
        if own := self._cluster.user():
            accounts.append(_Account("the runner", own["username"], ("get", "patch", "delete"), own.get("groups", ())))
        return accounts

    def _lost_right(self, account: _Account, kind: Kind, live: Json, revised: Json | None) -> str | None:
        is_binding = kind.kind.endswith("Binding")
        if is_binding and (not account.is_in(live) or (revised and account.is_in(revised))):
            return None
        name, home = live["metadata"]["name"], live["metadata"].get("namespace", "")
        listed = {each for kind in self._cluster.config.kinds for each in kind.namespaces or ()} - {EVERYWHERE}
        for namespace in ("", *sorted(listed)) if kind.kind == "ClusterRole" else (home,):
            bindings = [each for each in self._bindings(namespace, name) if account.is_in(each)]
            if is_binding:
                rules = self._rules(live)
                before = _EVERYTHING if rules is None else rules
                after = []
                others = [each for each in bindings if each["metadata"]["uid"] != live["metadata"]["uid"]]
                if any(each["roleRef"] == live["roleRef"] for each in others):
                    continue
            else:
                before, after = live.get("rules") or [], list((revised or {}).get("rules") or ())
                others = [each for each in bindings if _role_of(each) != (kind.kind, name)]
                if len(others) == len(bindings) and not self._seems_bound(account, namespace, before):
                    continue
            after += (rule for each in others for rule in self._rules(each) or ())
            kept = set(self._rights(account, namespace, after))
            for verb, resource, what in sorted(self._rights(account, namespace, before)):
                if kept.isdisjoint({(verb, resource, what), (verb, resource, _ANY)}):
                    return f"the right to {verb} {resource}" + (f" in {namespace}" if namespace else "")
        return None

    def _rights(self, account: _Account, namespace: str, rules: list[Json]) -> Iterator[Right]:
        """Those that the rules give, of the rights that the account needs in this namespace or everywhere."""
        needs: list[tuple[str, str, Sequence[str], str]] = []
        if namespace in ("", "kube-system"):
            needs.append(("", "namespaces", ("get",), "kube-system"))
        for kind in self._cluster.config.kinds:
            if not namespace or kind.covers(namespace):
                try:
                    needs.append((kind.api_version.rpartition("/")[0], self._cluster.plural(kind), account.verbs, _ANY))
                except Unusable:  # a kind that the cluster lacks has no terms
                    continue
        for rule in rules:
            for group, resource, verbs, name in needs:
                if _allows(rule, "apiGroups", group) and _allows(rule, "resources", resource):
                    given = [each for each in rule.get("resourceNames") or [name] if name in (each, _ANY)]
                    allowed = [verb for verb in verbs if _allows(rule, "verbs", verb)]
                    yield from ((verb, resource, each) for verb in allowed for each in given)

    def _bindings(self, namespace: str, name: str) -> Iterator[Json]:
        """Those that hold in the namespace. A runner that may not list them tries the one of this name."""
        for place in {"", namespace}:
            plural = "rolebindings" if place else "clusterrolebindings"
            if place not in self._listed:
                try:
                    self._listed[place] = list(self._cluster.objects(resource_path(RBAC, plural, place)))
                except ApiError as error:
                    if error.status != 403:
                        raise
                    self._listed[place] = None
            if (listed := self._listed[place]) is not None:
                yield from listed
            elif namesake := self._readable(resource_path(RBAC, plural, place, name)):
                yield namesake

    def _seems_bound(self, account: _Account, namespace: str, rules: list[Json]) -> bool:
        """A runner that may not list bindings can still ask for its own rules, and know a role by them."""
        if account.who != "the runner" or (self._listed[""] is not None and self._listed[namespace] is not None):
            return False
        review = self._cluster.review("authorization", "selfsubjectrulesreviews", {"namespace": namespace or "default"})
        return all(rule in review["resourceRules"] for rule in rules if "resources" in rule)

    def _rules(self, binding: Json) -> list[Json] | None:
        """None if the runner may not read the role."""
        kind, name = _role_of(binding)
        namespace = binding["metadata"].get("namespace") if kind == "Role" else None
        role = self._readable(resource_path(RBAC, f"{kind.lower()}s", namespace, name))
        return None if role is None else role.get("rules") or []

    def _readable(self, address: str) -> Json | None:
        """Empty for what does not exist, and None for what is forbidden."""
        try:
            return self._cluster.get(address)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return {} if error.status == 404 else None


def _holds_login(account: _Account, kind: Kind, live: Json) -> bool:
    metadata, (namespace, name) = live["metadata"], account.service_account
    if kind.kind == "Namespace":
        return bool(metadata["name"] == namespace)
    owner = metadata.get("annotations", {}).get("kubernetes.io/service-account.name")
    return (metadata.get("namespace"), owner if kind.is_secret else metadata["name"]) == (namespace, name)


def _role_of(binding: Json) -> tuple[str, str]:
    return binding["roleRef"]["kind"], binding["roleRef"]["name"]


def _allows(rule: Json, part: str, value: str) -> bool:
    return not {value, _ANY}.isdisjoint(rule.get(part) or ())
