"""What happened while a watcher was away reaches it when it is back, and what happened before does not."""

import signal
from contextlib import contextmanager

import nightjar
from nightjar.v1 import observation_pb2
from programs import TIMEOUT

FINISHED = observation_pb2.OBSERVATION_STATE_FINISHED


@contextmanager
def away(watcher, daemon):
    """The command loses its stream, and can open another only after the block."""
    watcher.process.send_signal(signal.SIGSTOP)
    daemon.kill()
    daemon.start()
    yield
    watcher.process.send_signal(signal.SIGCONT)


def observe(client, name, paths):
    client.open_observation(name)
    list(client.submit_all(paths, observation_id=name))
    client.flush()


def test_watch_prints_the_candidates_of_a_finishing_that_it_missed(supernovae, start_daemon, start_command):
    daemon = start_daemon("--catalog", supernovae.catalog)
    daemon.run("submit", *supernovae.calibrations, "--template", supernovae.template)
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        observe(client, "earlier", supernovae.science[:3])
        client.finish("earlier")
        assert client.candidates("earlier").candidates
        watcher = start_command("watch", "--server", daemon.address, "--until-finished")
        watcher.next("caught_up")
        with away(watcher, daemon):
            observe(client, "missed", supernovae.science[3:6])
            client.finish("missed")
        told = {(line["observation_id"], line["id"]): line["measured"]["flux"]
                for line in watcher.rest() if line["event"] == "candidate"}
        final = client.candidates("missed").candidates
        assert final and told == {("missed", one.id): one.measured.flux for one in final}
        assert watcher.wait() == 0


def test_python_gets_the_stacks_and_watch_the_removals_that_they_missed(ccd_night, daemon, start_command):
    first, second, third, fourth, fifth = ccd_night.science
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client, \
            nightjar.Client(daemon.address, patience=TIMEOUT, workspace="passing") as other:
        for name, paths in (("unchanged", [first]), ("finished-again", [second, third])):
            observe(client, name, paths)
            client.finish(name)
        observe(other, "removed", [first])
        assert daemon.stop() == 0  # or it would free the finished ones' live stacks, which is an update too
        daemon.start()
        watcher = start_command("watch", "--server", daemon.address)
        watcher.next("caught_up")
        updates = client.watch(stacks=True)
        assert {next(updates).observation.id for _ in range(2)} == {"unchanged", "finished-again"}
        client.open_observation("open")
        assert next(updates).observation.id == "open"  # so it has caught up

        with away(watcher, daemon):
            other.delete_workspace()
            client.exclude("finished-again", client.describe("finished-again").frames[0].id)
            observe(client, "open", [fourth])
            observe(client, "new", [fifth])
            expected = {name: client.finish(name).stack.data for name in ("finished-again", "open", "new")}
        assert watcher.next("removed")["id"] == "removed"

        stacks = {}
        client.open_observation("last")
        for update in updates:
            if update.product:
                assert update.observation.state == FINISHED
                stacks[update.observation.id] = update.product.data
            if update.observation.id == "last":
                break
        assert stacks == expected


def test_a_restart_repeats_no_calibration_and_no_finished_stack(ccd_night, daemon, start_command):
    *early, late = ccd_night.calibrations
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        watcher = start_command("watch", "--server", daemon.address)
        watcher.next("caught_up")
        client.open_observation("done")
        updates = client.watch(stacks=True)
        next(updates)
        list(client.submit_all(early))
        observe(client, "done", ccd_night.science[:1])
        client.finish("done")
        next(one for one in updates if one.product and one.observation.state == FINISHED)
        told = [watcher.next("frame")["id"] for _ in early]
        while watcher.next("observation")["state"] != "finished":
            pass

        assert daemon.stop() == 0  # a kill would also take the checkpoint that Python has yet to read
        daemon.start()
        answer = client.submit(late).result()
        client.open_observation("last")
        assert watcher.next("frame")["id"] == answer.id not in told
        while (update := next(updates)).observation.id != "last":
            assert not update.product
