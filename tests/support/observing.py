"""Attaches the operator's observers to a simulation, and reads metrics."""

import io
from weakref import WeakKeyDictionary

from prometheus_client.parser import text_string_to_metric_families

from affidavit.controller.telemetry.auditing import Auditor
from affidavit.core.model.effects import Create, Delete, Patch
from affidavit.simulator import operators
from affidavit.simulator.server import NAMESPACE


def attach(monkeypatch, make):
    """`make()` gives an observer for each process of a simulated operator, so that a crash takes its memory too."""
    observers = WeakKeyDictionary()
    decide, perform = operators.decide, operators.perform

    def observer_of(world):
        if world not in observers:
            observers[world] = make()
        return observers[world]

    def observed_pass(store, world, now):
        plan = decide(store, world, now)
        observer_of(world).passed(world, 0.001, len(plan.errors))
        return plan

    def observed_step(store, world, step, now):
        store.on_gone = lambda world, kind, name: observer_of(world).deleted(world, kind, name)
        observer, exchange, reply = observer_of(world), perform(store, world, step, now), None
        while True:
            try:
                request = exchange.send(reply)
            except StopIteration as end:
                if step.abandons and end.value is None:
                    observer.abandoned(world, step.abandons)
                return end.value
            if not isinstance(request, Create | Patch | Delete):
                reply = yield request
                continue
            observer.writing(world, request)
            reply = yield request
            if reply.ok:
                observer.written(world, request, reply.body)
            else:
                observer.refused(world, request, reply.status)

    monkeypatch.setattr(operators, "decide", observed_pass)
    monkeypatch.setattr(operators, "perform", observed_step)


def audited(monkeypatch, sim) -> io.StringIO:
    """The audit stream of a simulation."""
    stream = io.StringIO()
    attach(monkeypatch, lambda: Auditor(stream, {NAMESPACE: sim.operator.store}, lambda: sim.now))
    return stream


def total(exposition: str, name: str, **labels: str) -> float:
    """The sum of a metric's series that have these labels."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(exposition)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )
