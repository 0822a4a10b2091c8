"""Issues a moderator's decisions to a data directory, as the commands do."""

from streams.runtime.admin_events import make_admin_event, make_forget_events, submit_admin_events
from streams.store.database import open_store


def submit_forget(directory, settings, user):
    with open_store(directory) as db:
        events = make_forget_events(db, "default", user)
    submit_admin_events(directory, settings, events)


def submit_verdict(directory, settings, user, verdict):
    event = make_admin_event("default", user, "verdict", verdict)
    submit_admin_events(directory, settings, [event])
