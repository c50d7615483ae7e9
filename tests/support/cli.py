"""Shared by the tests of the command line."""

import json

FORGED = "a\n99  forged \x1b[2J\x9b\u202e\rb"


def answer(api, *args, **options):
    return json.loads(api.cli(*args, "--json", **options).stdout)


def failure(api, *args, **options):
    done = api.cli(*args, check=False, **options)
    assert done.returncode != 0 and done.stdout == "" and "panicked" not in done.stderr
    return done.stderr
