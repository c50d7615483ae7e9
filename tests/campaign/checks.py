"""Each promise, and its check. A check gives a line for each violation. `events` is the final log."""

import json
import subprocess
from collections import defaultdict

from support.daemon import BINARY

CHECKER = BINARY.parent / "examples/linearizable"


def commits_by_reason(events):
    found = defaultdict(set)
    for event in events:
        found[event["reason"]].add(event["revision"])
    return found


def has_committed(write):
    return bool(write.answer) and write.answer.get("changed", True)


def acknowledged_writes_are_in_the_log_once(writes, events):
    commits = commits_by_reason(events)
    for write in writes:
        found = commits[write.id]
        if has_committed(write):
            is_right = found == {write.answer["revision"]}
        else:
            # A key does not remember a refusal, so a try that was given up can land after its retry was refused.
            is_right = len(found) <= (write.doubts > 0 and write.answer is None)
        if not is_right:
            yield f"the log has {write} at revisions {sorted(found)}"


def recorded(writes, events):
    """The input of the checker. The log is used only for the tries that landed with nobody waiting."""
    labels, moved_from = {}, {}
    for event in events:
        if event["type"] == "label.moved":
            moved_from[event["reason"]] = labels.get(event["name"], 0)
            labels[event["name"]] = event["version"]
    prompts, last = defaultdict(list), max(write.end for write in writes)
    for write in writes:
        if write.answer is None:
            answer = "conflict"
        elif write.request["type"] == "save":
            answer = {"saved": write.answer["version"]}
        else:
            answer = {"moved": next((it["from"] or 0 for it in write.answer["moved"]), write.request["version"])}
        entry = write.request | {"id": write.id, "start": write.start, "end": write.end, "answer": answer}
        prompts[write.name].append(entry)
        if write.answer is None and write.doubts and write.id in moved_from:
            prompts[write.name].append(entry | {"end": last + 1, "answer": {"moved": moved_from[write.id]}})
    return prompts


def writes_are_linearizable(prompts):
    done = subprocess.run([CHECKER], input=json.dumps(prompts), stdout=subprocess.PIPE, text=True, check=True)
    for name in json.loads(done.stdout):
        yield f"the writes to {name} are not linearizable"


def feed_is_the_log(what, feed, events):
    """Then it is ordered, and has no gap and no repeat."""
    got, wanted = ([(it["revision"], it["index"], it["type"], it.get("name")) for it in all] for all in (feed, events))
    if got != wanted:
        at = next(
            (at for at, (a, b) in enumerate(zip(got, wanted, strict=False)) if a != b), min(len(got), len(wanted))
        )
        yield f"{what} has {got[at : at + 2]} where the log has {wanted[at : at + 2]}"


def log_has_no_gap(events, head):
    if sorted({event["revision"] for event in events}) != list(range(1, head + 1)):
        yield f"the log does not have each revision up to {head}"
