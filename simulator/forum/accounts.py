"""Forum accounts, with the attributes that subgroup discovery uses to describe spammers.

Legitimate and spam accounts overlap in their email domains and ages. Only spammers have random
usernames. All domains are reserved for examples.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from models.core.durations import HOUR_S
from models.core.events import Attribute
from simulator.engine import Simulation
from simulator.usernames import generate_spam_username

# In descending order of frequency.
_LEGITIMATE_DOMAINS = (
    "post.example",
    "uni.example",
    "home.example",
    "club.example",
    "freebox.test",
)
_SPAM_DOMAINS = ("freebox.test", "burner.test", "post.example")


class ForumAccount(NamedTuple):
    user: str
    attrs: dict[str, Attribute]


def make_legitimate_account(
    simulation: Simulation, username: str, mean_age_s: float
) -> ForumAccount:
    return _make_account(simulation, username, _LEGITIMATE_DOMAINS, mean_age_s)


def make_spam_account(simulation: Simulation) -> ForumAccount:
    return _make_account(
        simulation, generate_spam_username(simulation.rng), _SPAM_DOMAINS, HOUR_S / 4
    )


def _make_account(
    simulation: Simulation, username: str, domains: tuple[str, ...], mean_age_s: float
) -> ForumAccount:
    """Return an account with an email address at one of `domains` and mean age `mean_age_s`."""
    registered = datetime.fromtimestamp(
        int(simulation.now_s - simulation.rng.sample_delay(mean_age_s)), UTC
    )
    email = f"{username}@{simulation.rng.choose_skewed(domains)}"
    return ForumAccount(
        username, {"email": email, "registered": f"{registered:%Y-%m-%dT%H:%M:%SZ}"}
    )
